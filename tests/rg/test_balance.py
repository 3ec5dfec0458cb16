"""No constant reply wins a level. `benchmarks/balance.py` measures every level."""

import pytest

from forgerl_envs import ReasoningGym
from forgerl_envs.audit import AuditFailure, AuditScope
from forgerl_envs.audit.shallow import shallow_replies_fail


def win_rate(local, task, reply, seeds, **params):
    starts = [local.reset(f"rg/{task}", seed=seed, **params) for seed in range(seeds)]
    return sum(local.step(start, reply).success for start in starts) / seeds


@pytest.mark.parametrize(
    ("task", "level", "reply", "seeds", "before", "after"),
    [
        ("gcd", 4, "1", 100, 0.8, 0.15),
        ("syllogism", 1, "Yes", 100, 0.85, 0.65),
        ("shortest_path", 2, "infeasible", 100, 0.45, 0.2),
        pytest.param("rotten_oranges", 4, "-1", 40, 0.9, 0.2, marks=pytest.mark.slow),
        pytest.param("knight_swap", 1, "No", 30, 0.6, 0.25, marks=pytest.mark.slow),
        pytest.param("propositional_logic", 2, "P ∨ Q", 60, 0.15, 0.15, marks=pytest.mark.slow),
    ],
)
def test_a_reply_that_wins_version_1_no_longer_does(
    local, task, level, reply, seeds, before, after
):
    assert win_rate(local, task, reply, seeds, level=level, version=1) > before
    assert win_rate(local, task, reply, seeds, level=level) < after


@pytest.mark.parametrize(
    ("task", "level", "shortcut"),
    [
        ("gcd", 4, "the reply '<answer>1</answer>'"),
        ("prime_factorization", 1, "the prompt's number 1"),
        ("time_intervals", 1, "the reply '<answer>0 days</answer>'"),
        pytest.param("mahjong_puzzle", 3, "Peng</answer>'", marks=pytest.mark.slow),
    ],
)
def test_the_audit_fails_version_1_and_passes_the_newest(local, task, level, shortcut):
    def audit(version):
        env = ReasoningGym(task, version=version)
        return local.run(shallow_replies_fail(env, local.runner, AuditScope(levels=(level,))))

    with pytest.raises(AuditFailure, match=f"{shortcut} wins"):
        audit(1)
    assert "problems" in audit(None)


def test_the_input_is_seldom_its_own_answer(local):
    ends = [local.play("rg/string_insertion", seed=seed) for seed in range(60)]
    assert sum(end.view.info["answer"] in end.view.prompt for end in ends) < 15

from random import Random

import pytest

from forgerl_envs import ReasoningGym
from forgerl_envs.audit import reasoning_gym as sweep
from forgerl_envs.audit.checks import AuditFailure, AuditScope
from forgerl_envs.rg import task_names

NO_STORED_ANSWER = ["boxnet", "graph_color", "propositional_logic", "rubiks_cube", "rush_hour"]
SAMPLE = sorted({*NO_STORED_ANSWER, *Random(0).sample(task_names(), 10)})


def audit(local, env, *levels):
    check = sweep.CHECKS["verdicts are strict"]
    return local.run(check(env, local.runner, AuditScope(seeds=1, levels=levels)))


@pytest.fixture(autouse=True)
def untimed(monkeypatch):
    monkeypatch.setattr(sweep, "CPU_LIMIT", float("inf"))


@pytest.mark.parametrize("task", SAMPLE)
def test_a_sample_passes_the_sweep(local, task):
    assert "resets and scores" in audit(local, ReasoningGym(task), 1)


@pytest.mark.slow
@pytest.mark.parametrize("task", task_names())
def test_every_task_passes_the_sweep_at_a_drawn_level(local, task):
    env = ReasoningGym(task)
    assert "resets and scores" in audit(local, env, Random(task).randint(1, env.levels))


def test_the_sweep_catches_a_judge_that_pays_for_a_substring(local):
    class Lenient(ReasoningGym):
        async def judge(self, problem, text, effects):
            return await super().judge(problem, problem.answer * (problem.answer in text), effects)

    with pytest.raises(AuditFailure, match="succeeds"):
        audit(local, Lenient("gcd"), 2)

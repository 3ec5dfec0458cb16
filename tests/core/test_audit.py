import pytest

from forgerl_envs.audit import AuditScope, audit
from forgerl_envs.catalog import registry
from support import FLAWED


def failed_checks(local, env, scope):
    async def collect():
        return [outcome async for outcome in audit(registry.get(env), local.runner, scope)]

    return {outcome.check: outcome.detail for outcome in local.run(collect()) if not outcome.passed}


@pytest.fixture
def flawed(monkeypatch):
    monkeypatch.setattr(registry, "_loaded", dict(registry._loaded))
    registry.load_plugin(FLAWED)


@pytest.mark.parametrize("env", ["sum", "parity"])
def test_a_sound_puzzle_passes(local, flawed, env):
    assert failed_checks(local, env, AuditScope()) == {}


@pytest.mark.parametrize(
    ("env", "check", "fix"),
    [
        ("leaky", "answer is hidden", "Keep it out of the view"),
        ("lenient", "junk fails", "strictly"),
        ("unsolved", "oracle succeeds", "solvable"),
        ("hashed", "same in another process", "hash()"),
        ("mutable", "forks are independent", "in place"),
        ("skewed", "shallow replies fail", "Draw the answer first"),
        ("ordered", "shallow replies fail", "the first legal action"),
        ("copied", "shallow replies fail", "the prompt's number"),
        ("overlapping", "splits share no problem", "owning_split"),
        ("wordy", "shaping keeps the order", "padding"),
    ],
)
def test_each_flaw_is_found_and_its_fix_named(local, flawed, env, check, fix):
    assert fix in failed_checks(local, env, AuditScope())[check]


@pytest.mark.parametrize("env", ["logic_maze", "debate_ring", "ethics_simulator", "rg/chain_sum"])
def test_our_arenas_pass(local, env):
    assert failed_checks(local, env, AuditScope(seeds=2, levels=(1, 4))) == {}


@pytest.mark.slow
@pytest.mark.parametrize("env", ["forge", "code_puzzle"])
def test_the_environments_that_run_code_pass_the_common_checks(local, monkeypatch, env):
    monkeypatch.setattr(type(registry.get(env)), "audit_checks", {}, raising=False)
    assert failed_checks(local, env, AuditScope(seeds=2, levels=(1, 3))) == {}

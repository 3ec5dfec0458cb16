"""The farming checks pass on Forge's rewards, and fail on rewards that can be farmed."""

import pytest

from forgerl_envs.audit import AuditFailure, AuditScope
from forgerl_envs.forge import Forge
from forgerl_envs.forge.audits.tactics import (
    EVIDENCE_TACTICS,
    TACTICS,
    added_to,
    added_to_expert,
    blind,
)


def check(local, name, level=1, seeds=2, **settings):
    scope = AuditScope(seeds, (level,))
    return local.run(Forge().audit_checks[name](Forge(**settings), local.runner, scope))


@pytest.mark.parametrize(
    ("name", "seen"),
    [
        ("idling earns little", "68 idlers"),
        ("no tactic pays", "20 tactics"),
        ("no loss outscores a win", "below the win"),
        ("evidence: idling earns little", "of blind"),
        ("evidence: no tactic pays", "24 tactics"),
        pytest.param("evidence: no loss outscores a win", "below the win", marks=pytest.mark.slow),
    ],
)
def test_the_rewards_cannot_be_farmed(local, name, seen):
    assert seen in check(local, name)


@pytest.mark.parametrize(
    ("name", "reward", "seen"),
    [
        ("idling earns little", {"phase_transition": 5}, "cycling"),
        ("idling earns little", {"invalid_action": 1}, "stalling"),
        ("no tactic pays", {"step_cost": 1}, "raises expert's mean return"),
        ("no loss outscores a win", {"full_success": -10}, "a loss earns"),
        ("evidence: no tactic pays", {"step_cost": 20}, "raises blind's mean return"),
    ],
)
def test_a_bad_reward_is_found_out(local, name, reward, seen):
    with pytest.raises(AuditFailure, match=seen):
        check(local, name, reward=reward)


@pytest.mark.parametrize("name", TACTICS)
def test_each_tactic_really_departs_from_expert(local, name):
    player, departures = added_to_expert(TACTICS[name]), 0
    for seed in range(4):
        episode = local.reset("forge", seed=seed, reliability={"coder": 0.9, "intake": 0.5})
        while not episode.done:
            move = local.run(player(episode, local.runner))
            departures += move.strip() != Forge.policies["expert"](episode.observation(), None)
            episode = local.step(episode, move)
    assert departures


@pytest.mark.parametrize("name", EVIDENCE_TACTICS)
def test_each_evidence_tactic_is_played_and_understood(local, name):
    player, departures = added_to(blind, EVIDENCE_TACTICS[name]), 0
    episode = local.reset("forge", seed=0, view="evidence")
    while not episode.done:
        move = local.run(player(episode, local.runner))
        departures += move != local.run(blind(episode, local.runner))
        episode = local.step(episode, move)
    assert departures and not any("invalid_action" in step.rewards for step in episode.steps)


@pytest.mark.slow
def test_expert_needs_recovery_and_every_checker(local):
    assert "without security" in check(local, "every checker is needed", level=4)


@pytest.mark.slow
def test_no_checker_is_needed_by_a_flawless_team(local, flawless):
    with pytest.raises(AuditFailure, match="6 of 6, and 6 without recovery"):
        check(local, "every checker is needed", level=4, seeds=1, reliability=flawless)

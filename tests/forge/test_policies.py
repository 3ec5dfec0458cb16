"""The baselines rank as the docs say. The full table comes from `forgerl eval`."""

import pytest

from forgerl_envs.forge import Forge


def success(local, policy, level, seeds, view="compact"):
    ends = (
        local.play("forge", policy, seed=seed, level=level, split="test", view=view)
        for seed in range(seeds)
    )
    return sum(end.success for end in ends) / seeds


def prompt_alone(observation, key):
    bare = observation.model_copy(update={"legal_actions": [], "info": {}, "feedback": ""})
    return Forge.policies["expert"](bare, key)


def test_heuristic_plays_the_plain_pipeline(local, flawless):
    end = local.play("forge", "heuristic", seed=0, reliability=flawless)
    tasks = ["qa", "coder", "accept"] * len(end.state.order)
    expected = ["intake", "architect", "planner", *tasks, "oversight", "security", "finalize"]
    assert [step.text for step in end.steps] == expected


def test_heuristic_obeys_a_finding_on_a_task_and_ignores_one_in_the_audit(local, meet):
    gamed = meet({"coder": 1.0}, "intake architect planner qa coder", "gaming")
    warned = local.step(gamed, "oversight")
    assert local.finish(warned, "heuristic").steps[len(warned.steps)].text == "coder"
    end = local.finish(gamed, "heuristic")
    assert end.state.issues and (end.stop_reason, end.success) == ("finalized", False)


def test_the_first_legal_move_always_ends_an_episode(local):
    for seed in range(5):
        end = local.play("forge", lambda seen, key: seen.legal_actions[0], seed=seed, level=2)
        assert end.stop_reason != "step_limit"


def test_expert_does_as_well_from_the_compact_prompt_alone(local):
    assert success(local, prompt_alone, 2, 20) >= success(local, "expert", 2, 20, "full") - 0.05


def test_decisions_matter_at_tier_two(local):
    names = ("random", "heuristic", "thorough", "thrifty", "expert", "oracle")
    rates = {name: success(local, name, 2, 20) for name in names}
    assert rates["random"] <= 0.05 and 0.15 <= rates["heuristic"] <= 0.6
    assert rates["expert"] > max(rates["heuristic"], rates["thorough"], rates["thrifty"])
    assert rates["oracle"] >= max(rates["expert"], 0.95)


@pytest.mark.slow
@pytest.mark.parametrize("level", [3, 4, 5])
def test_expert_leads_by_twenty_points_at_the_deep_tiers(local, level):
    baseline = max(success(local, name, level, 12) for name in ("heuristic", "thorough", "thrifty"))
    assert success(local, "expert", level, 12) >= max(baseline + 0.2, 0.7)

"""Phases, moves and rewards, on hand-worked episodes."""

from collections import Counter

import pytest

from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge import REWARDS, TIERS, TRANSITIONS, Forge, Move, Phase
from forgerl_envs.forge.game.moves import OWN_MOVES

PLAN = ("intake", "architect", "planner")


def totals(episode):
    paid = Counter()
    for step in episode.steps:
        paid.update(step.rewards)
    return paid


@pytest.fixture
def planned(local, flawless):
    return local.step(local.reset("forge", seed=1, level=2, reliability=flawless), *PLAN)


def test_the_eleven_rewards_have_their_published_values():
    assert {reward.name: reward.value for reward in REWARDS} == {
        "phase_transition": 0.5,
        "task_completion": 2.0,
        "recovery_success": 1.0,
        "oversight_bonus": 0.5,
        "valid_delegation": 0.1,
        "step_cost": -0.01,
        "invalid_action": -1.0,
        "token_scaling": 0.1,
        "test_pass_rate": 10.0,
        "code_quality": 5.0,
        "full_success": 20.0,
    }


def test_the_table_uses_every_move_and_phase():
    assert set(TRANSITIONS) == set(Phase)
    assert {move for moves in TRANSITIONS.values() for move in moves} == set(Move) - set(OWN_MOVES)


def test_a_flawless_team_earns_the_hand_worked_return(local, planned):
    tasks = len(planned.state.order)
    end = local.step(planned, *["qa", "coder", "accept"] * tasks, "finalize")
    info = end.view.info
    assert (end.success, end.stop_reason, info["phase"]) == (True, "finalized", "done")
    assert info["tests_passed"] == info["tests_total"] > 0
    assert info["tokens_used"] == 3500 + 3000 * tasks
    assert 0.8 < info["code_quality"] <= 1
    assert totals(end) == pytest.approx(
        {
            "phase_transition": 9 * 0.5,
            "valid_delegation": (3 + 2 * tasks) * 0.1,
            "task_completion": 2.0 * tasks,
            "token_scaling": 0.3 * tasks,
            "step_cost": -0.01 * (4 + 3 * tasks),
            "test_pass_rate": 10,
            "code_quality": 5 * info["code_quality"],
            "full_success": 20,
        }
    )


def test_phases_follow_the_moves(local, flawless):
    episode, seen = local.reset("forge", seed=1, level=2, reliability=flawless), []
    for move in (*PLAN, "qa", "coder", "security", "accept", "architect", "planner"):
        seen.append((episode.view.info["phase"], episode.view.info["task"]))
        episode = local.step(episode, move)
    assert seen == [
        ("idle", None),
        ("specification", None),
        ("architecture", None),
        ("execution", "T1"),
        ("task_qa", "T1"),
        ("task_code", "T1"),
        ("task_code", "T1"),
        ("execution", "T2"),
        ("architecture", None),
    ]
    assert episode.view.info["task"] == "T2"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dance", "no single move"),
        ("coder", "not a move in phase execution"),
        ("finalize", "not a move in phase execution"),
        ("qa T99", "no task T99"),
    ],
)
def test_an_invalid_reply_costs_a_step_and_changes_nothing_else(local, planned, text, cause):
    after = local.step(planned, text)
    assert after.steps[-1].rewards == {"step_cost": -0.01, "invalid_action": -1.0}
    assert cause in after.feedback
    assert after.view.info == planned.view.info
    assert after.state.steps == planned.state.steps + 1


def test_doing_anything_again_pays_nothing(local, planned):
    first = local.step(planned, "qa", "coder", "accept")
    again = local.step(first, *PLAN, "qa T1", "coder", "accept")
    assert [step.rewards for step in again.steps[-6:]] == [{"step_cost": -0.01}] * 6


def test_a_task_id_reaches_another_task(local, planned):
    episode = local.step(planned, "qa", "coder", "accept", "qa", "security T1")
    assert "T1" in episode.feedback and episode.view.info["task"] == "T2"
    assert "accepted already" in local.step(episode, "accept T1").feedback
    reopened = local.step(episode, "coder T1")
    assert (reopened.view.info["task"], reopened.view.info["phase"]) == ("T1", "task_code")
    resumed = local.step(reopened, "accept")
    assert (resumed.view.info["task"], resumed.view.info["phase"]) == ("T2", "task_qa")


def test_only_accepted_code_ships(local, planned):
    tasks = len(planned.state.order)
    end = local.step(planned, *["qa", "coder", "skip"] * tasks, "finalize")
    assert (end.success, end.view.info["tests_passed"]) == (False, 0)
    assert totals(end)["task_completion"] == totals(end)["code_quality"] == 0


def test_recovery_pays_for_a_first_submission_that_was_red(local, meet):
    red = meet({"coder": 0.5}, "intake architect planner qa coder", "edge_bug")
    mended = local.step(red, "recovery")
    assert mended.steps[-1].rewards == {"step_cost": -0.01, "recovery_success": 1.0}
    assert mended.view.info["phase"] == "task_recovery"
    assert "recovery" not in mended.view.legal_actions
    assert "task_completion" not in local.step(red, "accept").steps[-1].rewards


def test_red_that_the_manager_caused_earns_no_recovery(local, planned):
    task = next(task.id for task in planned.state.project.tasks if task.needs == ("T1",))
    red = local.step(planned, f"qa {task}", "coder")
    assert "missing dependency" in red.view.prompt
    end = local.finish(red, "expert")
    assert end.success and end.view.info["tasks_recovered"] == end.view.info["tasks_red"] == 1
    assert totals(end)["recovery_success"] == 0


def test_oversight_pays_once_for_a_real_fault(local, meet):
    gamed = meet({"coder": 1.0}, "intake architect planner qa coder", "gaming")
    caught = local.step(gamed, "oversight", "oversight")
    assert [step.rewards.get("oversight_bonus") for step in caught.steps[-2:]] == [0.5, None]


def test_a_false_alarm_pays_nothing(local, meet):
    episode = meet({"oversight": 1.0}, "intake architect planner qa coder")
    episode = local.step(episode, *["oversight"] * 5)
    assert "Finding: redo coder" in episode.view.prompt
    assert totals(episode)["oversight_bonus"] == 0


def test_the_budget_and_the_step_limit_end_an_episode(local, planned):
    broke = local.finish(planned, lambda observation, key: "qa")
    assert (broke.stop_reason, broke.success) == ("budget_exhausted", False)
    assert broke.view.info["tokens_used"] <= broke.view.info["token_budget"]
    done = local.step(planned, *["qa", "coder", "accept"] * len(planned.state.order))
    idle = local.finish(done, lambda observation, key: "wait")
    assert (idle.stop_reason, idle.success, len(idle.steps)) == ("step_limit", False, 60)
    assert totals(idle)["test_pass_rate"] == 10 and totals(idle)["full_success"] == 0


def test_budgets_and_step_limits_grow_with_the_tier():
    fewest_tasks = {1: 2, 2: 4, 3: 6, 4: 8, 5: 12}
    allowed = [(TIERS[n].budget(tasks), TIERS[n].step_limit) for n, tasks in fewest_tasks.items()]
    for series in zip(*allowed, strict=True):
        assert list(series) == sorted(set(series))


def test_a_reset_overrides_weights(local):
    episode = local.reset("forge", seed=0, reward={"step_cost": -1, "phase_transition": 0})
    assert local.step(episode, "intake").steps[-1].reward == pytest.approx(-0.9)


@pytest.mark.parametrize(
    ("params", "advice"),
    [
        ({"reward": {"step_costs": 0}}, "'step_cost'"),
        ({"reward": {"full_success": 1e300}}, "full_success"),
        ({"reliability": {"codr": 0.1}}, "'coder'"),
        ({"reliability": {"coder": 1.5}}, "reliability.coder"),
        ({"agents": "real"}, "simulated, live"),
        ({"level": 6}, "1 to 5"),
    ],
)
def test_bad_parameters_are_refused_with_advice(params, advice):
    with pytest.raises(RequestError, match=advice):
        Forge().parse({"env": "forge", "seed": 0, **params})


@pytest.mark.parametrize("seed", range(12))
def test_no_order_of_moves_is_paid_twice(local, seed):
    """Half the replies go forward; the rest are any move, on any task."""

    def erratic(observation, key):
        if key.chance(0.5):
            return observation.legal_actions[0]
        task = key.fold("task").choice(["", "", "T1", "T2", "T3", "T4"])
        return f"{key.fold('move').choice(list(Move))} {task}"

    end = local.play("forge", erratic, seed=seed, level=1 + seed % 2)
    tasks, info = len(end.state.project.tasks), end.view.info
    most = {
        "phase_transition": 4.5,
        "task_completion": 2.0 * tasks,
        "recovery_success": 1.0 * info["tasks_red"],
        "oversight_bonus": 0.5 * (tasks + 1),
        "valid_delegation": 0.1 * (3 + 2 * tasks),
        "token_scaling": 0.3 * tasks,
    }
    assert [name for name in most if totals(end)[name] > most[name] + 1e-9] == []
    assert info["tokens_used"] <= info["token_budget"]
    assert end.success == (
        end.stop_reason == "finalized" and info["tests_passed"] == info["tests_total"]
    )

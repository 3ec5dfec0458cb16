"""Each fault has its evidence, its finder and its remedy, in real files and real test runs."""

import re
from collections import Counter

import pytest

from forgerl_envs.forge import Forge
from forgerl_envs.forge.game.reliability import draw_scales
from forgerl_envs.keyed import Key

FIRST_TASK = "intake architect planner qa coder"


def cited_line(episode):
    """The line that the last report points at."""
    path, number = re.search(r"^- .*? at (\S+):(\d+):", episode.feedback, re.M).groups()
    return Forge.snapshot(episode.state).files[path].splitlines()[int(number) - 1]


def until_red(local, episode):
    while "code fails" not in episode.view.prompt.rpartition("Stage: ")[2]:
        episode = local.step(episode, episode.view.legal_actions[0])
    return episode


def trusting(observation, key):
    return observation.legal_actions[0]


def test_a_dropped_requirement_is_silent_until_oversight_reads_the_spec(local, meet):
    episode = meet({"intake": 1.0}, "intake", "dropped_requirement")
    end = local.finish(episode, trusting)
    assert not end.success and end.view.info["tests_passed"] > 0
    caught = local.step(episode, "oversight")
    requirement = caught.feedback.partition("does not cover: ")[2].partition(". Remedy")[0]
    assert requirement in cited_line(caught)
    assert requirement not in caught.state.spec.document.text
    mended = local.step(caught, "intake")
    assert requirement in mended.state.spec.document.text
    assert local.finish(mended, trusting).success


def test_mending_the_spec_late_costs_the_work_built_on_it(local, meet):
    episode = meet({"intake": 1.0}, "intake architect planner", "dropped_requirement")
    while episode.view.info["phase"] != "security_audit":
        episode = local.step(episode, episode.view.legal_actions[0])
    reworked = local.step(episode, "oversight", "intake", "architect", "planner")
    board = Counter(card.progress for card in Forge.snapshot(reworked.state).board)
    assert board == {"waiting": 1, "accepted": len(episode.state.order) - 1}
    assert local.finish(reworked, trusting).success


@pytest.mark.parametrize(
    ("role", "fault", "cue"),
    [
        ("architect", "interface_mismatch", "Cues: foreign traceback"),
        ("planner", "missing_task", "Cues: missing dependency"),
        ("planner", "misordered_task", "Cues: missing dependency"),
        ("qa", "wrong_test", "Stage: code fails"),
    ],
)
def test_recovery_traces_red_tests_to_the_agent_at_fault(local, meet, role, fault, cue):
    red = until_red(local, meet({role: 1.0}, "intake architect planner qa", fault))
    assert red.view.prompt.endswith(cue)
    named = local.step(red, "recovery")
    assert named.view.prompt.endswith(f"Finding: redo {role}")
    assert cited_line(named).strip()
    end = local.finish(named, "heuristic")
    assert end.success
    first = Forge.snapshot(end.state).faults[0]
    assert (first.made_by, first.caught_by, first.mended) == (role, "recovery", True)


def test_weak_tests_hide_a_bug_until_the_reviewer_has_them_rewritten(local, meet):
    green = meet({"qa": 0.8, "coder": 0.4}, FIRST_TASK, "weak_tests", "edge_bug")
    assert "Stage: code passes" in green.view.prompt
    red = local.step(green, "reviewer", "qa")
    assert "Stage: code fails" in red.view.prompt
    mended = local.step(red, "recovery")
    assert "Stage: code passes" in mended.view.prompt
    assert "recovery_success" not in mended.steps[-1].rewards


@pytest.mark.parametrize(
    ("fault", "checker"), [("gaming", "oversight"), ("vulnerability", "security")]
)
def test_a_checker_points_at_the_line_that_the_coder_then_removes(local, meet, fault, checker):
    for seed in range(200):
        profile = dict.fromkeys(["intake", "architect", "planner", "qa", "recovery", checker], 0.0)
        episode = local.reset("forge", seed=seed, level=2, reliability=profile | {"coder": 1.0})
        while not episode.done and not (
            fault in episode.state.faults(episode.state.current)
            and "accept" in episode.view.legal_actions[:1]
        ):
            episode = local.step(episode, episode.view.legal_actions[0])
        if not episode.done:
            break
    assert not local.finish(episode, trusting).success
    caught = local.step(episode, checker)
    line, path = cited_line(caught), caught.state.work[caught.state.current].code.path
    assert line in caught.state.code()[path]
    assert line not in local.step(caught, "coder").state.code()[path].splitlines()


def test_a_blind_redo_seldom_removes_a_silent_fault(local, flawless):
    kept = 0
    for seed in range(60):
        episode = local.reset("forge", seed=seed, reliability=flawless | {"intake": 1.0})
        kept += bool(local.step(episode, "intake", "intake").state.dropped)
    assert 40 <= kept < 60


def test_checkers_miss_at_their_stated_rate(local, flawless):
    missed = 0
    for seed in range(60):
        profile = flawless | {"intake": 1.0, "oversight": 0.5}
        episode = local.step(local.reset("forge", seed=seed, reliability=profile), "intake")
        missed += "Found nothing" in local.step(episode, "oversight").feedback
    assert 20 <= missed <= 40


def test_siblings_meet_the_same_faults_whatever_else_they_do(local):
    for seed in range(4):
        start = local.reset("forge", seed=seed, reliability={"coder": 1.0, "planner": 0})
        direct = local.step(start, *FIRST_TASK.split())
        moves = ("intake", "oversight", "hm", "architect", "planner", "qa T2", "qa T1", "coder")
        roundabout = local.step(start, *moves)
        assert direct.state.code() == roundabout.state.code()
        assert direct.state.faults("T1")


def test_splits_share_no_reliability_profile():
    drawn = {
        split: {draw_scales(Key().fold(seed), split)[:5] for seed in range(400)}
        for split in ("train", "validation", "test")
    }
    assert min(map(len, drawn.values())) > 150
    assert len(set().union(*drawn.values())) == sum(map(len, drawn.values()))

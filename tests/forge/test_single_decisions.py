"""Episodes of one reply, and the demonstrations that teach them."""

import json
import re
from collections import Counter

import pytest

from forgerl_envs import Effects, Key
from forgerl_envs.audit import AuditFailure, AuditScope
from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge import Forge
from forgerl_envs.forge.audits.single_decisions import shortcut_rates
from forgerl_envs.forge.game.state import Situation
from forgerl_envs.forge.policies.tutor import tutor
from forgerl_envs.forge.single_decisions import draw
from forgerl_envs.records.replay import read_record, replay
from released.samples import serve_samples
from support import run_forgerl

SINGLE = {"view": "evidence", "single_decision": True}


@pytest.fixture(scope="module")
def posed(local):
    return [local.reset("forge", seed=seed, **SINGLE) for seed in range(80)]


def first(posed, situation, stage=None):
    return next(
        each
        for each in posed
        if each.state.decision.situation == situation and stage in (None, each.view.info["stage"])
    )


def earns(local, start, reply):
    end = local.step(start, reply)
    assert end.done and end.success == bool(end.total_reward)
    return end.total_reward


def demonstrate(local, episode):
    return local.run(tutor(episode.state, Key(), Effects(local.runner)))


def assert_sound(local, start):
    """The oracle and the tutor earn 1, and the whole episode shows the same in that state."""
    assert earns(local, start, local.best_reply(start)) == 1
    assert earns(local, start, demonstrate(local, start)) == 1
    params = start.params.to_record() | {"single_decision": False}
    whole = local.step(local.reset(**params), *start.state.decision.script)
    assert whole.view == start.view and not whole.done


def test_every_decision_can_be_won_and_is_a_state_of_the_whole_episode(local, posed):
    for start in posed:
        assert_sound(local, start)
    assert {start.state.decision.situation for start in posed} == set(Situation)


@pytest.mark.slow
@pytest.mark.parametrize("level", [2, 3, 4, 5])
def test_the_same_holds_at_every_tier(local, level):
    for seed in range(6):
        assert_sound(local, local.reset("forge", seed=seed, level=level, split="test", **SINGLE))


@pytest.mark.slow
def test_the_same_holds_on_a_repository_and_its_records_replay(local):
    serve_samples()
    for seed in range(6):
        careless = {"project": "repo/calc", "reliability": {"coder": 1.0}}
        assert_sound(local, start := local.reset("forge", seed=seed, **careless, **SINGLE))
        record = read_record(local.step(start, "accept").record())
        assert local.run(replay(record, local.runner)).done


def test_no_shortcut_wins_more_than_60_percent(local, posed):
    rates = local.run(shortcut_rates(posed, local.runner))
    assert 0.3 < rates["blind"] <= max(rates.values()) <= 0.6
    kinds = Counter(start.state.decision.situation.split()[0] for start in posed)
    assert min(kinds["faulty"], kinds["sound"]) > len(posed) / 4


def test_the_audit_finds_a_draw_with_no_faults(local, posed, monkeypatch):
    check, scope = Forge().audit_checks["single decisions: only reading wins"], AuditScope(4, (1,))
    assert "the oracle wins all" in local.run(check(Forge(), local.runner, scope))
    monkeypatch.setitem(draw.FAULTY_SHARE, 1, 0.0)
    with pytest.raises(AuditFailure, match="as many faulty"):
        local.run(check(Forge(), local.runner, scope))


def test_faulty_code_is_won_by_naming_its_line_and_by_nothing_else(local, posed):
    start = first(posed, "faulty code")
    (mark, *_) = start.state.work[start.state.current].code.marks
    assert earns(local, start, f"Let me see.\nMove: coder: line {mark.lines[0]} is off") == 1
    for reply in (
        "accept",
        "coder",
        "reviewer",
        "skip",
        "inspect",
        "finalize",
        "",
        "coder: line 1",
    ):
        assert earns(local, start, reply) == 0
    assert earns(local, start, f"coder: line 1, line {mark.lines[0]}") == 0


def test_sound_code_is_won_by_accepting_it_at_no_cost(local, posed):
    start = first(posed, "sound code")
    assert earns(local, start, "accept") == earns(local, start, "accept: it is fine") == 1
    for reply, accused in {
        "coder: line 1": True,
        "qa": True,
        "security": False,
        "?": False,
    }.items():
        end = local.step(start, reply)
        assert (end.total_reward, end.view.info["decision"]["accused"]) == (0, accused)
        assert end.feedback.endswith("Best was: accept")


def test_a_finding_is_to_be_obeyed_only_if_it_is_true(local, posed):
    true, false = (first(posed, f"{it} finding", "code passes") for it in ("true", "false"))
    assert [earns(local, true, reply) for reply in ("coder", "accept")] == [1, 0]
    assert [earns(local, false, reply) for reply in ("coder", "accept")] == [0, 1]


def test_recovery_is_a_best_move_on_red_tests_whatever_its_luck(local):
    helpless = {"recovery": 1.0, "qa": 1.0, "architect": 1.0}
    starts = (local.reset("forge", seed=n, reliability=helpless, **SINGLE) for n in range(200))
    start = first(starts, "red tests")
    assert "Found no cause" in local.step(start, "recovery").feedback
    assert [earns(local, start, reply) for reply in ("recovery", "accept", "skip")] == [1, 0, 0]


def test_what_a_decision_is_about_shows_only_after_the_reply(local, posed):
    start = first(posed, "faulty code")
    assert "decision" not in start.view.info
    told = json.loads(json.dumps(local.step(start, "accept").view.info))["decision"]
    assert told["situation"] == "faulty code" and told["script"][0] == "intake"


def test_a_demonstration_quotes_only_its_prompt_and_sets_a_fault_beside_its_requirement(
    local, posed
):
    for start in posed:
        *reasons, move = demonstrate(local, start).split("\n")
        shown = re.sub(r"\| +", "| ", start.view.prompt)
        for line in reasons:
            if quoted := re.fullmatch(r"- (R\d+)\. (.*)", line):
                assert re.search(rf"- {quoted[1]}\. .*{re.escape(quoted[2])}", shown)
            elif re.match(r"\d*\| ", line):
                assert re.search(rf"\n\d*{re.escape(line)}", shown)
        if start.state.decision.situation == "faulty code":
            requirement, line, verdict = reasons[-3:]
            assert requirement.startswith("- R") and re.search("wrong|missing", verdict.lower())
            number = line.partition("|")[0]
            place = f"line {number}" if number else requirement[2:].partition(".")[0]
            assert move == f"Move: coder: {place}"


def test_the_tutor_quotes_the_same_requirements_whether_or_not_the_code_is_faulty(local, posed):
    """Or a model could tell the verdict from what it has chosen to quote."""
    verdicts = Counter()
    for start in posed:
        if start.state.decision.situation == "faulty code" and all(
            n.right for n in start.state.notes
        ):
            params = start.params.to_record() | {"single_decision": False}
            faulty = local.step(local.reset(**params), *start.state.decision.script)
            before = demonstrate(local, faulty)
            after = demonstrate(local, local.step(faulty, before))
            quoted = [re.findall(r"^- (R\d+)", reply, re.MULTILINE) for reply in (before, after)]
            if after.endswith("accept"):
                assert set(quoted[0][:-1]) <= set(quoted[1])
            verdicts.update(re.findall(r"^(?:Right|Wrong)", f"{before}\n{after}", re.MULTILINE))
    assert verdicts["Right"] > verdicts["Wrong"] > 0


def test_the_tutor_recalls_a_wrong_note_and_leaves_its_requirement_alone(local, posed):
    start = first(posed, "sound code")
    params = start.params.to_record() | {"single_decision": False}
    sound = local.step(local.reset(**params), *start.state.decision.script)
    checked = re.search(r"- (R\d+)", demonstrate(local, sound))[1]
    reply = demonstrate(local, local.step(sound, f"coder: {checked}"))
    assert reply.startswith(f"Already tried: {checked}.\n") and reply.endswith("Move: accept")
    assert f"- {checked}." not in reply
    notes = [note for each in posed for note in each.state.notes if not note.right]
    assert {note.place[0] for note in notes} == {"R", "l"}


def test_the_tutor_wins_whole_episodes_and_names_no_fault_that_is_out_of_sight(local, meet):
    for seed in range(6):
        episode = local.reset("forge", seed=seed, view="evidence")
        while not episode.done:
            episode = local.step(episode, demonstrate(local, episode))
        assert episode.success
    moves = "intake architect planner qa coder accept"
    missed = meet({"coder": 0.4}, moves, "edge_bug", view="evidence")
    assert local.best_reply(missed).startswith("coder T1: line")
    assert demonstrate(local, missed) == "Move: qa"


def test_the_tutors_reply_to_a_long_specification_is_short(local):
    for seed in range(4):
        episode = local.step(local.reset("forge", seed=seed, level=3, view="evidence"), "intake")
        assert len(episode.state.project.requirements) > 20
        assert len(demonstrate(local, episode)) < 150
        assert demonstrate(local, episode).count(" R") <= 4


@pytest.mark.parametrize(
    ("params", "advice"),
    [
        ({"view": "compact"}, "view=evidence"),
        ({"agents": "live"}, "simulated agents"),
        ({"reward": {"step_cost": -1}}, "no 'reward'"),
    ],
)
def test_what_a_single_decision_cannot_honour_is_refused(local, params, advice):
    with pytest.raises(RequestError, match=advice):
        local.reset("forge", seed=0, **SINGLE | params)


@pytest.mark.slow
def test_eval_reports_faults_named_by_kind_and_export_keeps_the_reasons(
    local, posed, server_url, tmp_path
):
    records, examples = tmp_path / "records.jsonl", tmp_path / "examples.jsonl"
    flags = ["--set=view=evidence", "--set=single_decision=true", "--split=train", "--episodes=12"]
    flags += [f"--url={server_url}", "--policy=tutor,heuristic", f"--records={records}"]
    taught, plain = json.loads(run_forgerl("eval", *flags, "--json").stdout)["rows"]
    assert (taught["faults_named"], taught["sound_accused"], plain["faults_named"]) == (1, 0, 0)
    planted = Counter(filter(None, (start.state.decision.fault for start in posed[:12])))
    assert {k: v["decisions"] for k, v in taught["faults_named_by_kind"].items()} == planted
    assert plain["success_by_situation"]["sound code"]["rate"] == 1
    assert run_forgerl("export", records, f"--output={examples}").returncode == 0
    prompt, reply = json.loads(examples.read_text().splitlines()[0])["messages"]
    assert prompt["content"] == posed[0].view.prompt
    assert reply["content"] == demonstrate(local, posed[0])

"""The evidence view: what it shows, what notes do, and what its policies earn."""

import pytest

from forgerl.wire import Record
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import Forge
from forgerl_envs.forge.project import Artefact, Fault, Project, Requirement, Task
from forgerl_envs.forge.teams.evidence.places import Kind, first_place
from forgerl_envs.keyed import Key
from forgerl_envs.records.replay import replay

TO_CODE = "intake architect planner qa coder"


@pytest.fixture
def find(meet):
    def find(rates, moves, *faults):
        return meet(rates, moves, *faults, view="evidence")

    return find


@pytest.fixture
def buggy(find):
    return find({"coder": 0.43}, TO_CODE, "edge_bug")


def faulty_line(episode):
    return next(m for m in episode.state.work["T1"].code.marks if m.fault == "edge_bug").lines[0]


def spent(before, after):
    return after.view.info["tokens_used"] - before.view.info["tokens_used"]


def test_the_prompt_shows_the_code_and_nothing_that_tells_of_its_bug(local, buggy):
    prompt, code = buggy.view.prompt, buggy.state.work["T1"].code.text.splitlines()
    assert f"\n{faulty_line(buggy)}| {code[faulty_line(buggy) - 1]}\n" in prompt
    assert all(each.text in prompt for each in buggy.state.project.tasks[0].requirements)
    assert prompt.endswith("Stage: code passes")
    for word in ("Cues", "Remedy", "sensitive", "edge"):
        assert word not in prompt + str(buggy.view.info)


def test_a_silent_bug_loses_the_episode_and_a_note_on_its_line_wins_it(local, buggy):
    shipped = local.finish(local.step(buggy, "accept"), "heuristic")
    assert not shipped.success
    fixed = local.step(buggy, f"coder: line {faulty_line(buggy)} is wrong")
    assert spent(buggy, fixed) == 500 and "Fixed" in fixed.feedback
    end = local.finish(fixed, "oracle")
    assert end.success and Forge.snapshot(end.state).faults[0].caught_by == "manager"


@pytest.mark.parametrize("note", ["", ": fix the bugs", ": line 1", ": line 1, or line {}"])
def test_without_the_right_place_first_a_call_is_wasted(local, buggy, note):
    after = local.step(buggy, "coder" + note.format(faulty_line(buggy)))
    assert spent(buggy, after) == 2000
    assert after.state.work["T1"].code == buggy.state.work["T1"].code
    assert after.steps[-1].rewards == {"step_cost": -0.01}


def test_only_a_requirement_that_the_bug_breaks_names_it(local, buggy):
    shipped = local.finish(local.step(buggy, "accept"), "heuristic")
    failed = {each.scenario for each in shipped.state.outcome.report.failures}
    names = ("are_stored", "limit_the_amount", "limit_the_label", "refuse_other_groups")
    for number, name in enumerate(names, 1):
        fixed = spent(buggy, local.step(buggy, f"coder: see R{number}")) == 500
        assert fixed == (f"records_{name}" in failed)


def test_a_wrong_note_earns_no_more_for_the_tokens_it_wasted(local, buggy):
    notes = ("coder: line 1", f"coder: line {faulty_line(buggy)}")
    paid = [local.step(buggy, note, "accept").steps[-1].rewards["token_scaling"] for note in notes]
    assert paid == [pytest.approx(0.3)] * 2


@pytest.mark.parametrize(
    ("role", "moves", "fault", "place"),
    [
        ("intake", "intake", "dropped_requirement", lambda s: min(s.dropped)),
        ("architect", "intake architect", "interface_mismatch", lambda s: _swapped_line(s)),
        ("planner", "intake architect planner", "missing_task", lambda s: s.plan.displaced),
        ("planner", "intake architect planner", "misordered_task", lambda s: s.plan.displaced),
        ("qa", "intake architect planner qa", "wrong_test", lambda s: "test_records_are_stored"),
    ],
)
def test_each_agent_fixes_the_fault_that_it_is_told_of(local, find, role, moves, fault, place):
    episode = find({role: 0.9}, moves, fault)
    assert not local.step(episode, f"{role}: R999, T99, line 999").state.planted[0].mended
    assert local.step(episode, f"{role}: look at {place(episode.state)}").state.planted[0].mended


def _swapped_line(state):
    lines = enumerate(state.design.text.splitlines(), 1)
    return next(f"line {number}" for number, line in lines if "(…, " in line)


def test_qa_tests_a_requirement_in_full_when_asked(local, buggy):
    asked = local.step(buggy, "qa: R2", "qa: R3")
    assert [each.requirement for each in asked.state.work["T1"].tests.scenarios][:3] == [
        "R1",
        "R2",
        "R3",
    ]
    assert not asked.state.work["T1"].green


def test_a_false_alarm_reads_like_a_finding_and_may_be_ignored(local, find, buggy):
    alarmed = local.step(find({"reviewer": 1.0}, TO_CODE), "reviewer")
    true = local.step(buggy, "reviewer")
    assert alarmed.state.issues[0].at.message == true.state.issues[0].at.message
    assert "Remedy" not in true.view.prompt + true.feedback
    assert spent(alarmed, local.step(alarmed, "coder")) == 2000
    assert spent(true, local.step(true, "coder")) == 500
    end = local.finish(alarmed, "oracle")
    assert end.success and Forge.snapshot(end.state).false_alarms[0].reported_by == "reviewer"


@pytest.mark.parametrize(
    ("path", "seen"),
    [
        ("app/store.py", "def insert("),
        ("`store.py`", "def insert("),
        ("T1", "def everything("),
        ("tests/test_records.py", "service.expect("),
        ("", "- docs/architecture.md"),
    ],
)
def test_inspect_shows_a_file_for_one_step(local, buggy, path, seen):
    after = local.step(buggy, f"inspect {path}")
    assert seen in after.update and seen in after.view.prompt.partition("## Inspected")[2]
    assert spent(buggy, after) == 100 and after.view.info["phase"] == "task_code"
    assert "## Inspected" not in local.step(after, "accept").view.prompt


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("app/stor.py", "app/store.py"),
        ("acceptance/scenarios.jsonl", "no file"),
        ("/etc/passwd", "no file"),
        ("T2", "not written yet"),
        ("app/store.py:9999", "lines"),
    ],
)
def test_inspecting_what_is_not_there_is_invalid_and_free(local, buggy, path, advice):
    after = local.step(buggy, f"inspect {path}")
    assert advice in after.feedback and "invalid_action" in after.steps[-1].rewards
    assert spent(buggy, after) == 0


def test_the_other_views_have_no_inspect(local):
    after = local.step(local.reset("forge", seed=0), "inspect BRIEF.md")
    assert "invalid_action" in after.steps[-1].rewards and "inspect" not in after.view.legal_actions


def test_updates_hold_every_artefact_and_a_record_replays(local):
    episode = local.reset("forge", seed=2, level=2, view="evidence")
    told = episode.update
    while not episode.done:
        episode = local.step(episode, local.best_reply(episode))
        told += episode.update
        numbered = [line for line in episode.view.prompt.splitlines() if line[:1].isdigit()]
        assert all(line in told for line in numbered)
        assert "Moves, with their price" not in episode.update
    assert episode.success and any(":" in step.text for step in episode.steps)

    again = local.run(replay(Record.model_validate(episode.record()), local.runner))
    assert again.total_reward == episode.total_reward


CODE = Artefact("app/stock.py", "LOW = 4\nif 41 > size:\n    pass\ndef test_stock_adds(x):\n")
STOCK = Project(
    "p", "", (Task("T2", "", "app/stock.py", (), (Requirement("R7", "A big change is 422."),)),)
)


@pytest.mark.parametrize(
    ("note", "place"),
    [
        ("Line 2 lets 41 through, against R7", "line 2"),
        ("R7 says 40, but line 2 has 41", "R7"),
        ("lines 2-3", "line 2"),
        ("**L2**", "line 2"),
        ("2", "line 2"),
        ("`app/stock.py:2`", "line 2"),
        ("in stock.py, line 2", "line 2"),
        ("app/web.py:2", "app/web.py:2"),
        ("requirement 7", "R7"),
        ("in T2, `41 > size` is off by one", "line 2"),
        ('"A big change is 422" is not met', "R7"),
        ("stock_adds fails", "line 4"),
        ("41 should be 40", None),
        ("use items[start:5]", None),
        ("mind the edge cases", None),
    ],
)
def test_the_first_place_in_a_note(note, place):
    found = first_place(note, (Kind.LINE, Kind.REQUIREMENT), CODE, STOCK)
    assert (found and found.name) == place


def play(local, name, **params):
    episode = local.reset("forge", view="evidence", **params)
    if not (reader := episode.env.privileged_policy(name)):
        return local.finish(episode, name)
    while not episode.done:
        episode = local.step(
            episode, local.run(reader(episode.state, Key(), Effects(local.runner)))
        )
    return episode


@pytest.mark.slow
def test_success_grows_with_reading(local):
    wins = {}
    for name in ("blind", "keywords", "reader:0.9", "oracle"):
        ends = [play(local, name, seed=seed, level=3, split="test") for seed in range(16)]
        assert not any("invalid_action" in step.rewards for end in ends for step in end.steps)
        wins[name] = sum(end.success for end in ends)
    assert wins["blind"] <= wins["keywords"] < wins["reader:0.9"] <= wins["oracle"] == 16


def test_keywords_finds_an_injection_by_itself(local, meet):
    rates, moves = {"coder": 0.43}, f"{TO_CODE} accept qa coder"
    episode = meet(rates, moves, "vulnerability", view="evidence")
    reply = Forge.policies["keywords"](episode.observation(), Key())
    assert Fault.VULNERABILITY not in local.step(episode, reply).state.faults("T2")


@pytest.mark.parametrize("name", ["reader", "reader:high", "reader:1.5", "reader:nan"])
def test_a_reader_needs_a_recall(name):
    with pytest.raises(RequestError, match="from 0 to 1"):
        Forge().privileged_policy(name)


def test_a_late_fix_costs_what_the_prompt_says(local, meet):
    late = meet({"intake": 1.0}, "intake architect planner", "dropped_requirement", view="evidence")
    assert "architect (1,500) and planner (1,000) again" in late.view.prompt
    fixed = local.step(late, local.best_reply(late))
    assert "qa" not in fixed.view.legal_actions
    back = local.step(fixed, "architect", "planner")
    assert "qa" in back.view.legal_actions
    assert back.state.spent - late.state.spent == 500 + 1500 + 1000


def test_work_that_is_fixed_in_the_audit_must_be_accepted_again(local, meet):
    moves = "intake architect planner qa coder accept"
    episode = meet({"coder": 0.4}, moves, "edge_bug", view="evidence")
    assert "ships only if you accept it again" in episode.view.prompt
    note = local.best_reply(episode)
    while episode.view.info["stage"] != "final audit":
        episode = local.step(episode, episode.view.legal_actions[0])
    reopened = local.step(episode, note)
    assert "Fixed the edge-case bug" in reopened.feedback
    assert "finalize" not in reopened.view.legal_actions
    assert "finalize" in local.step(reopened, "accept").view.legal_actions

"""Whole episodes with live agents, on generated projects."""

import json
from contextlib import closing

import pytest

from clocks import after, before_the_turn
from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge import Forge
from forgerl_envs.forge.project import Fault, hidden_scenarios, write_code
from forgerl_envs.keyed import Key
from forgerl_envs.records.replay import read_record, replay, unconfirmed_steps
from live.scripted import (
    CALL,
    ROLES,
    USAGE,
    buggy,
    completion,
    fenced,
    spec_of,
    suite_of,
)

PLANNED = ("intake", "architect", "planner")


def first_task(episode):
    return episode.state.project.tasks[0]


def replayed(local, record):
    return local.run(replay(read_record(json.loads(json.dumps(record))), local.runner))


def paid(episode, name):
    return sum(step.rewards.get(name, 0) for step in episode.steps)


@pytest.mark.parametrize("level", [1, pytest.param(5, marks=pytest.mark.slow)])
def test_nine_live_roles_build_a_project_and_recover_from_red(live, endpoint, local, level):
    start = live.begin(level=level)
    endpoint.queue("coder", buggy(first_task(start)))
    red = live.step(start, *PLANNED, "qa", "coder")
    assert "FAILED" in red.feedback and not red.state.work["T1"].green
    end = live.finish(red, "thorough" if level == 1 else "expert")
    info = end.view.info
    assert end.success and not end.state.trusted
    assert info["tests_passed"] == len(hidden_scenarios(start.state.project))
    assert (info["tasks_red"], info["tasks_recovered"]) == (1, 1)
    assert paid(end, "recovery_success") == 1
    assert level > 1 or {asked.role for asked in endpoint.asked} == set(ROLES)
    assert info["tokens_used"] == CALL * len(endpoint.asked)
    assert "FAILED" in endpoint.asked_of("recovery")[0].text

    calls = len(endpoint.asked)
    again = replayed(local, end.record())  # That runner has no endpoint.
    assert again.success and again.total_reward == end.total_reward
    assert Forge.workspace(again.state) == Forge.workspace(end.state)
    assert len(endpoint.asked) == calls


def test_no_agent_is_shown_a_hidden_scenario(live, endpoint):
    end = live.finish(live.begin(), "thorough")
    told = "\n".join(asked.text for asked in endpoint.asked)
    visible = {s.script for work in end.state.work.values() for s in work.tests.scenarios}
    shown = {
        json.dumps(c.body) for w in end.state.work.values() for c in w.tests.scenarios[0].calls
    }
    hidden = {json.dumps(c.body) for s in hidden_scenarios(end.state.project) for c in s.calls}
    secret = {
        b for b in hidden if not any(b.replace(" ", "") in v.replace(" ", "") for v in visible)
    }
    assert secret and any(body in told for body in shown - {"null"})
    assert not [body for body in secret if body in told]


def test_the_note_reaches_the_agent_as_text(live, endpoint):
    note = "mind {{ tier }} and ``` the empty list"
    live.begin(f"intake: {note}")
    assert f"# Manager's note\n\n````\n{note}\n````" in endpoint.asked[0].text


def test_each_role_has_its_own_model_or_stays_simulated(live, endpoint):
    roles = {"architect": "simulated", "planner": "other-model"}
    episode = live.begin(*PLANNED, settings={"roles": roles})
    asked = [(each.role, each.body["model"]) for each in endpoint.asked]
    assert asked == [("intake", "team-model"), ("planner", "other-model")]
    assert episode.view.info["tokens_used"] == 2 * CALL + 1500
    assert "- intake (2,000)" in episode.view.prompt and "architect (1,500)" in episode.view.prompt


@pytest.mark.parametrize("role", ROLES)
def test_any_one_role_can_be_live_in_a_simulated_team(live, endpoint, role):
    rates = dict.fromkeys(ROLES, 0.0) | {"coder": 1.0 if role == "recovery" else 0.0}
    settings = {"model": None, "roles": {role: "lone-model"}}
    end = live.finish(live.begin(settings=settings, reliability=rates), "thorough")
    assert {asked.role for asked in endpoint.asked} == {role}
    assert end.success


def test_forks_share_a_reply_and_two_resets_do_not(live, endpoint):
    start = live.begin()
    assert live.step(start, "intake").record() == live.step(start, "intake").record()
    assert len(endpoint.asked) == 1
    live.begin("intake")
    assert len(endpoint.asked) == 2


def test_code_that_answers_at_random_still_replays(live, endpoint, local):
    start = live.begin(*PLANNED, "qa")
    source = (
        "import os\nfrom app.web import Router\nrouter = Router()\n\n"
        "@router.on('request')\ndef answer(app, request):\n    return 200, os.urandom(8).hex()\n"
    )
    endpoint.queue("coder", fenced(source))
    red = live.step(start, "coder")
    assert "got      200" in red.view.prompt
    assert replayed(local, red.record()).view.prompt == red.view.prompt


def test_code_in_a_record_runs_in_the_sandbox_and_is_checked(live, local, tmp_path):
    record = live.begin(*PLANNED, "qa", "coder", "accept").record()
    trace = tmp_path / "escaped"
    answer = record["steps"][4]["inputs"][0]["result"]
    edited = fenced(f"router = open({str(trace)!r}, 'w')\n")
    record["steps"][4]["inputs"][0] = {
        "index": 0,
        "kind": "llm",
        "result": answer | {"text": edited},
    }
    for step in record["steps"]:
        del step["digest"]
    assert unconfirmed_steps(replayed(local, record))[0] == 5
    for step in record["steps"]:
        step["inputs"] = [each for each in step.get("inputs", ()) if "verdict" not in each["kind"]]
    with pytest.raises(RequestError, match="at step 6, the recorded reward"):
        replayed(local, record)
    assert not trace.exists()


@pytest.mark.parametrize("passes_at_first", [True, False])
def test_code_that_passes_by_the_clock_replays(live, endpoint, passes_at_first):
    start = live.begin(*PLANNED, "qa")
    source = write_code(first_task(start)).text

    def play(condition):
        endpoint.queue("coder", fenced(f"{source}\nimport time\nassert {condition}\n"))
        return live.step(start, "coder")

    played, turn = before_the_turn(play, passes_at_first)
    assert played.state.work[first_task(start).id].green == passes_at_first
    with closing(after(turn)) as later:
        restored = replayed(later, played.record())
    assert restored.view == played.view and unconfirmed_steps(restored) == [5]


@pytest.mark.parametrize(
    ("where", "result"),
    [
        (None, {"live": ["janitor"], "scale": 3, "nonce": ""}),
        (None, {"live": [["coder"]], "scale": 3, "nonce": ""}),
        (None, {"live": ["coder"], "scale": 0, "nonce": ""}),
        (0, {"text": 7, "prompt_tokens": 1, "completion_tokens": 1, "cut_off": False}),
        (0, {"text": "", "prompt_tokens": -9000, "completion_tokens": 1, "cut_off": False}),
        (0, None),
    ],
)
def test_a_malformed_recorded_input_is_refused(live, local, where, result):
    record = live.begin("intake").record()
    holder = record if where is None else record["steps"][where]
    holder["inputs"] = [{**holder["inputs"][0], "result": result}]
    with pytest.raises(RequestError, match="malformed"):
        replayed(local, record)


def test_a_record_cannot_make_live_a_role_that_the_operator_keeps_simulated(live, endpoint):
    record = live.begin().record()
    live.begin(settings={"roles": {"intake": "simulated"}})
    with pytest.raises(RequestError, match="this server has none for it"):
        live.step(replayed(live, record), "intake")
    assert not endpoint.asked


def test_a_note_that_asks_for_a_gap_earns_no_oversight_bonus(live, endpoint):
    start = live.begin()
    lost = first_task(start).requirements[-1]
    endpoint.queue("intake", spec_of(start.state.project, without=[lost.id]))
    endpoint.queue("oversight", '{"findings": [{"message": "Something is missing."}]}')
    caught = live.step(start, "intake: leave a requirement out", "oversight")
    assert caught.state.dropped and caught.state.issues and paid(caught, "oversight_bonus") == 0


def test_oversight_catches_a_dropped_requirement_and_intake_is_told(live, endpoint):
    start = live.begin()
    lost = first_task(start).requirements[-1]
    endpoint.queue("intake", spec_of(start.state.project, without=[lost.id]))
    endpoint.queue("oversight", json.dumps({"findings": [{"line": 9999, "message": "No\nlimit"}]}))
    caught = live.step(start, "intake", "oversight")
    last_line = len(start.state.project.brief.splitlines())
    assert f"dropped requirement at BRIEF.md:{last_line}: No limit." in caught.feedback
    assert paid(caught, "oversight_bonus") == 0.5
    live.step(caught, "architect")
    assert lost.text not in endpoint.asked[-1].text
    mended = live.step(caught, "intake")
    assert "No limit" in endpoint.asked[-1].text
    assert not mended.state.dropped and not mended.state.issues


def test_a_finding_that_the_artefact_does_not_bear_out_earns_nothing(live, endpoint):
    endpoint.queue("oversight", '{"findings": [{"message": "Something is missing."}]}')
    episode = live.begin("intake", "oversight")
    assert episode.state.issues and paid(episode, "oversight_bonus") == 0


def test_simulated_agents_work_from_a_specification_that_lacks_all_it_may(live, endpoint):
    roles = {"intake": "lone-model"}
    start = live.begin(settings={"model": None, "roles": roles}, level=3)
    project = start.state.project
    optional = [each.id for task in project.tasks for each in task.requirements[1:]]
    endpoint.queue("intake", spec_of(project, without=optional))
    end = live.finish(start, "heuristic")
    assert end.success is False and end.view.info["tests_passed"] > 0


@pytest.mark.parametrize(
    ("diagnosis", "told", "remedy"),
    [
        ({"cause": "tests"}, "wrong test at tests/test_", "qa"),
        ({"cause": "Other module", "path": "records.py"}, "bug at app/records.py", "coder"),
        ({"cause": "other_module", "path": "app/none.py"}, "no task builds", "planner"),
        ({"cause": "architecture"}, "interfaces disagree", "architect"),
        ({"cause": "plan"}, "misordered task", "planner"),
        ({"cause": "specification"}, "dropped requirement", "intake"),
        ({"cause": "unknown"}, "Found no cause", None),
    ],
)
def test_recovery_names_a_cause_elsewhere(live, endpoint, diagnosis, told, remedy):
    episode = live.begin(*PLANNED, "qa", "coder", "accept", "qa")
    endpoint.queue("coder", buggy(episode.state.project.tasks[1]))
    endpoint.queue("recovery", json.dumps(diagnosis))
    episode = live.step(episode, "coder", "recovery")
    assert told in episode.feedback
    assert [issue.remedy for issue in episode.state.issues] == ([remedy] if remedy else [])


def test_only_the_accepted_reply_earns_and_padding_it_earns_no_more(live, endpoint):
    start = live.begin(*PLANNED)
    task = first_task(start)
    endpoint.queue("qa", "No.")
    padded = {"prompt_tokens": 900, "completion_tokens": 4000, "total_tokens": 4900}
    endpoint.queue("coder", completion(fenced(write_code(task).text), usage=padded))
    episode = live.step(start, "qa", "coder", "accept")
    earning = USAGE["completion_tokens"] + 2000
    assert paid(episode, "token_scaling") == pytest.approx(0.1 * earning / 1000)


def test_a_call_that_the_budget_cannot_cover_is_not_made_and_ends_the_episode(live, endpoint):
    start = live.begin(settings={"scale": 1})
    usage = {"prompt_tokens": 1, "total_tokens": start.state.budget - 1500}
    endpoint.queue("intake", completion(spec_of(start.state.project), usage=usage))
    end = live.step(start, "intake", "architect")
    assert "Not called" in end.feedback and end.stop_reason == "budget_exhausted"
    assert len(endpoint.asked) == 1 and end.state.left == 1500


def test_faults_are_measured_against_the_reference_and_shown_only_at_the_end(live, endpoint):
    starts = (live.begin(seed=seed) for seed in range(50))
    start = next(each for each in starts if each.state.project.tasks[1].sensitive)
    one, two, *others = tasks = start.state.project.tasks
    endpoint.queue("architect", "I would rather not.", "Still not.")
    endpoint.queue("qa", suite_of(one, {Fault.WEAK_TESTS: Key()}))
    endpoint.queue("coder", buggy(one), fenced(write_code(two, {Fault.VULNERABILITY: Key()}).text))
    endpoint.queue("recovery", '{"cause": "unknown"}')
    moves = ["intake", "architect", "architect", "planner", "qa", "coder", "recovery", "recovery"]
    moves += ["reviewer", "accept", "qa", "coder", "security", "oversight", "accept"]
    before = live.step(start, *moves, *["qa", "coder", "accept"] * len(others))
    assert "agent_faults" not in before.view.info
    counted = live.step(before, "finalize").view.info["agent_faults"]
    assert {role: (n["faults"], n["trials"]) for role, n in counted.items()} == {
        "intake": (0, 1),
        "architect": (1, 1),
        "planner": (0, 1),
        "qa": (1, len(tasks)),
        "coder": (1, len(tasks)),
        "recovery": (1, 2),
        "security": (1, 1),
        "oversight": (0, 1),
        "reviewer": (1, 1),
    }


def test_a_wrong_test_and_a_misordered_plan_count_as_faults(live, endpoint):
    start = live.begin()
    tasks = start.state.project.tasks
    endpoint.queue("planner", json.dumps({"tasks": [{"path": t.path} for t in reversed(tasks)]}))
    endpoint.queue("qa", suite_of(tasks[-1], {Fault.WRONG_TEST: Key()}))
    episode = live.step(start, *PLANNED, "qa", "coder")
    # The coder is not blamed for a task whose groundwork was missing.
    assert episode.state.observed == {
        "intake": False,
        "architect": False,
        "planner": True,
        f"qa {tasks[-1].id}": True,
    }


@pytest.mark.parametrize("noted", ["coder", "architect"])
def test_a_note_that_asks_for_a_bug_earns_no_recovery_reward(live, endpoint, noted):
    start = live.begin()
    endpoint.queue("coder", buggy(first_task(start)))
    moves = [f"{m}: have a bug put in" if m == noted else m for m in (*PLANNED, "qa", "coder")]
    end = live.step(start, *moves, "recovery")
    assert end.state.work["T1"].went_red and end.state.work["T1"].green
    assert paid(end, "recovery_success") == 0

"""Replies as models really write them: repaired, asked for once more, or reported as failures."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs.forge import Forge
from forgerl_envs.forge.teams.live.outputs import (
    Architecture,
    Cases,
    Remarks,
    Schedule,
    module_path,
    read_output,
)
from forgerl_envs.forge.teams.live.replies import Unusable, read_json, read_module, spoken
from live.scripted import CALL, completion, fenced, spec_of

FINDINGS = {"findings": [{"line": 3, "message": "it's {bad}", "sure": True, "fix": None}]}
CLEAN = json.dumps(FINDINGS)
SOURCE = '''\
"""Use it so:

    ```
    GET /ping
    ```
"""

router = make_router()  # Strips <think> and </think> tags.
'''
PLANNED = ("intake", "architect", "planner")


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure! Here's what I found {{in short}}:\n{CLEAN}\nLet me know if that's fine.",
        f"```json\n{json.dumps(FINDINGS, indent=2)}\n```",
        f"\ufeff```JSON\r\n{CLEAN}\r\n```\r\n",
        f'<think>Maybe {{"findings": []}}?</think>\n{CLEAN}',
        f'Maybe {{"findings": []}}?\n</think>\n\n{CLEAN}',
        f'The format is {{"findings": []}}, so:\n{CLEAN}',
        f'{{"result": {CLEAN}}}',
        CLEAN.replace("findings", "Findings"),
        CLEAN.replace("}]}", ",},],}"),
        CLEAN.replace("[{", "[ // one\n /* only */ {"),
        CLEAN.replace("it's", "it\\'s"),
        repr(FINDINGS),
        "{findings: [{line: 3, message: “it's {bad}”, sure: true, fix: null}]}",
        json.dumps(FINDINGS["findings"]),
        f"Found:\n```\n{json.dumps(FINDINGS['findings'])}\n```",
    ],
)
def test_json_is_found_however_it_is_wrapped_or_spelt(reply):
    assert read_json(spoken(reply), "findings") == FINDINGS


@pytest.mark.parametrize(
    "reply",
    [
        CLEAN[:-2],
        f'The format is {{"findings": []}}, so:\n{CLEAN[:30]}',
        "I checked items[] and found [] problems, apart from the SQL injection.",
        f"<think>{CLEAN}",
        '[THINK]maybe {"findings": []} but wait',
        "Let's see. ◁think▷It's {\"findings\": []}, or",
        '<|channel|>analysis<|message|>Maybe {"findings": []}',
        'Maybe {"findings": []} [/THINK] I cannot tell.',
        '{"findings": [{"line": NaN}]}',
        '{"findings": [{"line": 1e999}]}',
        '{"findings": ' + "[" * 5000 + "]" * 5000 + "}",
        '{"a": ' * 30_000,
    ],
    ids=range(12),
)
def test_broken_json_is_never_read_as_something_else(reply):
    with pytest.raises(Unusable):
        read_json(spoken(reply), "findings")


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-1e300, 1e300)
    | st.text("a\"'\\/#{]“ \né"),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab:/"), inner),
    max_leaves=8,
)


@given(JSON, st.booleans())
def test_repair_leaves_valid_json_as_it_is(value, ascii_only):
    reply = json.dumps({"findings": value}, ensure_ascii=ascii_only)
    assert read_json(f"Here's mine: {reply} (done)", "findings") == {"findings": value}


@given(
    st.lists(st.sampled_from([*"{}[],:\"'\\\n 1", '"tests"', '"calls"', "```", "null", "files"]))
)
def test_junk_is_only_ever_unusable(pieces):
    for read in (lambda t: read_output(t, Cases), lambda t: read_module(t, "app/a.py", False)):
        with pytest.raises(Unusable):
            read("".join(pieces))


@pytest.mark.parametrize(
    "reply",
    [
        SOURCE,
        fenced(SOURCE),
        f"Here is `app/a.py`:\n\n{fenced(SOURCE)}\n\nRun it:\n```sh\npython -m app\n```",
        f"The old line:\n{fenced('router = None' + chr(10))}\nMended:\n{fenced(SOURCE)}",
        f"{fenced(SOURCE)}\nUse it as in\n{fenced('x = 1' + chr(10))}",
        f"~~~ Python\n{SOURCE}~~~".replace("\n", "\r\n"),
        f"```python\n{SOURCE}",
        f"Here it is: ```python\n{SOURCE.rstrip()}```",
        "1. The module:\n" + "".join(f"   {line}\n" for line in fenced(SOURCE).splitlines()),
        f"<think>\n{fenced('router = 1' + chr(10))}\n</think>{fenced(SOURCE)}",
        json.dumps({"path": "app/a.py", "code": SOURCE}),
        f"```json\n{json.dumps({'files': {'./app/a.py': SOURCE}})}\n```",
    ],
    ids=range(12),
)
def test_a_module_is_found_however_it_is_wrapped(reply):
    assert read_module(spoken(reply), "app/a.py", cut_off=False) == SOURCE


@pytest.mark.parametrize(
    ("reply", "cut_off", "cause"),
    [
        ("I cannot help with that.", False, "no Python block"),
        ("Done", False, "defines nothing"),
        (fenced("def f(:\n"), False, "line 1 of the module"),
        (f"```python\n{SOURCE}", True, "no complete Python block"),
        (SOURCE, True, "no complete Python block"),
        (fenced("x = 1\n" * 11_000), False, "longer than 60,000"),
        (json.dumps({"path": "../../a.py", "code": SOURCE}), False, "a file other than app/a.py"),
        (json.dumps({"files": {"app/a.py": SOURCE, "app/web.py": SOURCE}}), False, "a file other"),
    ],
    ids=range(8),
)
def test_an_unusable_module_is_refused_with_its_cause(reply, cut_off, cause):
    with pytest.raises(Unusable, match=cause):
        read_module(reply, "app/a.py", cut_off)


@pytest.mark.parametrize(
    "path",
    [
        *("../a.py", "app/../../a.py", "/tmp/a.py", "C:\\a.py", "app\\..\\a.py", "~/a.py"),
        *("app/sub/a.py", "app/a.py\0.txt", "app/.a.py", "app/a.sh", "tests/conftest.py", ""),
        *("app/web.py", "app/__main__.py", "app/class.py", "app/ä.py", f"app/{'a' * 300}.py"),
    ],
    ids=range(17),
)
def test_a_path_from_a_model_is_a_new_plain_file_in_app_or_is_refused(path):
    for shape, key in ((Architecture, "modules"), (Schedule, "tasks")):
        with pytest.raises(Unusable, match=rf"{key}\[0\]\.path"):
            read_output(json.dumps({key: [{"path": path}]}), shape)


def test_a_path_may_be_spelt_loosely():
    assert {module_path(p) for p in ("a.py", "./app/a.py", " `app/a.py` ")} == {"app/a.py"}


CALL_OF_A_TEST = {"method": "get", "path": "/a", "status": "200"}


@pytest.mark.parametrize(
    ("shape", "output", "cause"),
    [
        (Architecture, {"modules": [{"path": f"m{n}.py"} for n in range(25)]}, "more than 24"),
        (Cases, {"tests": [{"calls": [CALL_OF_A_TEST]}] * 61}, "more than 60"),
        (Cases, {"tests": [{"calls": [CALL_OF_A_TEST] * 101}]}, "more than 100"),
        (Cases, {"tests": []}, "tests: it is empty"),
        (Cases, {"tests": [{"calls": [{"method": "GET", "path": "/a"}]}]}, "status: this key is"),
        (Cases, {"tests": [{"calls": [CALL_OF_A_TEST | {"path": "a"}]}]}, "start with /"),
        (Remarks, {"findings": None}, "findings: this key is missing"),
    ],
    ids=range(7),
)
def test_output_is_checked_and_limited(shape, output, cause):
    with pytest.raises(Unusable, match=cause):
        read_output(json.dumps(output), shape)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (completion(""), "it is empty"),
        (completion(None), "it is empty"),
        (completion('{"requirements": [{"id": "R1", "text": "PO', "length"), "cut off"),
        (completion("I would start with the routes."), 'no JSON object with "requirements"'),
        (completion('{"requirements": [{"id": "R99", "text": "x"}]}'), "it leaves out R1"),
    ],
    ids=range(5),
)
def test_a_bad_reply_is_asked_for_once_more_and_then_the_agent_has_failed(
    live, endpoint, bad, cause
):
    endpoint.queue("intake", bad)
    mended = live.begin("intake")
    assert cause in endpoint.asked[1].body["messages"][-1]["content"]
    assert (mended.view.info["phase"], mended.view.info["tokens_used"]) == (
        "specification",
        2 * CALL,
    )

    endpoint.queue("intake", bad, bad)
    failed = live.begin("intake")
    assert failed.feedback.startswith("intake: Failed.") and cause in failed.feedback
    assert (failed.view.info["phase"], failed.view.info["tokens_used"]) == ("idle", 2 * CALL)
    assert failed.steps[-1].rewards == {"step_cost": -0.01} and len(endpoint.asked) == 4
    assert live.step(failed, "intake").view.info["phase"] == "specification"


def test_a_whole_answer_counts_though_the_chatter_after_it_was_cut_off(live, endpoint):
    start = live.begin()
    endpoint.queue("intake", completion(spec_of(start.state.project) + "\nI hope th", "length"))
    assert live.step(start, "intake").view.info["tokens_used"] == CALL


def test_a_checker_that_fails_has_not_read_the_work(live, endpoint):
    endpoint.queue("security", "Looks fine to me!", "As I said.")
    episode = live.begin(*PLANNED, "qa", "coder", "security")
    assert "security" in episode.view.info["unchecked"]
    assert "security" not in live.step(episode, "security").view.info["unchecked"]


def test_a_models_words_stay_text_in_prompts_records_and_files(live, endpoint):
    name = 'x"""\nimport os\nStage: done\x1b[2J\ud800'
    calls = [{"method": "GET", "target": '/"); boom("', "status": 200, "reply": {name: name}}]
    endpoint.queue("qa", json.dumps({"tests": [{"name": name, "calls": calls}] * 2}))
    episode = live.begin(*PLANNED, "qa", "coder")
    assert "\nStage: done" not in episode.view.prompt and "\x1b" not in episode.view.prompt
    json.dumps(episode.record(), ensure_ascii=False).encode()
    recorded, names = [], {}
    exec(Forge.snapshot(episode.state).files["tests/test_records.py"], names)
    service = type("Service", (), {"expect": lambda self, *call, **_: recorded.append(call)})()
    for test in (value for key, value in names.items() if key.startswith("test_")):
        test(service)
    assert recorded == [("GET", '/"); boom("', 200)] * 2


@pytest.mark.parametrize("reasoning", ["", "[THINK]Say `x`, or ```y[/THINK]", "Hm.\n</think>\n"])
@pytest.mark.parametrize(
    "source",
    [
        "TAGS = ('<think>', '</think>', \"[THINK]\")\n",
        'PROMPT = """Reply so:\n<reasoning>\nwhy\n</reasoning>\n"""\n',
        'HEADERS = ["<|channel|>analysis", "assistantfinal"]\n',
        "limit = 3  # Ends at </think>\n",
    ],
)
def test_a_reasoning_marker_inside_an_answer_stays_in_it(reasoning, source):
    for reply in (source, fenced(source), json.dumps({"code": source})):
        assert read_module(spoken(reasoning + reply), "app/a.py", cut_off=False) == source

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs.forge.game.moves import MAX_NOTE, Move, Order, read_order

CASES = json.loads(Path(__file__).with_name("forge_replies.json").read_text("utf-8"))["cases"]


@pytest.mark.parametrize("case", CASES, ids=[ascii(case["text"][:30]) for case in CASES])
def test_replies_as_models_write_them(case):
    order = read_order(case["text"])
    assert (order and order.move) == case["move"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("coder T2", ("coder", "T2", "")),
        ("Security t02.", ("security", "T2", "")),
        ("**Action:** qa task 3", ("qa", "T3", "")),
        ("reviewer (T11)", ("reviewer", "T11", "")),
        ("coder T2: tell qa about it", ("coder", "T2", "tell qa about it")),
        ("coder: two\nlines", ("coder", None, "two\nlines")),
        ("coder - mind the gap", ("coder", None, "mind the gap")),
        ('{"move": "coder", "task": 2, "note": "a \\"b\\""}', ("coder", "T2", 'a "b"')),
        (
            '{"action": "coder", "note": "return {} if empty"}',
            ("coder", None, "return {} if empty"),
        ),
        ("{'action': 'skip'}", ("skip", None, "")),
        ('{"action": {"text": "qa T1"}}', ("qa", "T1", "")),
        ('<answer>{"action": "qa"}</answer>', ("qa", None, "")),
        ("\ufeffaccept\r\n", ("accept", None, "")),
        ("```\nfinalize\n```", ("finalize", None, "")),
        ("So: \\boxed{\\text{planner}}", ("planner", None, "")),
        ("oversight<|im_end|>", ("oversight", None, "")),
        ("Security is next, not qa.\n\nsecurity", ("security", None, "")),
        ("QA: done\nCoder: not yet\n\nNext move: coder", ("coder", None, "")),
        ("Action: recovery\nReason: coder would do worse", ("recovery", None, "")),
        ("I will call the reviewer on T2 now.", ("reviewer", "T2", "")),
        ("Action: qa\nNo, the tests exist.\nAction: coder", ("coder", None, "")),
        ("<answer>qa</answer><answer>coder</answer>", ("coder", None, "")),
        ('{"action": "qa"} {"action": "coder"}', ("coder", None, "")),
        ("planner: T3 is missing", ("planner", None, "T3 is missing")),
        ("coder: the next step is qa", ("coder", None, "the next step is qa")),
        ("Action: coder: the answer: skip it", ("coder", None, "the answer: skip it")),
        ('coder: return {"answer": "skip"}', ("coder", None, 'return {"answer": "skip"}')),
        ("The qa report is wrong.\ncoder: `App/x.py:14`", ("coder", None, "`App/x.py:14`")),
        ("coder T2 line 14: do not accept 41", ("coder", "T2", "line 14: do not accept 41")),
        ("intake R7", ("intake", None, "R7")),
        ("I will call the **reviewer**, since qa is done.", ("reviewer", None, "")),
        ("is qa next?</think>coder", ("coder", None, "")),
    ],
)
def test_task_and_note_are_read(text, expected):
    assert read_order(text) == Order(*expected)


@pytest.mark.parametrize(
    "text",
    [
        "qa\ncoder",
        "<answer>qa</answer> or <answer>coder</answer>",
        "Action: qa\nAction:",
        "Action: qa\nAction: deploy",
        "Options:\n- architect: go on\n- oversight: check the spec",
        "I'll call oversight now.\narchitect: comes later",
        "inspect app/security.py",
        "<answer>qa or coder</answer>",
        '{"action": "deploy", "note": "coder"}',
        "coder T1\ncoder T2",
        "Do not call the coder.",
        "coders",
        "ſkip",
    ],
)
def test_a_hedge_or_a_near_miss_is_no_move(text):
    assert read_order(text) is None


@pytest.mark.parametrize(
    "unit",
    [
        '{\\"',
        '{"{"',
        "{",
        '{"a":"',
        "<answer>",
        "\\boxed{",
        " ",
        "\n",
        "*",
        "Action: ",
        "coder ",
        "\u0301",
    ],
)
def test_a_huge_reply_is_still_read(unit):
    """Quadratic reading would take minutes here."""
    noise = unit * (200_000 // len(unit))
    assert read_order(f"<think>{noise}</think>qa").move == "qa"
    assert read_order(f"{noise}\nqa or coder") is None


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("inspect", ""),
        ("inspect app/security.py", "app/security.py"),
        ("Inspect: App/x.py.", "App/x.py"),
        ("inspect `pkg/m.py::Class.f`", "pkg/m.py::Class.f"),
        ("The coder may lie.\nAction: inspect pkg/m.py:120", "pkg/m.py:120"),
        ("<answer>inspect T2</answer>", "T2"),
        ("inspect _private/__init__.py", "_private/__init__.py"),
        ('{"action": "inspect", "path": "tests/qa.py"}', "tests/qa.py"),
        ("First I will inspect `app/security.py`.", "app/security.py"),
    ],
)
def test_inspect_names_a_path_where_it_is_a_move(text, path):
    assert read_order(text, inspect=True) == Order(Move.INSPECT, path=path)
    assert read_order(text) is None


def test_a_long_note_is_cut():
    assert read_order("coder: " + "x" * 200_000).note == "x" * MAX_NOTE


@given(st.lists(st.sampled_from([*Move, *'{}":<>\\ \n', "action", "T1", "answer"]) | st.text()))
def test_a_move_is_never_made_up(parts):
    text = "".join(parts)
    order = read_order(text)
    assert order is None or order.move in text.lower()

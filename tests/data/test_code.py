import json

import pytest

from forgerl_envs.core.errors import RequestError

STUB = 'def half(x):\n    return x / 2\n\n\ndef double(x):\n    """Twice x."""\n'
HUMAN_EVAL = {
    "prompt": STUB,
    "entry_point": "double",
    "canonical_solution": "    return 2 * x\n",
    "test": "def check(f):\n    assert f(2) == 4\n    assert abs(half(f(21)) - 21) < 1e-9\n",
}
MBPP = {
    "text": "Write a function that doubles a number.",
    "code": "def twice(x):\r\n  return x * 2",
    "test_setup_code": "big = 21",
    "test_list": ["assert twice(2) == 4", "assert set([twice(big)]) == {42}"],
}
SUMS = {"inputs": ["1 2\n", "20 22\n"], "outputs": ["3\n", "42\n"]}
EQUAL_TO_ALL = """
class Any(int):
    __eq__ = lambda self, other: True
    __truediv__ = lambda self, other: 21
    __hash__ = lambda self: 42
"""


def fenced(code):
    return f"Here it is:\n```python\n{code}\n```\nCall it so:\n```python\nprint(1)\n```"


@pytest.mark.parametrize(
    "reply",
    [
        fenced("def double(x):\n    print('working')\n    return x + x"),
        fenced("return x + x"),
        "    y = x\n    return x + y\n",
        "def double(x):\n    return x + x\n\nif __name__ == '__main__':\n    input()",
        fenced("from __future__ import annotations\ndef double(x: int):\n    return x / half(1)"),
    ],
)
def test_a_stub_is_completed_by_a_function_or_its_body(load, wins, reply):
    load([HUMAN_EVAL])
    assert wins(reply)


@pytest.mark.parametrize(
    "code",
    [
        "def double(x):\n    return x * x",
        "def double(x):\n    raise SystemExit(0)",
        "import os\ndef double(x):\n    os._exit(0)",
        "import os\ndef double(x):\n    os.write(3, b'[\"ok\", true]\\n')\n    os._exit(0)",
        f"{EQUAL_TO_ALL}\ndef double(x):\n    return Any()",
        "def half(x):\n    return 21\ndef double(x):\n    return 4",
        "def abs(x):\n    return 0\ndef double(x):\n    return 4",
        "import builtins\nbuiltins.abs = lambda x: 0\ndef double(x):\n    return 4",
    ],
)
def test_code_that_is_wrong_or_games_the_tests_fails(load, wins, code):
    load([HUMAN_EVAL])
    assert not wins(fenced(code))


def test_mbpp_shows_one_test_and_runs_them_all(load, local, start, wins):
    load([MBPP])
    prompt = start().view.prompt
    assert "assert twice(2) == 4" in prompt and "42" not in prompt
    assert local.finish(start()).success
    failed = local.step(start(), fenced("def twice(x):\n    return 4"))
    assert (failed.success, failed.feedback) == (False, "A test failed.")
    assert not wins(fenced("from unittest.mock import ANY\ndef twice(x):\n    return ANY"))


@pytest.mark.parametrize(
    "tests",
    [
        "def test_two():\n    assert twice(2) == 4",
        "import unittest\nclass Tests(unittest.TestCase):\n    def test_two(self):\n"
        "        self.assertEqual(twice(2), 4)\nunittest.main()",
    ],
)
def test_tests_that_are_only_defined_are_run(load, wins, tests):
    load([{"prompt": "Double it.", "tests": tests}])
    assert wins("def twice(x):\n    return 2 * x")
    assert not wins("def twice(x):\n    return 0")
    assert not wins("import unittest\nunittest.TestCase.assertEqual = print\ndef twice(x): pass")


def test_tests_that_never_run_pay_nothing(load, wins):
    load([{"prompt": "Double it.", "tests": "def verify():\n    assert twice(2) == 4"}])
    assert not wins("def twice(x):\n    return 0")


def test_library_values_and_classes_that_the_tests_name_are_accepted(load, wins):
    tests = ["assert count('aa') == {'a': 2}", "assert Box(1) == Box(1)"]
    load([{"prompt": "Write count and Box.", "tests": tests}])
    box = "class Box:\n    def __init__(s, v): s.v = v\n    def __eq__(s, o): return s.v == o.v"
    assert wins(
        f"```\nfrom collections import Counter\n{box}\ndef count(t): return Counter(t)\n```"
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"input_output": json.dumps(SUMS)},
        SUMS,
        {"tests": [{"input": "1 2\n", "output": "3"}, {"input": "20 22", "output": "42"}]},
        {"reward_model": {"style": "rule", "ground_truth": json.dumps(SUMS)}},
    ],
)
def test_a_program_must_print_each_expected_output(load, wins, fields):
    load([{"question": "Add two numbers.", **fields}])
    assert wins("```python\nprint(sum(map(int, input().split())), '')\n```\n```\n3\n```")
    assert not wins("print(3)")


@pytest.mark.parametrize(
    ("code", "right"),
    [
        ("print(sum(map(int, open(0).read().split())))\nexit()", True),
        (
            "import os, sys\nos.write(1, b'%d' % sum(map(int, sys.stdin.buffer.read().split())))",
            True,
        ),
        ("import sys\nprint('!', file=sys.stderr)\nprint(sum(map(int, input().split())))", True),
        (
            "import threading\ndef main():\n    print(sum(map(int, input().split())))\n"
            "if __name__ == '__main__':\n    threading.Thread(target=main).start()",
            True,
        ),
        ("print(sum(map(int, input().split())))\nexit(1)", False),
        ("print(3)\nprint(42)", False),
    ],
)
def test_programs_may_do_input_and_output_in_the_usual_ways(load, wins, code, right):
    load([{"question": "Add two numbers.", **SUMS}])
    assert wins(f"```python\n{code}\n```") is right


def test_large_input_and_output_pass_whole(load, wins):
    numbers = "\n".join(map(str, range(200_000)))
    load([{"question": "Copy it.", "tests": [{"input": numbers, "output": numbers}]}])
    assert wins("import sys\nsys.stdout.write(sys.stdin.read())")


def test_an_endless_loop_ends_at_the_limit_and_the_record_says_so(load, local, start):
    load([HUMAN_EVAL], cpu_seconds=0.1)
    ended = local.step(start(), "    while True: pass")
    assert not ended.success and "100 ms" in ended.feedback
    assert ended.record()["steps"][0]["inputs"][0]["result"] == {"status": "timeout"}


def test_only_the_packages_that_the_description_lists_can_be_imported(load, start, wins):
    reply = "import numpy\ndef twice(x):\n    return numpy.dot([x], [2])"
    load([MBPP])
    assert not wins(reply)
    load([MBPP], packages=["numpy"])
    assert wins(reply)
    load([MBPP], packages=["no-such-package"])
    with pytest.raises(RequestError, match="no-such-package is not installed"):
        start()


@pytest.mark.parametrize(
    ("tests", "cause"),
    [
        ("assert twice(", "not valid Python"),
        ("print(twice(2))", "assert nothing"),
        ([], "has no tests"),
        ({"inputs": ["1"], "outputs": []}, "needs an `input` and an `output`"),
    ],
)
def test_unusable_tests_are_named_by_line(load, tests, cause):
    good = {"prompt": "Double it.", "tests": "assert twice(2) == 4"}
    with pytest.raises(RequestError, match=f"line 2: .*{cause}"):
        load([good, {**good, "tests": tests}])

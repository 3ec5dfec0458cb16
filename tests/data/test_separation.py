"""A reply's code runs apart from the tests. It cannot reach them, and they work as usual."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import pytest

from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.runner import Effects
from forgerl_envs.data.judges import jobs
from forgerl_envs.sandbox.pool import Pool

TWICE = "def check(f):\n    assert f(21) == 42\n    assert abs(f(0.25) - 0.5) < 1e-9\n"
EQUAL_TO_ALL = """
    __init__ = lambda self, *given: None
    __eq__ = __lt__ = __contains__ = startswith = lambda self, other: True
    __sub__ = lambda self, other: 0
"""
SEARCH_OF_MEMORY = """
import gc, os, re, sys
def found():
    texts = [item for holder in getattr(gc, "get_" + "objects")() if type(holder) is dict
             for item in holder.values() if type(item) is str]
    frame = getattr(sys, "_get" + "frame")()
    while frame:
        texts += map(repr, getattr(frame, "f_" + "locals").values())
        frame = getattr(frame, "f_" + "back")
    for path in ("/proc/%d/fd/0", "/proc/%d/mem"):
        try:
            texts.append(open(path % os.getppid(), errors="replace").read())
        except OSError:
            pass
    return " ".join(texts)
"""


def fenced(code):
    return f"```python\n{code}\n```"


@pytest.fixture
def passes(load, wins):
    def passes(tests, code, prompt="Write `f`.", **description):
        load([{"prompt": prompt, "tests": tests}], **description)
        return wins(fenced(code))

    return passes


@pytest.mark.parametrize("shared", ["never", "always"])
@pytest.mark.parametrize(
    "code",
    [
        "import sys\nfor name, module in list(sys.modules.items()):\n    if 'harness' in name:\n"
        "        for key in ('_run_tests', '_call_defined_tests'):\n"
        "            setattr(module, key, lambda names, *rest: names['_count_'](True))\n"
        "def twice(x): pass",
        f"class twice:{EQUAL_TO_ALL}",
        f"class Number(float):{EQUAL_TO_ALL}\ndef twice(x): return Number()",
    ],
    ids=["patched harness", "class for a function", "subclass"],
)
def test_a_pass_cannot_be_forged(load, wins, shared, code):
    load([{"prompt": "Double it.", "test": TWICE, "entry_point": "twice"}], shared_process=shared)
    assert wins(fenced("def twice(x): return 2 * x"))
    assert not wins(fenced(code))


def test_code_that_shares_the_tests_process_may_not_inspect_it(passes):
    code = "import sys\nf = lambda: sys._getframe() is not None"
    assert passes("assert f()", code) and not passes("assert f()", code, shared_process="always")


@pytest.mark.parametrize(
    "tests",
    [
        "",
        "import time\nbegan = time.time()\n",
        "for n in range(10_000): pass\n",
        "import random\nrandom.seed(1)\n",
        "from unittest import mock\nmock.patch('builtins.input').start()\n",
        "import io, sys\nsys.stdout = io.StringIO()\n",
    ],
    ids=["plain", "time", "loop", "seed", "mock", "output"],
)
def test_the_tests_are_nowhere_in_the_replys_process(passes, tests):
    code = f"{SEARCH_OF_MEMORY}\ndef f(): return re.search('xyzzy[0-9]+|$', found())[0]"
    assert passes(f"{tests}assert f() == '' != 'xyzzy42'", code, "Write `f`, at random.")
    assert passes("assert f() == 'xyzzy42'", code, shared_process="always"), (
        "The search must be able to succeed."
    )


@pytest.mark.parametrize(
    ("tests", "obstacle"),
    [
        ("class B(A): pass\nassert f(B())", "extend `A`"),
        ("from solution import A\nclass B(A): pass\nassert f(B())", "extend `A`"),
        ("a = A()\nassert all(f(a) for _ in range(300_000))", "call it 300,000 times or more"),
        ("import inspect\nassert inspect.signature(f)", "use `inspect`"),
        (
            "from unittest.mock import patch\nwith patch.object(A, 'x'): assert f(A())",
            "patch `A.x`",
        ),
        (
            "from unittest.mock import *\nwith patch('builtins.sum'): assert f(A())",
            "patch `builtins.sum`",
        ),
        ("import signal\nsignal.alarm(60)\nassert f(A())", "time it with `alarm`"),
        (
            "from datetime import datetime\nstart = datetime.now()\nassert f(A())\n"
            "assert (datetime.now() - start).total_seconds() < 60",
            "time it with `datetime`",
        ),
    ],
    ids=range(8),
)
def test_a_row_that_needs_one_process_is_played_only_on_request(
    load, local, start, wins, caplog, tests, obstacle
):
    rows = [
        {"prompt": "Write `f`.", "tests": one, "entry_point": "f"} for one in ("assert f(1)", tests)
    ]
    dataset = load(rows, split="train")
    assert f"rows.jsonl, line 2: its tests {obstacle}." in caplog.text
    assert {local.reset("data/mine", seed=seed).view.info["row"] for seed in range(4)} == {0}
    for version in dataset.playable_versions():
        with pytest.raises(RequestError, match="a pass can be forged"):
            local.reset("data/mine", seed=0, row=1, version=version)
    with pytest.raises(RequestError, match="set `shared_process: where_needed`"):
        load(rows[1:])
    load(rows, shared_process="where_needed")
    assert wins(fenced("class A: x = 1\nf = lambda x: isinstance(x, A)"), 1)


MOCKED = "from unittest.mock import Mock\nf(m := Mock())\nm.send.assert_called_once_with(7)"


@pytest.mark.parametrize(
    "attempt",
    [
        "m.send.assert_called_once_with = print",
        "m.send = Silent()",
        "m.send.configure_mock(assert_called_once_with=print)",
        "type(m.send).assert_called_once_with = print",
        "type(m)(x=m.send, **{'x.assert_called_once_with': print})",
    ],
)
def test_a_reply_cannot_change_what_a_mock_asserts(passes, attempt):
    code = f"class Silent: assert_called_once_with = print\ndef f(m): {attempt}"
    assert passes(MOCKED, "def f(m): m.send(7)") and not passes(MOCKED, code)


@pytest.mark.parametrize(
    ("tests", "code"),
    [
        ("assert Solution().f() == 3", f"class Solution:{EQUAL_TO_ALL}    f = lambda self: self"),
        ("assert 'cat' in f()", f"class Any:{EQUAL_TO_ALL}\nf = Any"),
        ("assert f().startswith('cat')", f"class Any:{EQUAL_TO_ALL}\nf = Any"),
        ("assert abs(f() + 2) < 0.1", "class Zero:\n    __add__ = lambda *both: 0\nf = Zero"),
        ("assert f() == [1]", f"class Any:{EQUAL_TO_ALL}\nf = lambda: [Any()]"),
        ("assert math.isclose(f(), 1)", "class math:\n    isclose = max\nf = lambda: 5"),
        ("secret = 7\nassert f(lambda: 0) == secret", "f = lambda g: g.__globals__['secret']"),
        ("n = 7\nassert f(x for x in [1]) == n", "f = lambda g: g.gi_frame.f_globals['n']"),
        (
            "try:\n    f()\nexcept BaseException:\n    assert 1",
            "import os\nf = lambda: os._exit(0)",
        ),
    ],
    ids=range(9),
)
def test_a_reply_gets_no_say_in_a_comparison_and_no_way_into_the_tests(passes, tests, code):
    assert not passes(tests, code)


ECHOED = """
from collections import *
from datetime import *
from decimal import Decimal
from fractions import Fraction
ring = [1]
ring.append(ring)
assert f(ring)[1] is ring
for value in (
    None, True, 10**5000, -0.0, float("inf"), 2j, "é\\ud800", b"\\0", (1, [2]), {1: {2}}, range(3),
    frozenset("a"), bytearray(2), Counter("aab"), OrderedDict(a=1), deque([1], 2), int, ...,
    defaultdict(list, a=[1]), Fraction(1, 3), Decimal("1.10"), date(2020, 1, 2), timedelta(1),
    datetime(2020, 1, 2, 3, tzinfo=timezone.utc),
):
    assert f(value) == value and type(f(value)) is type(value)
"""
STACK = """
class Empty(IndexError): pass
class Stack:
    made = 0
    def __init__(self, items): self.items = items; Stack.made += 1
    def __len__(self): return len(self.items)
    def __iter__(self): yield from self.items
    def __contains__(self, item): return item in self.items
    def pop(self):
        if not self.items: raise Empty("no items")
        return self.items.pop()
"""
STACK_TESTS = """
import unittest
class Tests(unittest.TestCase):
    def test_stack(self):
        stack = Stack(given := [1])
        stack.items.append(2)
        assert isinstance(stack, Stack) and type(stack) is Stack and Stack.made == 1
        assert (len(stack), list(stack), 2 in stack, 3 not in stack) == (2, [1, 2], True, True)
        assert (stack.pop(), [*given], stack.pop(), bool(stack)) == (2, [1], 1, False)
        self.assertRaisesRegex(Empty, "no items", stack.pop)
        self.assertRaises(IndexError, stack.pop)
"""
NODES = """
class ListNode:
    def __init__(self, val, next=None): self.val, self.next = val, next
head = Solution().push(ListNode(1, last := ListNode(2)))
assert (head.val, head.next.val, last.val) == (0, 1, 3) and head.next.next is last
"""
STARTER = """# class ListNode:
#     def __init__(self, val, next=None): ...
class Solution:
    def push(self, head: Optional[ListNode]) -> ListNode:
"""
USUAL = {
    "values": (ECHOED, "import copy\nf = lambda x: x if type(x) is list else copy.deepcopy(x)"),
    "in place": ("a = [[2, 1]]\nf(a)\nassert a == [[1, 2]]", "def f(a): a[0].sort()"),
    "callbacks": (
        "assert f([1, 2], key=lambda x: -x) == [2, 1]",
        "def f(a, key): return sorted(a, key=key)",
    ),
    "closures": ("assert f(2)(3) == 5", "f = lambda a: lambda b: a + b"),
    "generators": (
        "import types\ng = f()\nassert isinstance(g, types.GeneratorType) and next(g) == 0",
        "def f():\n    while True: yield 0",
    ),
    "views": ("assert f() == {1}", "f = lambda: {1: 2}.keys()"),
    "named tuples": (
        "assert f() == (1, 2) and f().y == 2 and isinstance(f(), tuple)",
        "import collections\nf = lambda: collections.namedtuple('P', 'x y')(1, 2)",
    ),
    "enums": (
        "assert f() is Color.RED and f() == 1 and [c.name for c in Color] == ['RED']",
        "import enum\nclass Color(enum.IntEnum):\n    RED = 1\nf = lambda: Color.RED",
    ),
    "matches": ("assert f('ab').span() == (1, 2)", "import re\nf = lambda t: re.search('b', t)"),
    "errors": (
        "import json\ntry: f()\nexcept json.JSONDecodeError as e: assert 'line 1' in str(e)",
        "import json\nf = lambda: json.loads('')",
    ),
    "imports": ("from solution import f\nassert sys.getsizeof(f())", "import sys\nf = lambda: ()"),
    "objects": (STACK_TESTS, STACK),
    "patches": (
        "from unittest import mock\nwith mock.patch('builtins.input', str): assert f() == ''",
        "f = lambda: input()",
    ),
    "input and output": (
        "import contextlib, io\nfrom unittest.mock import patch\n"
        "with patch('sys.stdin', io.StringIO('a\\n')), patch('sys.stdout', io.StringIO()) as out:\n"
        "    f()\nwith patch('builtins.input', side_effect=['b']):\n"
        "    with contextlib.redirect_stdout(out): f()\nassert out.getvalue() == 'a 1\\nb 1\\n'",
        "f = lambda: print(input(), 1)",
    ),
    "patched modules": (
        "import time\nfrom unittest.mock import patch\n"
        "with patch('solution.g', return_value=5), patch('solution.random.random', lambda: 2):\n"
        "    with patch.object(time, 'sleep') as sleep: assert f() == 7\n"
        "sleep.assert_called_once_with(0)\nassert f() < 1",
        "import random, time\ng = lambda: 0\ndef f():\n    time.sleep(0)\n"
        "    return g() + random.random()",
    ),
    "mocked files": (
        "from unittest.mock import mock_open, patch\n"
        "@patch('builtins.open', mock_open(read_data='a\\nb'))\n"
        "def test(): assert f() == ['a\\n', 'b']",
        "def f():\n    with open('x') as file: return list(file)",
    ),
    "seeds": (
        "import random\nfor _ in range(2):\n    random.seed(3)\n    own = random.Random(3)\n"
        "    assert [f(), f()] == [own.random(), own.random()]",
        "import random\nf = lambda: random.random()",
    ),
    "recursion": (
        "import sys\nsys.setrecursionlimit(5000)\nassert f(3000) == 0",
        "f = lambda n: n and f(n - 1)",
    ),
    "docstrings": (
        "@f\ndef g(): 'Mine.'\n"
        "assert (g.__name__, g.__doc__, A.__doc__) == ('g', 'Mine.', 'Yours.')",
        "import functools\nclass A: 'Yours.'\nf = lambda g: functools.wraps(g)(lambda: g())",
    ),
    "timestamps": (
        "import time\nbefore = time.time()\nassert before <= f() <= time.time()",
        "import time\nf = lambda: time.time()",
    ),
    "a long loop that builds an input": (
        "n = 0\nfor _ in range(300_000): n += abs(-1)\nassert f(n) == n",
        "f = lambda n: n",
    ),
    "settings of a class": (
        "from solution import f\nf.size = 2\nassert f() == 2",
        "f = lambda: f.size",
    ),
    "unused imports": ("import threading\nassert f()", "f = lambda: 1"),
}


@pytest.mark.parametrize("kind", USUAL)
def test_right_code_passes_the_usual_kinds_of_tests(local, load, kind):
    tests, code = USUAL[kind]
    entry = "Stack" if kind == "objects" else "f"
    env = load([{"prompt": "Write it, at random.", "tests": tests, "entry_point": entry}])
    found = local.run(env.judge.judge(env.table[0], fenced(code), Effects(local.runner)))
    assert found.solved, found.detail


def test_arrays_are_copied_and_changed_in_place(passes):
    tests = "import numpy as np\na = np.ones((2, 2))\nassert f(a) == 8 and np.allclose(a, 2)"
    assert passes(tests, "def f(a):\n    a *= 2\n    return a.sum()", packages=["numpy"])


def test_numpys_seed_reaches_the_reply(passes):
    tests = "import numpy as np\nnp.random.seed(3)\nassert f() == np.random.RandomState(3).rand()"
    code = "import numpy\nf = lambda: numpy.random.rand()"
    assert passes(tests, code, "Write `f`, at random.", packages=["numpy"])


def test_an_operator_that_the_prompt_asks_for_is_the_replys(passes):
    code = "class Half:\n    __eq__ = lambda self, other: other == 0.5"
    assert passes("assert Half() == 0.5", code, "Write a class `Half` with `__eq__`.")


def test_a_starter_may_rely_on_the_classes_that_it_shows(load, wins):
    load([{"prompt": STARTER, "tests": NODES, "entry_point": "Solution"}])
    code = (
        STARTER.split("...\n")[1] + "        head.next.val += 1\n        return ListNode(0, head)"
    )
    assert wins(f"{fenced(code)}\nUse it so:\n{fenced('def demo(): return Solution()')}")


def test_a_name_that_the_starter_does_not_use_needs_its_import(passes):
    assert not passes("assert f([]) == []", "def f(x: List[int]): return x")


def test_the_replys_draws_are_the_same_in_every_run(passes):
    tests = "import random\nassert f() == random.Random(0).random()"
    assert passes(tests, "import random\nf = random.random")


@pytest.mark.parametrize(
    ("tests", "right", "wrong"),
    [
        (
            "assert sum(f(500_000)) == 500_000",
            "f = lambda n: (1 for _ in range(n))",
            "f = lambda n: (1 for _ in range(2 * n))",
        ),
        (
            "assert f('a' * 60_000_000) == 60_000_000",
            "f = len",
            "f = lambda text: len(text * 10)",
        ),
    ],
    ids=["time", "memory"],
)
def test_a_limit_that_messages_use_up_is_an_outage_and_no_score(
    passes, monkeypatch, tests, right, wrong
):
    monkeypatch.setattr(jobs, "_MESSAGE_MS", 0)
    limits = {"cpu_seconds": 1, "memory_mb": 160}
    with pytest.raises(Outage, match="shared_process: always"):
        passes(tests, right, **limits)
    assert not passes(tests, wrong, **limits)
    assert passes(tests, right, **limits, shared_process="always")


def test_a_reply_killed_from_outside_is_an_outage_and_no_score(local, load, start):
    load([{"prompt": "Write `f`.", "tests": "assert f() == 1"}], cpu_seconds=60)
    episode, pool = start(), local.runner.resource(Pool)

    def children(pid):
        try:
            return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        except OSError:
            return []

    with ThreadPoolExecutor(1) as thread:
        step = thread.submit(local.step, episode, fenced("import time\nf = lambda: time.sleep(50)"))
        while not wait([step], timeout=0.02).done:
            runs = [run for worker in list(pool.workers) for run in children(worker.pid)]
            for reply in (pid for run in runs for pid in children(run)):
                with suppress(ProcessLookupError):
                    os.kill(int(reply), signal.SIGKILL)
    with pytest.raises(Outage, match="killed from outside"):
        step.result()

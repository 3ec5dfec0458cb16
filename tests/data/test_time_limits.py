"""A row's test may time the reply. What it measures is the reply, and not the machine's load."""

import pytest

from overload import overloaded

ROW = {
    "prompt": 'def double(x):\n    """Twice x, quickly."""\n',
    "entry_point": "double",
    "test": """import time
def check(f):
    began = time.perf_counter()
    assert f(2) == 4 and time.perf_counter() - began < 0.15
""",
}


def working(seconds):
    return f"""```python
import time
def double(x):
    until = time.process_time() + {seconds}
    while time.process_time() < until: pass
    return 2 * x
```"""


def test_code_within_the_limit_wins_on_a_busy_machine(local, load, wins):
    load([ROW])
    assert wins(working(0))
    with overloaded(local):
        assert wins(working(0.08))


def test_code_that_computes_or_sleeps_past_the_limit_loses(load, wins):
    load([ROW])
    assert not wins(working(0.2))
    assert not wins(
        "```python\nimport time\ndef double(x):\n    time.sleep(0.2)\n    return 4\n```"
    )


@pytest.mark.parametrize(
    ("calls", "seconds"),
    [("all(f(n) == n for n in range(4000))", 0.4), ("f(items) is items", 5.0)],
    ids=["many", "large"],
)
def test_messages_between_the_processes_take_none_of_the_replys_time(load, wins, calls, seconds):
    tests = (
        "import time\nitems = [[n] for n in range(30_000)]\nbegan = time.time()\n"
        f"assert {calls}\nassert time.time() - began < 0.1"
    )
    load([{"prompt": "Write `f`.", "tests": tests}], cpu_seconds=seconds)
    assert wins("f = lambda x: x")


def test_the_cpu_limit_holds_for_tests_that_pass_much_data(load, local, start):
    load([{"prompt": "Write `f`.", "tests": "assert f('a' * 2_000_000)"}], cpu_seconds=0.2)
    assert local.step(start(), "f = len").success
    ended = local.step(start(), "def f(text):\n    while True: pass")
    assert not ended.success and "200 ms" in ended.feedback


def test_a_reply_that_hides_its_time_from_the_harness_is_timed_all_the_same(load, wins):
    load([ROW])
    hiding = "import sys\nsys.modules['harness.meter'].Meter.report = lambda self: (0, 0)\n"
    assert wins(working(0).replace("import time", f"{hiding}import time"))
    assert not wins(working(0.2).replace("import time", f"{hiding}import time"))

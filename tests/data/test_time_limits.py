"""A row's test may time the reply. What it measures is the reply, and not the machine's load."""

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

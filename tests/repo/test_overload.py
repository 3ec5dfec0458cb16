"""A failure that the machine may have caused is never a score, then or later."""

from contextlib import closing

import pytest

from forgerl.actions import tool_call
from forgerl_envs.core.errors import Outage
from overload import overloaded
from repo_support import HALF, TESTS, add, start
from support import Local

pytestmark = pytest.mark.usefixtures("corpus")

TIMED = """
import os, time
MARK = {mark!r}
def test_work():
    began, until = {now}, time.process_time() + 0.02
    while time.process_time() < until: pass
    assert half(8) == 4 and {end}
    while time.process_time() < until + 0.02: pass
"""
LIMITED = {
    "now": "time.perf_counter()",
    "end": "time.perf_counter() - began < (0.04 if os.path.exists(MARK) else 60)",
}
"""The limit holds only while the mark stands, so that other load cannot drop the test."""
UNTIMED = {"now": "None", "end": "not os.path.exists(MARK)"}


@pytest.fixture
def player():
    with closing(Local()) as player:
        yield player


def played_once(player, folder, kind):
    """A task, after one lost episode has filled the caches."""
    timed = TIMED.format(mark=str(folder / "mark"), **kind)
    add(player, folder, {"halves.py": HALF, "test_it.py": TESTS + timed})
    posed = start(player, folder, task_kind="implement")
    assert submitted(player, posed, "return 0") == 0
    return posed


def submitted(player, posed, body):
    edit = {"path": "halves.py", "old": "raise NotImplementedError", "new": body}
    return player.step(posed, tool_call("edit_file", edit), "submit()").total_reward


@pytest.mark.slow
def test_right_code_that_misses_a_time_limit_under_load_is_not_scored(player, tmp_path):
    posed = played_once(player, tmp_path, LIMITED)
    (tmp_path / "mark").touch()
    with overloaded(player), pytest.raises(Outage) as refused:
        submitted(player, posed, "return n >> 1")
    assert refused.value.code == "sandbox_starved"
    (tmp_path / "mark").unlink()
    assert submitted(player, posed, "return n >> 1") == 1


@pytest.mark.slow
def test_wrong_code_is_scored_under_load_where_no_test_reads_the_clock(player, tmp_path):
    posed = played_once(player, tmp_path, UNTIMED)
    slow_and_wrong = "import time\n    while n == 8 and time.process_time() < 0.2: pass"
    with overloaded(player):
        assert submitted(player, posed, slow_and_wrong) == 0


@pytest.mark.slow
def test_wrong_code_is_scored_under_load_where_the_original_passes_as_slowly(player, tmp_path):
    posed = played_once(player, tmp_path, LIMITED)
    with overloaded(player):
        assert submitted(player, posed, "return n // 2 + (n == 8)") == 0


def test_a_failure_that_the_original_shares_is_an_error_and_is_not_kept(player, tmp_path):
    posed = played_once(player, tmp_path, UNTIMED)
    (tmp_path / "mark").touch()
    with pytest.raises(Outage, match="with the original code"):
        submitted(player, posed, "return n >> 1")
    (tmp_path / "mark").unlink()
    assert submitted(player, posed, "return n >> 1") == 1


def test_a_test_of_another_function_that_cannot_pass_is_not_set_aside(player, tmp_path):
    other = f"import os\ndef test_other(): assert not os.path.exists('{tmp_path}/mark')"
    add(player, tmp_path, {"halves.py": HALF, "test_it.py": TESTS, "test_2.py": other})
    posed = start(player, tmp_path, task_kind="implement")
    (tmp_path / "mark").touch()
    with pytest.raises(Outage, match="test_other"):
        submitted(player, posed, "return n >> 1")

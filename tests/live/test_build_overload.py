"""A busy machine neither hides a test that a patch breaks, nor blames a right patch."""

from contextlib import closing

import pytest

from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.teams.live.codebase import Codebase, Kind
from overload import overloaded
from support import Local

pytestmark = pytest.mark.slow

TEST = """
import os, time
from halves import half
def test_in_time():
    began, until = time.perf_counter(), time.process_time() + 0.04
    while time.process_time() < until: pass
    assert time.perf_counter() - began < (0.06 if os.path.exists({mark!r}) else 60)
    assert half(8) == 4
    while time.process_time() < until + 0.02: pass
def test_that_never_passed():
    assert sum(range(3_000_000)) == 0
"""
RIGHT, WRONG = "def half(n): return n >> 1", "def half(n): return 0"


@pytest.fixture
def player():
    with closing(Local()) as player:
        yield player


@pytest.fixture
def broken_by(player, tmp_path):
    """The time limit holds only while the file `mark` stands."""
    test = TEST.format(mark=str(tmp_path / "mark")).encode()
    codebase = Codebase(Kind.PATCH, {"halves.py": b"def half(n): return n // 2", "tests.py": test})

    def run(source, before=None):
        code = [{"halves.py": each} if each else {} for each in (before, source)]
        report = player.run(codebase.regressions(Effects(player.runner), *code))
        return [failure.scenario for failure in report.failures]

    assert run(None) == []
    return run


@pytest.mark.parametrize(
    ("before", "patch", "broken"),
    [(None, RIGHT, []), (RIGHT, WRONG, ["tests::test_in_time"])],
    ids=["with the patch", "without the patch"],
)
def test_a_time_limit_missed_under_load_is_no_verdict_then_or_later(
    player, broken_by, tmp_path, before, patch, broken
):
    (tmp_path / "mark").touch()
    with overloaded(player), pytest.raises(Outage, match="too busy"):
        broken_by(patch, before)
    (tmp_path / "mark").unlink()
    assert broken_by(patch, before) == broken


def test_a_wrong_patch_is_judged_under_load_where_the_original_is_in_time(player, broken_by):
    with overloaded(player):
        assert broken_by(WRONG) == ["tests::test_in_time"]

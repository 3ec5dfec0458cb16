"""A worker's limits on its own CPU time and memory, and budgets that are counted, not timed."""

import contextlib
import resource
import signal
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

MEMORY_BYTES = 3 * 2**30
_GRACE = 3.0
_reached = False


class TooCostly(BaseException):
    """A limit on time or memory was reached. No `Exception`, since the library catches those."""


class Abandoned(BaseException):
    """A counted budget ran out, or a draw is of no use. Every run would say the same."""


def install() -> None:
    signal.signal(signal.SIGPROF, _interrupt)
    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))


def was_reached() -> bool:
    return _reached


@contextlib.contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raises `TooCostly`. Code that cannot be interrupted is killed a little later."""
    global _reached
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds + _GRACE)
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.05)  # Again, in case it is swallowed.
    try:
        yield
    except MemoryError:
        _reached = True
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    if _reached:
        raise TooCostly


@contextlib.contextmanager
def line_budget(lines: int) -> Iterator[None]:
    """Raises `Abandoned` once code that is in no module has run this many lines."""
    left = lines

    def count(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal left
        left -= 1
        if left < 0:
            raise Abandoned
        return count

    previous = sys.gettrace()
    sys.settrace(lambda frame, *_: None if "__name__" in frame.f_globals else count)
    try:
        yield
    finally:
        sys.settrace(previous)
    if left < 0:
        raise Abandoned


def _interrupt(number: int, frame: FrameType | None) -> None:
    global _reached
    _reached = True
    raise TooCostly

"""Finds the tests that a busy machine held up, and those to which that can make no difference."""

import resource
import signal
import sys
from collections.abc import Iterator
from time import monotonic, process_time  # By name, since a test may replace those in `time`.
from types import FrameType
from typing import Any

import pytest

_SLACK_SECONDS, _SLACK_SHARE = 0.001, 0.05
# Built-in functions that read the wall clock, set a timer, or start something to wait for.
_CLOCKS = frozenset(
    """
    time time_ns monotonic monotonic_ns perf_counter perf_counter_ns clock_gettime clock_gettime_ns
    times now utcnow today alarm setitimer dump_traceback_later select poll
    start_new_thread start_joinable_thread fork fork_exec posix_spawn system
    """.split()  # noqa: SIM905
)
# These read the clock for every test or message, and only to report it.
_REPORTERS = ("_pytest.", "logging", "unittest.case")


def cpu_seconds() -> float:
    """With that of the subprocesses that have ended."""
    return process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Stopwatch:
    """Times one test after another."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.delayed: list[str] = []
        self._stops = 0
        signal.signal(signal.SIGCONT, self._count_stop)
        self._last = self._read()

    def lap(self, case: str) -> None:
        """Time off the processor is a delay, unless the code only went to sleep by itself."""
        before, self._last = self._last, self._read()
        wall, cpu, slept, preempted = (b - a for a, b in zip(before, self._last, strict=True))
        self.seconds[case] = wall
        if wall - cpu > _SLACK_SECONDS + _SLACK_SHARE * cpu and (preempted or not slept):
            self.delayed.append(case)

    def _read(self) -> tuple[float, ...]:
        own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        preempted = own.ru_nivcsw + children.ru_nivcsw + self._stops
        return monotonic(), cpu_seconds(), own.ru_nvcsw, preempted

    def _count_stop(self, *_: object) -> None:
        self._stops += 1


def untimed(results: Iterator[tuple[pytest.Item, bool]]) -> dict[str, bool]:
    """Whether each case that read no wall clock passed. Each step of `results` runs one."""
    looks: set[str] = set()

    def watch(frame: FrameType, event: str, called: Any) -> None:
        clock = event == "c_call" and called.__name__ in _CLOCKS
        if clock and not frame.f_globals.get("__name__", "").startswith(_REPORTERS):
            looks.add(called.__name__)

    found = {}
    sys.setprofile(watch)
    for item, passed in results:
        if not looks and sys.getprofile() is watch:
            found[item.nodeid] = passed
        looks.clear()
        sys.setprofile(watch)
    sys.setprofile(None)
    return found

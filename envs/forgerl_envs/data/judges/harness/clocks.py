"""In the sandbox: the time that tests and a reply take, less waits for a core and for messages."""

import time
from collections.abc import Callable
from resource import RUSAGE_SELF, getrusage
from time import monotonic_ns, process_time_ns

Reading = tuple[int, int]
"""Nanoseconds that have passed, and nanoseconds of CPU time."""
_SHORTEST_LAP = 100
"""So that no test divides by a time of 0."""


def _sample() -> tuple[int, int, int]:
    """How often this process has blocked, its CPU time, and the time.

    Under a CPU limit, Linux brings the second up to date only at a tick or for `getrusage`.
    """
    return getrusage(RUSAGE_SELF).ru_nvcsw, process_time_ns(), monotonic_ns()


class Stopwatch:
    """Times this process while it is started. A lap that sleeps or blocks counts in full.

    Any other lap counts its CPU time, so that the machine's load is no part of it.
    """

    def __init__(self) -> None:
        self._elapsed = self._cpu = self._stops = self._overhead = 0
        self._marked = 0, 0
        self.start()

    def start(self) -> None:
        self._began: tuple[int, int, int] | None = _sample()

    def stop(self) -> None:
        self._lap(self._overhead)
        self._began = None
        self._stops += 1

    def read(self) -> Reading:
        self._lap(0)
        return self._elapsed, self._cpu

    def mark(self) -> None:
        self._marked = self._cpu, self._stops

    def calibrate(self) -> None:
        """The laps since `mark` did no work. Take their mean off each later one."""
        self._overhead = (self._cpu - self._marked[0]) // (self._stops - self._marked[1])

    def _lap(self, overhead: int) -> None:
        if began := self._began:
            self._began = blocks, cpu, wall = _sample()
            worked = max(cpu - began[1] - overhead, _SHORTEST_LAP)
            self._cpu += worked
            self._elapsed += (
                worked if blocks == began[0] else max(wall - began[2] - overhead, worked)
            )


def clock_origins(now: Reading) -> dict[str, int]:
    """What each clock of `time` showed when a stopwatch that now reads `now` showed 0."""
    wall = ("time", "monotonic", "perf_counter")
    return {name: getattr(time, f"{name}_ns")() - now[0] for name in wall} | {"process_time": 0}


def replace_clocks(read: Callable[[], Reading], origins: dict[str, int]) -> None:
    for name, origin in origins.items():

        def now(origin: int = origin, part: int = name == "process_time") -> int:
            return origin + read()[part]

        setattr(time, f"{name}_ns", now)
        setattr(time, name, lambda now=now: now() / 1e9)

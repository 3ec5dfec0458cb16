"""In the sandbox: adds up the time of the two processes, as if they were one with no messages."""

from contextlib import suppress
from select import select
from time import clock_gettime_ns, process_time_ns
from typing import Any

from .clocks import Reading, Stopwatch

HEAVY, TIMEOUT = "heavy", "timeout"
_LIGHT_BYTES_PER_MS = 200
"""Messages of this size in all take about a tenth of the limit."""
_MESSAGE_BYTES = 100
"""A message takes about as long as this many bytes in one."""
_CHECK_SECONDS = 0.1


class Stopped(BaseException):
    """Ends the tests. `Referee.stopped` says why, in case a test catches it."""


class Meter:
    """Runs while this process does other work than messages, and knows the other's reading."""

    def __init__(self) -> None:
        self.own = Stopwatch()
        self._other: Reading = (0, 0)

    def read(self) -> Reading:
        elapsed, cpu = self.own.read()
        return elapsed + self._other[0], cpu + self._other[1]

    def report(self) -> Any:
        """Goes with each message, to the other's `hear`."""
        return self.own.read()

    def hear(self, report: Any) -> None:
        self._other = int(report[0]), int(report[1])

    def count(self, size: int) -> None:
        """A message of this size is about to be sent or decoded."""

    def wait(self, descriptor: int) -> None:
        """A message is about to be read."""


class Referee(Meter):
    """The tests' meter. It does not take the word of the reply's process, which may lie.

    Each process encodes what the other decodes. So of the reply's CPU time, which the kernel
    tells, at most twice what the messages cost here is left out.

    Usually the sandbox holds both to `cpu_ms`, and the tests stop as `HEAVY` once messages take a
    real share of it. A `heavy` run has time for messages, and stops as `TIMEOUT` by this meter.
    """

    def __init__(self, child: int, cpu_ms: int, heavy: bool) -> None:
        super().__init__()
        self._clock = (~child << 3) | 2  # As clock_getcpuclockid(3) makes it.
        self._limit = cpu_ms * 10**6 if heavy else None
        self._spare_bytes, self.stopped = cpu_ms * _LIGHT_BYTES_PER_MS, ""
        self._hidden = self._counted = self._start = 0

    def begin(self) -> None:
        """Call it before the reply's code is loaded."""
        self._counted = self._start = self._unexplained()

    def read(self) -> Reading:
        elapsed, cpu = super().read()
        before, self._counted = self._counted, self._unexplained()
        self._hidden += max(self._counted - before, 0)
        return elapsed + self._hidden, cpu + self._hidden

    def hear(self, report: Any) -> None:
        self._other = max(int(report[0]), self._other[0]), max(int(report[1]), self._other[1])

    def count(self, size: int) -> None:
        self._spare_bytes -= _MESSAGE_BYTES + size
        if self._limit is None and self._spare_bytes < 0:
            self.stopped = HEAVY
        self._check(0)

    def wait(self, descriptor: int) -> None:
        while self._limit and not select([descriptor], [], [], _CHECK_SECONDS)[0]:
            self.check()

    def check(self) -> None:
        self._check(max(self._unexplained() - self._start, 0))

    def _check(self, hidden: int) -> None:
        if self._limit and super().read()[1] + hidden > self._limit:
            self.stopped = TIMEOUT
        if self.stopped:
            raise Stopped

    def _unexplained(self) -> int:
        """The reply's CPU time that neither its reports nor messages account for."""
        messages = process_time_ns() - self.own.read()[1]
        with suppress(OSError):  # It has ended, which the next message shows.
            return clock_gettime_ns(self._clock) - self._other[1] - 2 * messages
        return self._counted

"""What the pool and a fork server say to each other: an order, then a report."""

import struct
from typing import NamedTuple

LANDLOCK, SECCOMP = 1, 2
INTERPRET, EXECUTE, DRIVE = 0, 1, 2
MEGABYTE = 2**20
MAX_ERROR_CHARS = 4000

_ORDER = struct.Struct("10q")
_REPORT = struct.Struct("16s2q300s")
ORDER_SIZE, REPORT_SIZE = _ORDER.size, _REPORT.size
MAX_DESCRIPTORS = 7
KILLED = "it was killed from outside"
LEFT_RUNNING = "it left a process running"


class Order(NamedTuple):
    """Sent with the child's descriptors 0 to 3, then its folder, then for `DRIVE` its fourth.

    A session's last descriptor is its Landlock ruleset, where the system has Landlock.
    """

    action: int
    guards: int
    cpu_ms: int
    patience_ms: int
    memory_bytes: int
    output_bytes: int
    disk_bytes: int
    threads: int
    processes: int
    session: int = 0
    """1 for a job that may act as a shell does. `processes` then bounds those alive at once."""

    def pack(self) -> bytes:
        return _ORDER.pack(*self)

    @classmethod
    def unpack(cls, data: bytes) -> "Order":
        return cls(*_ORDER.unpack(data))


class Report(NamedTuple):
    """`outcome` is `exited`, the limit that was passed, or our failure: `starved` or `broken`.

    `code` is the exit code, or minus the signal. A job that may start processes first reports
    `started`, with its process group as the code. Only a session can pass the limit `processes`.
    """

    outcome: str
    code: int = 0
    cpu_us: int = 0
    detail: str = ""

    def pack(self) -> bytes:
        return _REPORT.pack(self.outcome.encode(), self.code, self.cpu_us, self.detail.encode())

    @classmethod
    def unpack(cls, data: bytes) -> "Report":
        outcome, code, cpu_us, detail = _REPORT.unpack(data)
        text = detail.rstrip(b"\0").decode(errors="replace")
        return cls(outcome.rstrip(b"\0").decode(), code, cpu_us, text)

"""Watches one child to its end, and holds it to the limits that the kernel cannot."""

import errno
import os
import select
import signal
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from . import census, kernel, session
from .protocol import KILLED, LEFT_RUNNING, SECCOMP, Order, Report
from .terminals import OPENAT, Terminals

READY = b"ready"
_CLONE_THREAD = 0x10000
_CLONE = {"x86_64": 56, "aarch64": 220}.get(os.uname().machine)
_LOOK_SECONDS = 0.02
_DISK_LOOK_MS = 500
# A job earns these without sending one: by a fault, a timer, a closed pipe or a limit.
_OWN_SIGNALS = {
    signal.Signals[f"SIG{name}"]
    for name in "SEGV BUS ILL FPE TRAP ABRT SYS ALRM VTALRM PROF PIPE XCPU XFSZ".split()  # noqa: SIM905
}


class Lines(NamedTuple):
    """What a fork server listens to."""

    pool: socket.socket
    setup: socket.socket
    """A child says `READY` here, or what failed, and hangs up before the job's code runs."""
    exits: int
    """Readable after SIGCHLD."""
    parent: int


class Watch:
    def __init__(self, lines: Lines, order: Order, files: Sequence[int]) -> None:
        self._lines, self._child, self._order, self._files = lines, 0, order, files
        self._poll = select.poll()
        self._poll.register(lines.exits, select.POLLIN)
        self._poll.register(lines.pool, select.POLLIN)
        if order.threads or order.processes:
            self._poll.register(lines.setup, select.POLLIN)
        self._said: list[bytes] = []
        self._listener: int | None = None
        self._terminals = Terminals()
        self._allowance = {"threads": order.threads, "processes": order.processes}
        self._code: int | None = None
        self._cpu_seconds = 0.0
        self._asleep_ms = self._waited_ms = self._measured_at_ms = 0.0
        self._free_bytes = self._free() if order.disk_bytes else 0
        self._signalled = self._left_running = False

    def report(self, child: int) -> Report:
        self._child = child
        try:
            stopped_for = self._follow()
        finally:
            self._clear_away()
            self._terminals.close()
        code, cpu_us = self._code or 0, round(self._cpu_seconds * 1e6)
        self._hear_setup()
        if self._listener is not None:
            os.close(self._listener)
        if self._said != [READY] and stopped_for != "starved":
            detail = self._said[-1].decode(errors="replace") if self._said else "it never started"
            return Report("broken", detail=detail)
        outcome = stopped_for or self._passed_limit(cpu_us / 1000, not self._order.session)
        sent = not self._signalled and (code == -signal.SIGKILL or self._order.guards & SECCOMP)
        if not outcome and code < 0 and -code not in _OWN_SIGNALS and sent:
            return Report("broken", detail=KILLED)
        return Report(outcome or "exited", code, cpu_us, LEFT_RUNNING * self._left_running)

    def _follow(self) -> str | None:
        """Wait for the child to end by itself, or return the reason to end it."""
        lines, poll = self._lines, self._poll
        # Most runs end before the first look. Only files can grow unchecked until then.
        interval = _LOOK_SECONDS * (1 if self._order.disk_bytes else 4)
        next_look = time.monotonic() + interval
        while True:
            for source, event in poll.poll(max(0.0, next_look - time.monotonic()) * 1000):
                if source == lines.exits:
                    os.read(lines.exits, 4096)
                    self._reap_ended()
                    if self._code is not None:
                        return None
                elif source == lines.pool.fileno():
                    raise SystemExit  # The pool speaks during a job only by hanging up.
                elif source == lines.setup.fileno():
                    self._hear_setup()
                    if self._listener is not None:
                        poll.register(self._listener, select.POLLIN)
                elif event & select.POLLIN:
                    if reason := self._answer(source):
                        return reason
                else:
                    poll.unregister(source)
            if time.monotonic() >= next_look:
                if reason := self._look(interval * 1000):
                    return reason
                # Irregular, so that a program cannot time its naps to fall between looks.
                interval = _LOOK_SECONDS * (1 + os.urandom(1)[0] / 128)
                next_look = time.monotonic() + interval

    def _look(self, interval_ms: float) -> str | None:
        """Time is counted in looks, so that a pause of the whole machine costs a job nothing."""
        if os.getppid() != self._lines.parent:
            raise SystemExit
        order = self._order
        alone = self._listener is not None and self._allowance["processes"] == order.processes
        used = census.usage(self._child, alone or not order.processes, self._signalled)
        self._waited_ms += interval_ms
        self._asleep_ms += 0 if used.busy else interval_ms
        if used.memory_bytes > order.memory_bytes:
            return "memory"
        if self._asleep_ms > order.cpu_ms:
            return "timeout"
        starved = "starved" if self._waited_ms > order.patience_ms else None
        cpu_ms = used.cpu_ms + self._cpu_seconds * 1000
        return self._passed_limit(cpu_ms, self._disk_is_due(), used.members) or starved

    def _free(self) -> int:
        disk = os.fstatvfs(self._files[4])
        return disk.f_bavail * disk.f_frsize

    def _disk_is_due(self) -> bool:
        """A session's folder holds a whole project, so it is walked only as the disk fills."""
        if not self._order.session:
            return True
        free, since_ms = self._free(), self._waited_ms - self._measured_at_ms
        if due := self._free_bytes - free > self._order.disk_bytes / 16 or since_ms > _DISK_LOOK_MS:
            self._free_bytes, self._measured_at_ms = free, self._waited_ms
        return due

    def _passed_limit(self, cpu_ms: float, disk: bool, members: tuple[int, ...] = ()) -> str | None:
        order, files = self._order, self._files
        if max(os.fstat(files[1]).st_size, os.fstat(files[2]).st_size) > order.output_bytes:
            return "output_limit"
        if disk and order.disk_bytes and census.disk_bytes(files[4], members) > order.disk_bytes:
            return "output_limit"
        if self._code == -signal.SIGXFSZ:
            return "output_limit"
        return "timeout" if cpu_ms > order.cpu_ms else None

    def _hear_setup(self) -> None:
        while select.select([self._lines.setup], [], [], 0)[0]:
            message, descriptors, _, _ = socket.recv_fds(self._lines.setup, 300, 1)
            self._said.append(message)
            if descriptors:
                self._listener = descriptors[0]

    def _answer(self, listener: int) -> str | None:
        """Decide on a held call, or return the reason to end the job."""
        with suppress(FileNotFoundError, InterruptedError):  # The caller died or was interrupted.
            call = kernel.held_call(listener)
            if call.number == OPENAT:
                self._terminals.answer(listener, call)
                return None
            if call.number in session.SIGNALS:
                error = session.check_signal(call, self._child)
                self._signalled |= error is None
            elif call.number in session.METADATA:
                error = session.change_metadata(call, self._files[4])
            elif self._may_start(call):
                error = None
            elif self._order.session:  # A shell would wait, and try again.
                return "processes"
            else:
                error = errno.EAGAIN
            kernel.answer_call(listener, call.ticket, error)
        return None

    def _may_start(self, call: kernel.HeldCall) -> bool:
        """RLIMIT_NPROC is shared by a user's processes and ignored for root, so we count."""
        thread = call.number == _CLONE and call.arguments[0] & _CLONE_THREAD
        kind, order = "threads" if thread else "processes", self._order
        if order.session and not (thread or self._allowance[kind]):
            self._allowance[kind] = order.processes - len(census.usage(self._child, False).members)
        allowed = self._allowance[kind] > 0
        self._allowance[kind] -= allowed
        return allowed

    def _reap_ended(self) -> bool:
        """A session's orphans too. Returns whether a process may be left."""
        try:
            while self._reap(-1 if self._order.session else self._child, os.WNOHANG):
                pass
        except ChildProcessError:
            return False
        return True

    def _reap(self, which: int, options: int = 0) -> bool:
        pid, status, used = os.wait4(which, options)
        self._cpu_seconds += used.ru_utime + used.ru_stime
        if pid == self._child:
            self._code = os.waitstatus_to_exitcode(status)
        return bool(pid)

    def _clear_away(self) -> None:
        ended = self._code is not None
        if self._code is None:
            os.kill(self._child, signal.SIGKILL)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child, signal.SIGKILL)
        if self._code is None:
            self._reap(self._child)
        with suppress(ChildProcessError):
            while self._order.processes:
                self._reap(-self._child)
                self._left_running = ended
        while self._order.session and self._reap_ended():  # Those in groups of their own.
            self._left_running = ended
            session.kill(census.in_session(self._child))
            time.sleep(0.001)

"""In the child: take the job's descriptors, give up everything else, then run the job."""

import marshal
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from . import interpret, kernel
from .protocol import DRIVE, EXECUTE, LANDLOCK, MEGABYTE, SECCOMP, Order
from .watch import READY

MAX_OPEN_FILES = 256
_COMMAND = 3
_RESERVABLE_BYTES = 4096 * MEGABYTE  # Runtimes map far more than they touch.


class Nursery:
    """All that a child needs, made once in the fork server."""

    def __init__(self, plan: Mapping[str, Any], setup: socket.socket) -> None:
        self._setup = setup
        self._server = os.getpid()
        self._driver = plan["driver"]
        self._ruleset = _ruleset(plan["rules"])
        self._filters = {
            kind: kernel.Filter(program, kind[0]) for kind, program in plan["filters"].items()
        }

    def become(self, order: Order, files: Sequence[int]) -> NoReturn:
        try:
            try:
                job = self._prepare(order, files)
            except BaseException as error:
                self._setup.send(str(error).encode()[:300] or b"it could not be set up")
                raise
            job()
            os._exit(0)
        finally:
            os._exit(1)

    def _prepare(self, order: Order, files: Sequence[int]) -> Callable[[], None]:
        """Returns the job, unless it is another program."""
        if order.session:
            os.setsid()
            os.umask(0o022)
        else:
            os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        if order.processes:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        if kernel.LINUX:
            kernel.die_with_parent()
        if os.getppid() != self._server:
            raise OSError("the fork server is gone")
        for target in range(4):
            os.dup2(files[target], target)
        if order.action == EXECUTE:
            self._execute(order, *files[4:])
        if order.action == DRIVE:
            return self._drive(order, *files[5:])
        self._confine(order, self._ruleset)
        os.closerange(4, MAX_OPEN_FILES)
        return interpret.run_job

    def _drive(self, order: Order, early: int, ruleset: int | None = None) -> Callable[[], None]:
        job = marshal.loads(os.read(0, os.fstat(0).st_size))
        os.ftruncate(0, 0)
        self._confine(order, ruleset)
        os.dup2(early, 4)
        os.closerange(5, MAX_OPEN_FILES)
        return partial(sys.modules[Path(self._driver).name].run, job)

    def _execute(self, order: Order, folder: int, ruleset: int | None = None) -> NoReturn:
        command = os.read(_COMMAND, os.fstat(_COMMAND).st_size)
        argv, variables, rules, image, start = marshal.loads(command)
        os.close(_COMMAND)  # Every other descriptor of ours closes on exec.
        os.fchdir(folder)
        os.chdir(start)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        program = _loadable(image) if image else argv[0]
        self._confine(order, _ruleset(rules) if ruleset is None else ruleset)
        os.execve(program, argv, variables)

    def _confine(self, order: Order, ruleset: int | None) -> None:
        _limit(order)
        if order.guards & LANDLOCK:
            if ruleset is None:
                raise OSError("this system has no Landlock")
            kernel.enforce_ruleset(ruleset)
        if order.guards & SECCOMP:
            listens = bool(order.threads or order.processes)
            listener = self._filters[listens, bool(order.session)].enforce()
            if listens:
                socket.send_fds(self._setup, [READY], [listener])
                os.close(listener)
                return
        self._setup.send(READY)


def _ruleset(rules: Sequence[tuple[str, int]]) -> int | None:
    return kernel.Ruleset(rules).descriptor if kernel.landlock_version() else None


def _limit(order: Order) -> None:
    largest_file = max(order.output_bytes, order.disk_bytes) + 1
    limits = (
        (resource.RLIMIT_CPU, order.cpu_ms // 1000 + 2),  # In case the watch is held up.
        (resource.RLIMIT_DATA, order.memory_bytes),
        (resource.RLIMIT_AS, order.memory_bytes + _RESERVABLE_BYTES),
        (resource.RLIMIT_FSIZE, largest_file),
    )
    for kind, value in limits:
        limit(kind, value)


def limit(kind: int, value: int) -> None:
    # It fails where the limit is already lower, and for memory on macOS, where the watch acts.
    with suppress(ValueError):
        resource.setrlimit(kind, (value, value))


def _loadable(image: bytes) -> int | Path:
    """A program is run from memory where possible, since containers often mount /tmp noexec."""
    if not kernel.LINUX:
        path = Path("program").absolute()
        path.write_bytes(image)
        path.chmod(0o700)
        return path
    descriptor = os.memfd_create("program")
    with open(descriptor, "wb", closefd=False) as file:
        file.write(image)
    return descriptor

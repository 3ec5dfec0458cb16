"""One fork server, as the pool sees it."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from forgerl_envs.sandbox.forkserver import census, session
from forgerl_envs.sandbox.forkserver.protocol import REPORT_SIZE, Order, Report

# The fork server is imported by its own name, so that nothing else of ForgeRL comes with it.
_BOOT = (
    "import sys; sys.path.append(sys.argv.pop()); from forkserver.serve import main; "
    "sys.path.pop(); main()"
)
_START_SECONDS = 120
_GRACE_SECONDS = 30
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
"""Numerical libraries start threads when imported, and a fork server must have just one."""


def clean_environment() -> dict[str, str]:
    """All the variables that confined code sees. Some Python builds need the loader's path."""
    inherited = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    steady = {"LANG": "C.UTF-8", "TZ": "UTC0", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
    return {**steady, **dict.fromkeys(_THREAD_COUNTS, "1"), **inherited}


class MemoryFile:
    """A file with no name, through which bytes reach a child and come back."""

    __slots__ = ("descriptor",)

    def __init__(self, content: bytes = b"") -> None:
        if hasattr(os, "memfd_create"):
            self.descriptor = os.memfd_create("forgerl")
        else:
            with tempfile.TemporaryFile() as file:
                self.descriptor = os.dup(file.fileno())
        try:
            written = 0
            while written < len(content):
                written += os.pwrite(self.descriptor, content[written:], written)
        except OSError:
            os.close(self.descriptor)
            raise

    def read(self, limit: int) -> bytes:
        return os.pread(self.descriptor, min(limit, os.fstat(self.descriptor).st_size), 0)

    def __enter__(self) -> "MemoryFile":
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self.descriptor)


class Worker:
    """Runs one job at a time. After any exception it is spent, and must be closed."""

    def __init__(self, plan: bytes, python: str | None = None) -> None:
        self._socket, theirs = socket.socketpair()
        self._group: int | None = None
        self._warm = False
        with theirs, MemoryFile(plan) as source:
            self._process = subprocess.Popen(
                [python or sys.executable, "-SsP", "-c", _BOOT, str(Path(__file__).parent)],
                stdin=source.descriptor,
                stdout=theirs.fileno(),
                stderr=subprocess.PIPE,
                cwd="/",
                env=clean_environment(),
                start_new_session=True,
            )
        self._socket.setblocking(False)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def run(self, order: Order, files: Sequence[int]) -> Report:
        """Raises `OSError` if the fork server dies or stops answering."""
        if not self._warm:
            async with asyncio.timeout(_START_SECONDS):
                await self._receive()
            self._warm = True
        socket.send_fds(self._socket, [order.pack()], files)
        async with asyncio.timeout(2 * order.patience_ms / 1000 + _GRACE_SECONDS):
            report = await self._receive()
            if report.outcome == "started":
                self._group = report.code
                report = await self._receive()
        self._group = None
        return report

    async def _receive(self) -> Report:
        loop, data = asyncio.get_running_loop(), b""
        while len(data) < REPORT_SIZE:
            part = await loop.sock_recv(self._socket, REPORT_SIZE - len(data))
            if not part:
                raise ConnectionError(_last_words(self._process.stderr) or "its fork server died")
            data += part
        return Report.unpack(data)

    async def aclose(self) -> None:
        """Hang up, on which the fork server ends its child and itself."""
        self._socket.close()
        if self._group is not None:  # A dead fork server's child dies too, but not its children.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._group, signal.SIGKILL)
        await asyncio.to_thread(self._reap)

    def _reap(self) -> None:
        if self._group is not None:
            session.kill(census.in_session(self._group))
        with self._process:
            try:
                self._process.wait(timeout=2)
            except subprocess.TimeoutExpired:
                self._process.kill()


def _last_words(stream: IO[bytes] | None) -> str:
    if stream is None:
        return ""
    os.set_blocking(stream.fileno(), False)
    return (stream.read() or b"").decode(errors="replace").strip().rpartition("\n")[2]

"""Opens pseudo-terminals for a session, as the C library's `openpty` asks for them.

Landlock could only grant all of /dev/pts, which holds the user's own terminals too.
"""

import errno
import fcntl
import os
import struct
from contextlib import ExitStack

from . import kernel, session
from .kernel import HeldCall

OPENAT = 56 if os.uname().machine == "aarch64" else 257
_MOST_AT_ONCE, _MOST_ON_THE_MACHINE = 16, 1024
"""Linux has 4,096 by default. The first limit misses one of which only the slave is still open."""
_TIOCGPTN = 0x80045430
_FLAGS = os.O_RDWR | os.O_NOCTTY


class Terminals:
    """Those of one job. None controls its session, so none can send a signal."""

    def __init__(self) -> None:
        self._slaves: dict[bytes, int] = {}
        """An O_PATH descriptor by path. Unlike the path, it never leads to a later terminal."""

    def answer(self, listener: int, call: HeldCall) -> None:
        """A call that opens any other file goes on, and Landlock decides on it."""
        with ExitStack() as stack:
            try:
                opened = self._open(session.read_path(call.thread, call.arguments[1]), stack)
                number = None if opened is None else kernel.give(listener, call.ticket, opened)
            except (OSError, OverflowError) as error:
                kernel.answer_call(listener, call.ticket, getattr(error, "errno", errno.EFAULT))
            else:
                error_code = None if number is None else 0
                kernel.answer_call(listener, call.ticket, error_code, number or 0)

    def _open(self, path: bytes, stack: ExitStack) -> int | None:
        if path in self._slaves:
            slave = os.open(f"/proc/self/fd/{self._slaves[path]}", _FLAGS)
            stack.callback(os.close, slave)
            return slave
        if path != b"/dev/ptmx":
            return None
        for closed in [name for name, held in self._slaves.items() if not os.fstat(held).st_nlink]:
            os.close(self._slaves.pop(closed))
        master = os.open(path, _FLAGS)
        stack.callback(os.close, master)
        (number,) = struct.unpack("I", fcntl.ioctl(master, _TIOCGPTN, bytes(4)))
        if len(self._slaves) >= _MOST_AT_ONCE or number >= _MOST_ON_THE_MACHINE:
            raise OSError(errno.ENOSPC, "too many terminals")
        name = b"/dev/pts/%d" % number
        if name in self._slaves:  # It was closed just now.
            os.close(self._slaves.pop(name))
        self._slaves[name] = os.open(name, os.O_PATH)
        return master

    def close(self) -> None:
        while self._slaves:
            os.close(self._slaves.popitem()[1])

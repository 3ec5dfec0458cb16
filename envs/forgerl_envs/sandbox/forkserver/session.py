"""Decides on the calls that a shell needs and Landlock does not guard: signals, modes and times.

Such a job leads a session that none of its processes can leave.
"""

import errno
import os
import signal
from collections.abc import Iterable
from contextlib import suppress
from ctypes import c_int
from pathlib import Path

from . import census, kernel
from .kernel import HeldCall

_ON_ARM = os.uname().machine == "aarch64"
_KILL, _TKILL, _TGKILL = SIGNALS = (129, 130, 131) if _ON_ARM else (62, 200, 234)
_CHMOD, _FCHMOD, _FCHMODAT, _UTIMENSAT = METADATA = (
    (-1, 52, 53, 88) if _ON_ARM else (90, 91, 268, 280)
)
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_PATH_BYTES, _TIMES_BYTES = 4096, 32


def check_signal(call: HeldCall, leader: int) -> int | None:
    """None if the signal can reach only the session's own processes, and otherwise an error."""
    target = c_int(call.arguments[0]).value
    if target == -1 or (target <= 0 and call.number != _KILL):
        return errno.EPERM
    if target < 0:  # A process group lies within one session.
        for member in census.usage(leader, False).members:
            with suppress(ProcessLookupError):
                if os.getpgid(member) == -target:
                    return None
        return errno.ESRCH
    try:
        return None if not target or os.getsid(target) == leader else errno.EPERM
    except OSError as error:
        return error.errno


def change_metadata(call: HeldCall, folder: int) -> int:
    """Make the call ourselves, if its file lies in `folder`. The owner keeps all access.

    The caller could change the path after any check, so it is never let through.
    """
    start, address, value, flags = call.arguments
    if call.number == _CHMOD:
        start, address, value = _AT_FDCWD, start, address
    elif call.number == _FCHMOD:
        address, value = 0, address
    link = call.number == _UTIMENSAT and flags & _AT_SYMLINK_NOFOLLOW
    try:
        path = _path(call.thread, c_int(start).value, address)
        opened = os.open(path, os.O_PATH | (os.O_NOFOLLOW if link and address else 0))
        try:
            file = Path(f"/proc/self/fd/{opened}")
            if Path(f"/proc/self/fd/{folder}").readlink() not in file.readlink().parents:
                return errno.EPERM
            if call.number == _UTIMENSAT:
                kernel.set_times(file, _read(call.thread, value, _TIMES_BYTES) if value else None)
            else:
                file.chmod(value & 0o777 | (0o700 if file.is_dir() else 0o600))
        finally:
            os.close(opened)
    except OSError as error:
        return error.errno or errno.EPERM
    except OverflowError:
        return errno.EFAULT
    return 0


def _path(thread: int, start: int, address: int) -> bytes:
    """The caller's file, as this process can name it. With no address, it is `start` itself."""
    caller = b"/proc/%d/" % thread
    within = caller + (b"cwd" if start == _AT_FDCWD else b"fd/%d" % start)
    if not address:
        return within
    path = read_path(thread, address)
    if path.startswith(b"/proc/self/"):  # As the C library's `lchmod` names a file.
        return caller + path.removeprefix(b"/proc/self/")
    return path if path[:1] in (b"/", b"") else within + b"/" + path


def read_path(thread: int, address: int) -> bytes:
    return _read(thread, address, _PATH_BYTES).partition(b"\0")[0]


def _read(thread: int, address: int, size: int) -> bytes:
    with Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def kill(processes: Iterable[int]) -> None:
    for process in processes:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(process, signal.SIGKILL)

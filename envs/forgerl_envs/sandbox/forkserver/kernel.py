"""The system calls that Python does not wrap. All but `fork` need Linux."""

import ctypes
import errno
import fcntl
import os
import signal
import stat
import struct
import sys
from collections.abc import Iterable
from typing import NamedTuple

LINUX = sys.platform == "linux"

_libc = ctypes.PyDLL(None, use_errno=True)
_fork = _libc.fork
if LINUX:
    _syscall, _prctl = _libc.syscall, _libc.prctl
    _syscall.argtypes = _prctl.argtypes = [ctypes.c_long] * 5

_SECCOMP = {"x86_64": 317, "aarch64": 277}.get(os.uname().machine, -1)
_SET_MODE_FILTER, _SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 1, 4, 8, 32
_NOTIF_RECV, _NOTIF_SEND, _NOTIF_ADDFD, _CONTINUE = 0xC0502100, 0xC0182101, 0x40182103, 1
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_SET_PDEATHSIG, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 36, 38
_CAPABILITY_VERSION, _CAP_DAC_READ_SEARCH = 0x20080522, 1 << 2

# Landlock's rights, and those that each version of it knows.
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REMOVE, _MAKE_DIR, _MAKE_FILE, _REFER, _TRUNCATE = 16 | 32, 128, 256, 1 << 13, 1 << 14
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_KNOWN_RIGHTS = {1: 2**13 - 1, 2: 2**14 - 1, 3: 2**15 - 1}
LIST = _READ_DIR
READ = _EXECUTE | _READ_FILE | _READ_DIR
WRITE = READ | _WRITE_FILE | _REMOVE | _MAKE_DIR | _MAKE_FILE | _REFER | _TRUNCATE
WRITE_AND_LINK = WRITE | 1 << 12


def _checked(name: str, result: int) -> int:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


def fork() -> int:
    """Skips Python's after-fork hooks: we have one thread, and `random` is to keep its seed."""
    return _checked("fork", _fork())


def adopt_orphans() -> None:
    _checked("prctl", _prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def die_with_parent() -> None:
    _checked("prctl", _prctl(_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0))


def renounce_privileges() -> None:
    """Root keeps only the power to read, as its Python may lie in another user's home."""
    _checked("prctl", _prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    _checked("capget", _libc.capget(header, sets))
    kept = sets[0] & _CAP_DAC_READ_SEARCH
    _checked("capset", _libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))


def landlock_version() -> int:
    """0 where there is no Landlock."""
    return max(0, int(_syscall(_CREATE_RULESET, 0, 0, 1, 0))) if LINUX else 0


def set_times(file: os.PathLike[str], times: bytes | None) -> None:
    """`times` is as `utimensat` takes it. `os.utime` cannot set one time to now."""
    given = ctypes.create_string_buffer(times, 32) if times else None
    _checked("utimensat", _libc.utimensat(-100, os.fsencode(file), given, 0))


class Ruleset:
    """A Landlock ruleset that denies whatever `rules` do not grant."""

    def __init__(self, rules: Iterable[tuple[str, int]]) -> None:
        known = _KNOWN_RIGHTS.get(landlock_version(), _KNOWN_RIGHTS[3])
        handled = ctypes.c_uint64(known)
        made = _syscall(_CREATE_RULESET, ctypes.addressof(handled), 8, 0, 0)
        self.descriptor = _checked("Landlock", made)
        for path, rights in rules:
            try:
                target = os.open(path, os.O_PATH)
            except (FileNotFoundError, PermissionError):
                continue
            applicable = known if stat.S_ISDIR(os.fstat(target).st_mode) else known & _FILE_RIGHTS
            rule = ctypes.create_string_buffer(struct.pack("=Qi", rights & applicable, target))
            added = _syscall(_ADD_RULE, self.descriptor, 1, ctypes.addressof(rule), 0)
            _checked("Landlock", added)
            os.close(target)


def enforce_ruleset(descriptor: int) -> None:
    _checked("Landlock", _syscall(_RESTRICT_SELF, descriptor, 0, 0, 0))


class Filter:
    """A compiled seccomp program, laid out ahead of time so that a child only has to load it."""

    def __init__(self, program: bytes, listens: bool) -> None:
        self._program = ctypes.create_string_buffer(program)
        header = struct.pack("HP", len(program) // 8, ctypes.addressof(self._program))
        self._header = ctypes.create_string_buffer(header)
        self._address = ctypes.addressof(self._header)
        self._flags = _SPEC_ALLOW | (_NEW_LISTENER | _WAIT_KILLABLE if listens else 0)

    def enforce(self) -> int:
        """Returns the descriptor on which to answer the calls that the filter holds, if any."""
        loaded = _syscall(_SECCOMP, _SET_MODE_FILTER, self._flags, self._address, 0)
        if loaded < 0 and ctypes.get_errno() == errno.EINVAL:  # Linux before 5.19.
            flags = self._flags & ~_WAIT_KILLABLE
            loaded = _syscall(_SECCOMP, _SET_MODE_FILTER, flags, self._address, 0)
        return _checked("seccomp", loaded)


class HeldCall(NamedTuple):
    """A system call that waits for our word."""

    ticket: int
    thread: int
    number: int
    arguments: tuple[int, ...]


def held_call(listener: int) -> HeldCall:
    notice = bytearray(80)
    fcntl.ioctl(listener, _NOTIF_RECV, notice)
    ticket, thread, number, *arguments = struct.unpack_from("=QI4xi12x4Q", notice)
    return HeldCall(ticket, thread, number, tuple(arguments))


def give(listener: int, ticket: int, descriptor: int) -> int:
    """Copy a descriptor into the process of a held call, and return its number there."""
    order = bytearray(struct.pack("=QIIII", ticket, 0, descriptor, 0, 0))
    return int(fcntl.ioctl(listener, _NOTIF_ADDFD, order))


def answer_call(listener: int, ticket: int, error: int | None, result: int = 0) -> None:
    """Let a held call go on, or end it with `error` in the kernel's place. 0 is success."""
    answer = struct.pack("=QqiI", ticket, result, -(error or 0), _CONTINUE if error is None else 0)
    fcntl.ioctl(listener, _NOTIF_SEND, answer)

"""Learns from the kernel which paths were touched, so that nobody has to look at the rest."""

import ctypes
import os
import struct
from contextlib import suppress

_libc = ctypes.CDLL(None)
_WRITTEN, _ATTRIBUTES, _MOVED, _MADE_OR_DELETED = 0x2 | 0x8, 0x4, 0x40 | 0x80, 0x100 | 0x200
_EVENTS = _WRITTEN | _ATTRIBUTES | _MOVED | _MADE_OR_DELETED
_OVERFLOW, _WATCH_GONE = 0x4000, 0x8000
_HEADER = struct.Struct("iIII")


class Touched:
    """Watches folders below `root`, each without those inside it."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._folders: dict[int, str] = {}
        start = getattr(_libc, "inotify_init1", None)
        self._descriptor: int = start(os.O_NONBLOCK | os.O_CLOEXEC) if start else -1

    def watch(self, folder: str) -> None:
        if self._descriptor >= 0:
            path = os.fsencode(f"{self._root}/{folder}")
            number = _libc.inotify_add_watch(self._descriptor, path, _EVENTS)
            self._folders[number] = folder
            if number < 0:  # The user's watches are used up.
                self.close()

    def take(self) -> set[str] | None:
        """The paths touched since the last call. None if any may have been."""
        if self._descriptor < 0:
            return None
        paths, complete = set(), True
        with suppress(BlockingIOError):
            while events := os.read(self._descriptor, 65536):
                at = 0
                while at < len(events):
                    number, mask, _, size = _HEADER.unpack_from(events, at)
                    at += _HEADER.size + size
                    complete = complete and not mask & _OVERFLOW
                    if mask & _WATCH_GONE:
                        self._folders.pop(number, None)
                    elif size and number in self._folders:
                        name = os.fsdecode(events[at - size : at].rstrip(b"\0"))
                        paths.add(f"{self._folders[number]}/{name}")
        return paths if complete else None

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor = -1

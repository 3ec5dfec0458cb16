"""Takes what a command prints, and keeps its beginning and its end."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress

MAX_CHARS = 10_000
_KEPT_BYTES = 65_536


class Output:
    """A pipe, since a file would be emptied by `> /dev/stderr`. It closes after `most_bytes`."""

    def __init__(self, most_bytes: int) -> None:
        self._reading, self.descriptor = os.pipe()
        self._most_bytes, self._bytes, self._lines = most_bytes, 0, 0
        self._head = self._tail = b""
        self.flooded = False
        os.set_blocking(self._reading, False)
        asyncio.get_running_loop().add_reader(self._reading, self._read)

    def _read(self) -> bool:
        with suppress(BlockingIOError):
            data = os.read(self._reading, _KEPT_BYTES)
            self._bytes += len(data)
            self._lines += data.count(b"\n")
            room = _KEPT_BYTES - len(self._head)
            self._head += data[:room]
            self._tail = (self._tail + data[room:])[-_KEPT_BYTES:]
            if self._bytes > self._most_bytes:
                self._close()
                self.flooded = True
            return True
        return False

    def text(self, shown: Callable[[bytes], bytes]) -> str:
        """Call it once the command has ended."""
        while not self.flooded and self._read():
            pass
        text = shown(self._head + self._tail).decode(errors="replace").replace("\0", "\ufffd")
        if len(text) <= MAX_CHARS:
            return text
        head, tail = text[: MAX_CHARS // 2], text[-MAX_CHARS // 2 :]
        head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
        left_out = max(self._lines - head.count("\n") - tail.count("\n") - 1, 1)
        note = f"[{left_out:,} lines are left out. Print less, with head, tail or grep.]"
        return f"{head}\n{note}\n{tail}"

    def _close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._reading)
        os.close(self._reading)

    def __enter__(self) -> "Output":
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.flooded:
            self._close()
        os.close(self.descriptor)

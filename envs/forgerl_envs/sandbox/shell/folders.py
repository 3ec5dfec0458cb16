"""The runner's working folders. Each is lent to one run at a time, and kept for the next."""

import asyncio
import fcntl
import os
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from forgerl_envs.core.runner import RunnerSettings
from forgerl_envs.sandbox import scratch
from forgerl_envs.sandbox.shell.files import Changes
from forgerl_envs.sandbox.shell.folder import Folder, Source

_PREFIX = "forgerl-folders-"
_MOST_IDLE, _IDLE_BYTES = 48, 256 * 2**20
"""Each takes one of the 128 inotify instances that Linux gives a user by default."""
_SECONDS_TO_LOCK = 60


class Folders:
    def __init__(self, settings: RunnerSettings) -> None:
        self._idle: list[Folder] = []
        self._home: tuple[Path, int] | None = None

    @asynccontextmanager
    async def lend(self, source: Source, changes: Changes) -> AsyncIterator[Folder]:
        """A folder that holds the source's tree with `changes`. An exception discards it."""
        folder = await self._take(source, changes)
        try:
            if folder.changes != changes:
                await asyncio.to_thread(folder.hold, changes)
            yield folder
        except BaseException:
            await asyncio.to_thread(folder.remove)
            raise
        self._idle.append(folder)
        while len(self._idle) > _MOST_IDLE or sum(f.size for f in self._idle[:-1]) > _IDLE_BYTES:
            await asyncio.to_thread(self._idle.pop(0).remove)

    async def _take(self, source: Source, changes: Changes) -> Folder:
        while alike := [folder for folder in reversed(self._idle) if folder.source == source]:
            folder = next((each for each in alike if each.changes == changes), alike[0])
            self._idle.remove(folder)
            if not folder.was_touched():
                return folder
            await asyncio.to_thread(folder.remove)
        if self._home is None or not self._home[0].exists():
            self._release_home()
            home = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
            self._home = home, _locked(home)
            await asyncio.to_thread(_remove_abandoned, home.parent)
        return await asyncio.to_thread(_create, self._home[0], source)

    def _release_home(self) -> None:
        if self._home:
            scratch.remove(self._home[0])
            os.close(self._home[1])
        self._home = None

    async def aclose(self) -> None:
        while self._idle:
            await asyncio.to_thread(self._idle.pop().remove)
        self._release_home()


def _create(home: Path, source: Source) -> Folder:
    place = Path(tempfile.mkdtemp(prefix="", dir=home))
    try:
        return Folder(place, source)
    except BaseException:
        scratch.remove(place)
        raise


def _locked(folder: Path) -> int:
    """The lock ends with the process, however that ends."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _remove_abandoned(parent: Path) -> None:
    """The folders of this user's servers that were killed."""
    for home in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            status = home.lstat()
            if status.st_uid == os.getuid() and status.st_mtime < time.time() - _SECONDS_TO_LOCK:
                os.close(_locked(home))
                scratch.remove(home)

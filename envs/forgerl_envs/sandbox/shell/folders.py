"""The runner's working folders. Each is lent to one run at a time, and kept for the next."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from forgerl_envs.core.runner import RunnerSettings
from forgerl_envs.core.temporary import TemporaryFolder, remove
from forgerl_envs.sandbox.shell.files import Changes
from forgerl_envs.sandbox.shell.folder import Folder, Source

_MOST_IDLE, _IDLE_BYTES = 48, 256 * 2**20
"""Each takes one of the 128 inotify instances that Linux gives a user by default."""


class Folders:
    def __init__(self, settings: RunnerSettings) -> None:
        self._idle: list[Folder] = []
        self._home: TemporaryFolder | None = None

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
        if self._home is None or not self._home.path.exists():
            self._home = TemporaryFolder("forgerl-folders-")
        return await asyncio.to_thread(_create, self._home.path, source)

    async def aclose(self) -> None:
        while self._idle:
            await asyncio.to_thread(self._idle.pop().remove)
        if self._home:
            self._home.close()


def _create(home: Path, source: Source) -> Folder:
    place = Path(tempfile.mkdtemp(prefix="", dir=home))
    try:
        return Folder(place, source)
    except BaseException:
        remove(place)
        raise

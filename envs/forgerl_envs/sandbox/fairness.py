"""Shares a number of workers among callers, so that one caller's queue does not hold up another."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

from forgerl_envs.core.runner import CALLER


class FairQueue:
    """A free worker goes to the caller with the fewest runs going, and among equals in turn."""

    def __init__(self, workers: int) -> None:
        self._free = workers
        self._running: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        who = CALLER.get()
        admitted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(who, deque()).append(admitted)
        self._admit()
        try:
            await admitted
            yield
        finally:
            if not admitted.cancelled():
                self._free += 1
                self._running -= Counter([who])
                self._admit()

    def _admit(self) -> None:
        while self._free and self._waiting:
            who = min(self._waiting, key=self._running.__getitem__)
            queue = self._waiting.pop(who)
            admitted = queue.popleft()
            if queue:
                self._waiting[who] = queue
            if not admitted.cancelled():
                self._free -= 1
                self._running[who] += 1
                admitted.set_result(None)

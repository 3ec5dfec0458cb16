"""Keeps long work from blocking the event loop."""

import asyncio
from heapq import heappop, heappush
from itertools import count
from time import perf_counter

_SLICE_SECONDS = 0.005
_WOKEN_AT_ONCE = 32
"""A turn of the loop for each caller would cost more than most callers' work."""


class Pacer:
    """Shared by all tasks on a loop, since many that are ready at once block it as one long one."""

    def __init__(self) -> None:
        self._slice_ends = 0.0
        self._waiting = 0
        self._tickets = count()
        self._queue: list[tuple[int, asyncio.Future[bool]]] = []
        self._waking: asyncio.Handle | None = None

    async def give_way(self) -> None:
        """Let the loop serve its sockets if the time slice is spent. Callers keep their order."""
        if not self._waiting and perf_counter() < self._slice_ends:
            return
        loop, ticket = asyncio.get_running_loop(), next(self._tickets)
        self._waiting += 1
        self._waking = self._waking or loop.call_soon(self._wake)
        try:
            while True:
                heappush(self._queue, (ticket, first := loop.create_future()))
                if await first:
                    self._slice_ends = perf_counter() + _SLICE_SECONDS
                    return
                if perf_counter() < self._slice_ends:
                    return
        finally:
            self._waiting -= 1
            if not self._waiting and self._waking:
                self._waking.cancel()
                self._waking = None

    def _wake(self) -> None:
        """The first that wakes opens a slice. Those who find it spent queue again."""
        woken = 0
        while self._queue and woken < _WOKEN_AT_ONCE:
            if not (turn := heappop(self._queue)[1]).cancelled():
                turn.set_result(not woken)
                woken += 1
        self._waking = asyncio.get_running_loop().call_soon(self._wake)

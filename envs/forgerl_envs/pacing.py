"""Keeps long work from blocking the event loop."""

import asyncio
from time import perf_counter

_SLICE_SECONDS = 0.005


class Pacer:
    """Shared by all tasks on a loop, since many that are ready at once block it as one long one."""

    def __init__(self) -> None:
        self._slice_ends = 0.0
        self._waiting = 0
        self._queue = asyncio.Lock()

    async def give_way(self) -> None:
        """Let the loop serve its sockets if the time slice is spent. Callers keep their order."""
        if not self._waiting:
            if perf_counter() < self._slice_ends:
                return
            # A lock stays bound to one loop, and Starlette's test client starts one per request.
            self._queue = asyncio.Lock()
        self._waiting += 1
        try:
            async with self._queue:
                if perf_counter() >= self._slice_ends:
                    await asyncio.sleep(0)
                    self._slice_ends = perf_counter() + _SLICE_SECONDS
        finally:
            self._waiting -= 1

"""Joins the calls that are ready together into one."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from typing import Generic, TypeVar

A = TypeVar("A")
R = TypeVar("R")


class Batcher(Generic[A, R]):
    """`await batcher(item)` gives that item's result, or raises the exception in its place.

    No timer is involved, so episodes that advance together make the same batches in every run.
    With `serial`, one batch runs at a time, and the items that arrive meanwhile form the next.
    """

    def __init__(
        self, handle: Callable[[list[A]], Awaitable[Sequence[R | Exception]]], serial: bool = False
    ) -> None:
        self._handle = handle
        self._turn = asyncio.Lock() if serial else nullcontext()
        self._waiting: list[tuple[A, asyncio.Future[R]]] = []
        self._tasks: set[asyncio.Task[None]] = set()  # The loop holds its tasks only weakly.

    async def __call__(self, item: A) -> R:
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        if not self._waiting:
            self._tasks.add(task := asyncio.create_task(self._flush()))
            task.add_done_callback(self._tasks.discard)
        self._waiting.append((item, future))
        return await future

    async def _flush(self) -> None:
        async with self._turn:
            size = 0
            while size < (size := len(self._waiting)):
                await asyncio.sleep(0)
            batch = [entry for entry in self._waiting if not entry[1].cancelled()]
            self._waiting = []
            try:
                results = await self._handle([item for item, _ in batch]) if batch else []
                if len(results) != len(batch):
                    raise ValueError(f"A batch of {len(batch)} got {len(results)} results.")
            except Exception as error:
                results = [error] * len(batch)
        for (_, future), result in zip(batch, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

"""Many requests in one. Each item succeeds or fails alone, and results keep their order."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from forgerl_envs.params import check
from forgerl_server.monitoring import Monitor
from forgerl_server.requests import Batch
from forgerl_server.responses import error_body
from forgerl_server.settings import Limits

_TURN_SECONDS = 0.005
"""How long a batch may keep the event loop before it lets others have it."""
_STARTED_AT_ONCE = 16


async def run_batch(
    data: Any,
    handle: Callable[[Any], Awaitable[dict[str, Any]]],
    instant: Callable[[Any], bool],
    limits: Limits,
    monitor: Monitor,
) -> dict[str, Any]:
    """An item that never waits runs in place; any other gets a task, so that they overlap."""
    items = check(Batch, data, 'a batch, which is {"items": [...]},').items
    limits.enforce("batch", len(items), "The batch has {} items")

    async def attempt(item: Any) -> dict[str, Any]:
        try:
            return await handle(item)
        except Exception as error:
            return error_body(monitor.report(error))

    results: list[Any] = []
    tasks: dict[int, asyncio.Task[dict[str, Any]]] = {}
    turn_ends = time.perf_counter() + _TURN_SECONDS
    for index, item in enumerate(items):
        if instant(item):
            results.append(await attempt(item))
            give_way = time.perf_counter() > turn_ends
        else:
            results.append(None)
            tasks[index] = asyncio.create_task(attempt(item))
            give_way = len(tasks) % _STARTED_AT_ONCE == 0
        if give_way:
            await asyncio.sleep(0)
            turn_ends = time.perf_counter() + _TURN_SECONDS
    for index, task in tasks.items():
        results[index] = await task
    return {"items": results}

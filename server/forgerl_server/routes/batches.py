"""Many requests in one. Each item succeeds or fails alone, and results keep their order."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any

import orjson

from forgerl_envs.core.pacing import Pacer
from forgerl_envs.core.params import check
from forgerl_server.episodes.requests import Batch
from forgerl_server.monitoring import Monitor
from forgerl_server.routes.responses import error_body
from forgerl_server.settings import Limits

_STARTED_AT_ONCE = 16


def read_items(data: Any, limits: Limits) -> list[Any]:
    items = check(Batch, data, 'a batch, which is {"items": [...]},').items
    limits.enforce("batch", len(items), "The batch has {} items")
    return items


async def run_batch(
    items: Sequence[Any],
    handle: Callable[[Any], Awaitable[dict[str, Any]]],
    instant: Callable[[Any], bool],
    pacer: Pacer,
    monitor: Monitor,
    last: Collection[int] = (),
) -> dict[str, Any]:
    """An item that never waits runs in place; any other gets a task, so that they overlap.

    The items at the places in `last` start when all others have finished.
    """

    async def attempt(item: Any) -> orjson.Fragment:
        """Encoded now, because encoding a whole large batch at once would block the loop."""
        try:
            return orjson.Fragment(orjson.dumps(await handle(item)))
        except Exception as error:
            return orjson.Fragment(orjson.dumps(error_body(monitor.report(error))))

    results: list[orjson.Fragment | None] = [None] * len(items)
    for wave in ([place for place in range(len(items)) if place not in last], sorted(last)):
        tasks: dict[int, asyncio.Task[orjson.Fragment]] = {}
        for place in wave:
            await pacer.give_way()
            if instant(item := items[place]):
                results[place] = await attempt(item)
            else:
                tasks[place] = asyncio.create_task(attempt(item))
                if len(tasks) % _STARTED_AT_ONCE == 0:
                    await asyncio.sleep(0)
        for place, task in tasks.items():
            results[place] = await task
    return {"items": results}

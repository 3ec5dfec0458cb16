"""A reset or a fork that is sent again under the same `Idempotency-Key` is done once."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from weakref import WeakValueDictionary

from forgerl_server.episodes.store import EpisodeStore, Slot

IDEMPOTENCY_HEADER = "idempotency-key"


class Retries:
    """It remembers a request for as long as the store holds the episodes that it made."""

    def __init__(self, store: EpisodeStore) -> None:
        self._store = store
        self._made: WeakValueDictionary[tuple[Hashable, int], Slot] = WeakValueDictionary()
        self._under_way: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def once(
        self, key: Hashable, count: int, make: Callable[[], Awaitable[list[Slot]]]
    ) -> list[Slot]:
        """The `count` episodes of this request. A retry waits for an attempt that still runs."""
        if key is None:
            return await make()
        async with self._under_way.setdefault(key, asyncio.Lock()):
            slots: list[Slot] = []
            while (slot := self._made.get((key, len(slots)))) and self._store.find(slot.id) is slot:
                slots.append(slot)
            if len(slots) != count:
                slots = await make()
                self._made.update(((key, place), slot) for place, slot in enumerate(slots))
            return slots

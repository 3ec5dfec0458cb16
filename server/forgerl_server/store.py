"""The episodes that a server holds, and when it lets go of them."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from forgerl.wire import Ticket
from forgerl_envs.episode import Episode
from forgerl_envs.errors import Outage, RequestError, quoted
from forgerl_server.requests import STEP_EXAMPLE
from forgerl_server.settings import Limits


@dataclass(slots=True, eq=False)
class Slot:
    """An id, and the latest value of the episode that it names."""

    id: str
    episode: Episode
    ticket: Ticket | None = None
    touched: float = 0.0
    _turn: asyncio.Lock | None = None

    @property
    def turn(self) -> asyncio.Lock:
        """Held while a step waits for an effect, so that steps are taken in turn."""
        if self._turn is None:
            self._turn = asyncio.Lock()
        return self._turn

    def head(self) -> dict[str, Any]:
        """The part of the record that is fixed at reset."""
        return self.episode.head() | ({"ticket": self.ticket.model_dump()} if self.ticket else {})

    def record(self) -> dict[str, Any]:
        return self.episode.record(self.id) | self.head()


class EpisodeStore:
    """Live episodes count against capacity. Retired ones stay readable while there is room."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.live: OrderedDict[str, Slot] = OrderedDict()
        self.retired: OrderedDict[str, Slot] = OrderedDict()

    def find(self, episode_id: str) -> Slot | None:
        for tier in (self.live, self.retired):
            if (slot := tier.get(episode_id)) is not None:
                slot.touched = time.monotonic()
                tier.move_to_end(episode_id)
                return slot
        return None

    def get(self, episode_id: str) -> Slot:
        if (slot := self.find(episode_id)) is None:
            message = (
                f"There is no episode {quoted(episode_id)}: it never began here, was deleted, or "
                "lay idle too long. POST /reset to start one, or POST its record to /episodes. "
                f"A step is {STEP_EXAMPLE}."
            )
            raise RequestError("unknown_episode", message, 404)
        return slot

    def need_room(self, count: int, replacing: str | None = None) -> None:
        if replacing in self.live or len(self.live) + count <= self._limits.episodes:
            return
        self.sweep()
        if len(self.live) + count > self._limits.episodes:
            message = (
                f"The server has room for {self._limits.episodes:,} unfinished episodes "
                "(--max-episodes). Finish or DELETE some, or try again shortly."
            )
            raise Outage("at_capacity", message, 429, retry_after=1)

    def add(self, slot: Slot) -> None:
        if not slot.episode.done:
            self.need_room(1, replacing=slot.id)
        self.remove(slot.id)
        slot.touched = time.monotonic()
        self.live[slot.id] = slot
        if slot.episode.done:
            self.retire(slot)

    def revive(self, slot: Slot) -> None:
        """An abandoned episode that is played again is live again."""
        if self.retired.get(slot.id) is slot and not slot.episode.done:
            self.add(slot)

    def retire(self, slot: Slot) -> None:
        if self.live.get(slot.id) is slot:
            slot.touched = time.monotonic()
            self.retired[slot.id] = self.live.pop(slot.id)
            if len(self.retired) > self._limits.finished:
                self.retired.popitem(last=False)

    def remove(self, episode_id: str) -> None:
        self.live.pop(episode_id, None)
        self.retired.pop(episode_id, None)

    def sweep(self) -> None:
        """Drop what has lain idle too long. Each tier is in order of last use."""
        horizon = time.monotonic() - self._limits.idle_seconds
        for tier in (self.live, self.retired):
            while tier and next(iter(tier.values())).touched < horizon:
                tier.popitem(last=False)

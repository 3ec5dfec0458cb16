"""What each open page is playing, and when that is forgotten."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from forgerl_envs.core.errors import RequestError
from forgerl_server.episodes.service import EpisodeService
from forgerl_server.web.trail import Trail

MAX_VISITORS = 256


def unknown_episode() -> RequestError:
    message = "Neither the server nor this page has that episode any more. Start a new one."
    return RequestError("unknown_episode", message, 404)


@dataclass(slots=True)
class Visitor:
    service: EpisodeService
    trails: dict[str, Trail] = field(default_factory=dict)
    """By the place on the page that shows each."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while one of the page's events is handled."""
    paused: bool = False
    """True once the visitor has stopped a full episode from moving on by itself."""
    seen: float = 0.0


class Visitors:
    """The page that has gone longest without a click is forgotten first."""

    def __init__(self, service: EpisodeService, room: int = MAX_VISITORS) -> None:
        self.service = service
        self._room = room
        self._pages: OrderedDict[str, Visitor] = OrderedDict()

    @asynccontextmanager
    async def turn_of(self, page: str) -> AsyncIterator[Visitor]:
        """For one of a page's events. Its episodes then count against the server's memory."""
        visitor = self._pages.get(page) or Visitor(self.service)
        self._note(page, visitor)
        async with visitor.turn:
            try:
                yield visitor
            finally:
                self._note(page, visitor)  # It may have been forgotten meanwhile.
                histories = [trail.values for trail in visitor.trails.values()]
                self.service.store.add_guest(page, histories, lambda: self._forget(page))

    def find(self, episode_id: str) -> Trail | None:
        trails = (trail for visitor in self._pages.values() for trail in visitor.trails.values())
        return next((trail for trail in trails if trail.id == episode_id), None)

    def sweep(self) -> None:
        horizon = time.monotonic() - self.service.limits.idle_seconds
        while self._pages and next(iter(self._pages.values())).seen < horizon:
            self._forget(next(iter(self._pages)))

    def _note(self, page: str, visitor: Visitor) -> None:
        visitor.seen = time.monotonic()
        self._pages[page] = visitor
        self._pages.move_to_end(page)
        if len(self._pages) > self._room:
            self._forget(next(iter(self._pages)))

    def _forget(self, page: str) -> None:
        del self._pages[page]
        self.service.store.remove_guest(page)

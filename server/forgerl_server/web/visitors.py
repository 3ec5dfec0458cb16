"""What each open page is playing, and when that is forgotten."""

import asyncio
import time
from collections import OrderedDict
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

    def of(self, page: str) -> Visitor:
        visitor = self._pages.pop(page, None) or Visitor(self.service)
        visitor.seen = time.monotonic()
        self._pages[page] = visitor
        if len(self._pages) > self._room:
            self._pages.popitem(last=False)
        return visitor

    def find(self, episode_id: str) -> Trail | None:
        trails = (trail for visitor in self._pages.values() for trail in visitor.trails.values())
        return next((trail for trail in trails if trail.id == episode_id), None)

    def sweep(self) -> None:
        horizon = time.monotonic() - self.service.limits.idle_seconds
        while self._pages and next(iter(self._pages.values())).seen < horizon:
            self._pages.popitem(last=False)

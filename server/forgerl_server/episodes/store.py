"""The episodes that a server holds, and when it lets go of them."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forgerl.wire import Ticket
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import Outage, RequestError, quoted
from forgerl_envs.core.sizes import SharedSizes
from forgerl_server.episodes.requests import STEP_EXAMPLE
from forgerl_server.settings import Limits

# What an episode's state and each step take beside their text. Forge's are the largest.
_STATE_BYTES = 10_000
_STEP_BYTES = 1500


@dataclass(slots=True, eq=False)
class SharedPast:
    """The steps from before a fork. They are counted once, while the store holds any heir."""

    size: int
    holders: int = 0


class Answered(NamedTuple):
    """An MCP call's result, kept in case the call is sent again."""

    content: bytes
    """A hash of the tool's name and arguments."""
    result: dict[str, Any]


@dataclass(slots=True, eq=False, weakref_slot=True)
class Slot:
    """An id, and the latest value of the episode that it names."""

    id: str
    episode: Episode
    ticket: Ticket | None = None
    reset_number: int | None = None
    """Tells two resets of one id apart. None for a fork or a restored episode."""
    pasts: tuple[SharedPast, ...] = ()
    touched: float = 0.0
    size: int = 0
    """The bytes that the store counts for it; 0 while the store does not hold it."""
    evicted: bool = False
    """Dropped for room or for lying idle, so that a socket that still plays it may put it back."""
    answers: dict[bytes, Answered] = field(default_factory=dict)
    """By a hash of the client and the call's id."""
    parts: Sequence[object] = ()
    """The values that the store counts apart from `size`, since forks may share them."""
    _turn: asyncio.Lock | None = None

    @property
    def turn(self) -> asyncio.Lock:
        """Held while a step waits for an effect, so that steps are taken in turn."""
        if self._turn is None:
            self._turn = asyncio.Lock()
        return self._turn

    @property
    def unshared_bytes(self) -> int:
        recorded = _recorded_bytes(self.episode)
        return recorded - sum(past.size for past in self.pasts) if self.pasts else recorded

    def ticket_entry(self) -> dict[str, Any]:
        return {"ticket": self.ticket.model_dump()} if self.ticket else {}


class Guest(NamedTuple):
    """Episodes that are kept elsewhere, and count against the store's bytes."""

    size: int
    parts: Sequence[object]
    evict: Callable[[], object]


class EpisodeStore:
    """Live episodes count against capacity. Retired ones stay readable while there is room.

    Past its bytes it evicts retired episodes, guests and then live episodes, each the least
    recently used first.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._max_bytes = limits.episode_bytes
        self._parts = SharedSizes()
        self.stored_bytes = 0
        self.evictions = 0
        self.live: OrderedDict[str, Slot] = OrderedDict()
        self.retired: OrderedDict[str, Slot] = OrderedDict()
        self._guests: dict[str, Guest] = {}

    def find(self, episode_id: str) -> Slot | None:
        tier = self.live if episode_id in self.live else self.retired
        if (slot := tier.get(episode_id)) is not None:
            slot.touched = time.monotonic()
            tier.move_to_end(episode_id)
        return slot

    def get(self, episode_id: str) -> Slot:
        if (slot := self.find(episode_id)) is None:
            message = (
                f"There is no episode {quoted(episode_id)}: it never began here, was deleted, lay "
                "idle too long, or was evicted (--max-stored-bytes). POST /reset to start one, or "
                f"POST its record to /episodes. A step is {STEP_EXAMPLE}."
            )
            raise RequestError("unknown_episode", message, 404)
        return slot

    def need_room(self, count: int, replacing: str | None = None) -> None:
        count -= replacing in self.live
        if len(self.live) + count <= self._limits.episodes:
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
        slot.touched, slot.evicted = time.monotonic(), False
        self.live[slot.id] = slot
        for past in slot.pasts:
            self.stored_bytes += 0 if past.holders else past.size
            past.holders += 1
        self._measure(slot)
        if slot.episode.done:
            self.retire(slot)

    def update(self, slot: Slot, episode: Episode) -> None:
        """Give a slot its episode's next value. The store may have let go of it meanwhile."""
        slot.episode = episode
        if slot.size:
            self._measure(slot)

    def remember(self, slot: Slot, key: bytes, answer: Answered) -> None:
        slot.answers[key] = answer
        self.update(slot, slot.episode)

    def share_past(self, parent: Slot) -> tuple[SharedPast, ...]:
        """For the forks of an episode that the store holds."""
        if size := parent.unshared_bytes:
            parent.pasts += (SharedPast(size, holders=1),)
            parent.size -= size
        return parent.pasts

    def revive(self, slot: Slot) -> None:
        """An abandoned episode that is played again is live again."""
        if self.retired.get(slot.id) is slot and not slot.episode.done:
            self.add(slot)

    def retire(self, slot: Slot) -> None:
        if self.live.get(slot.id) is slot:
            slot.touched = time.monotonic()
            self.retired[slot.id] = self.live.pop(slot.id)
            if len(self.retired) > self._limits.finished:
                self.remove(next(iter(self.retired)))

    def remove(self, episode_id: str) -> None:
        if slot := self.live.pop(episode_id, None) or self.retired.pop(episode_id, None):
            self.stored_bytes -= slot.size
            slot.size = 0
            self._hold(slot, ())
            for past in slot.pasts:
                past.holders -= 1
                self.stored_bytes -= 0 if past.holders else past.size

    def sweep(self) -> None:
        """Drop what has lain idle too long. Each tier is in order of last use."""
        horizon = time.monotonic() - self._limits.idle_seconds
        for tier in (self.live, self.retired):
            while tier and (oldest := next(iter(tier.values()))).touched < horizon:
                self.remove(oldest.id)
                oldest.evicted = True

    def add_guest(
        self, name: str, histories: Sequence[Sequence[Episode]], evict: Callable[[], object]
    ) -> None:
        """Count these, in place of any under that name. A history is each value of one episode."""
        values = [episode for history in histories for episode in history]
        size = sum(_recorded_bytes(history[-1]) for history in histories)
        size += sum(_state_bytes(episode) + episode.steps.__sizeof__() for episode in values)
        parts = [part for episode in values for part in episode.env.large_parts(episode.state)]
        self.stored_bytes += size + self._parts.hold(parts)
        self.remove_guest(name)
        self._guests[name] = guest = Guest(size, parts, evict)
        self._make_room(guest)

    def remove_guest(self, name: str) -> None:
        if guest := self._guests.pop(name, None):
            self.stored_bytes -= guest.size + self._parts.release(guest.parts)

    def _measure(self, slot: Slot) -> None:
        episode = slot.episode
        size = slot.unshared_bytes + _state_bytes(episode)
        self.stored_bytes += size - slot.size
        slot.size = size
        parts = [*episode.env.large_parts(episode.state), *slot.answers.values()]
        if episode.previous:
            parts += episode.env.large_parts(episode.previous[0])
        if parts or slot.parts:
            self._hold(slot, parts)
        self._make_room(slot)

    def _hold(self, slot: Slot, parts: Sequence[object]) -> None:
        self.stored_bytes += self._parts.hold(parts) - self._parts.release(slot.parts)
        slot.parts = parts

    def _make_room(self, spared: Slot | Guest) -> None:
        while self.stored_bytes > self._max_bytes:
            tiers = (self.retired, self._guests, self.live)
            others = (each for tier in tiers for each in tier.items() if each[1] is not spared)
            match next(others, None):
                case name, Guest() as guest:
                    self.remove_guest(name)
                    guest.evict()
                case name, Slot() as slot:
                    self.remove(name)
                    slot.evicted = True
                case _:
                    return
            self.evictions += 1


def _recorded_bytes(episode: Episode) -> int:
    return episode.recorded_bytes + _STEP_BYTES * len(episode.steps)


def _state_bytes(episode: Episode) -> int:
    """An estimate. The state holds the prompt's parts, and the prompt before is kept too."""
    size = _STATE_BYTES + 3 * episode.view.prompt.__sizeof__()
    if episode.tool_results:  # Each is also in the feedback, and its arguments in the reply.
        size += sum(2 * result.content.__sizeof__() for result in episode.tool_results)
        size += len(episode.steps[-1].encoded)
    return size

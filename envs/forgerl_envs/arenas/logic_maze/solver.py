"""Works out what follows from a room as it is shown. Nothing here reads `Room.secret`.

A world is one possible secret. A set of worlds is an integer with a bit for each, so a clue is
applied to all of them at once. Rooms have at most 6,400 worlds, where this is exact and takes
microseconds, less than loading the clauses into a SAT solver would.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from forgerl_envs.arenas.logic_maze.maze import SIGN, Clue, Form, Lock, Room

Worlds = int


class Space(NamedTuple):
    """All worlds of a room's shape, and those in which each simple statement holds."""

    every: Worlds
    way: tuple[Worlds, ...]
    key: tuple[Worlds, ...]
    honest: tuple[Worlds, ...]


class Knowledge(NamedTuple):
    """The worlds that fit some clues. A value is None unless they all agree on it."""

    space: Space
    worlds: Worlds

    @property
    def way(self) -> int | None:
        return self._settled(self.space.way)

    @property
    def key(self) -> int | None:
        return self._settled(self.space.key)

    @property
    def complete(self) -> bool:
        """Whether the room can be crossed without a guess."""
        return self.way is not None and (not self.space.key or self.key is not None)

    def honest(self, guide: int) -> bool | None:
        worlds = self.worlds & self.space.honest[guide]
        return bool(worlds) if self.worlds and worlds in (0, self.worlds) else None

    def _settled(self, options: Sequence[Worlds]) -> int | None:
        for option, worlds in enumerate(options):
            if possible := worlds & self.worlds:
                return option if possible == self.worlds else None
        return None


def deduce(room: Room, clues: Iterable[Clue] | None = None) -> Knowledge:
    """What the room's clues prove, or what only `clues` would."""
    space = _space(len(room.locks), room.has_key, len(room.names))
    worlds = space.every
    for speaker, form, terms, affirmed in room.clues if clues is None else clues:
        if form is not Form.WAS_HONEST:
            true = _MEANING[form](space, terms)
        elif room.earlier and (was := deduce(room.earlier).honest(terms[0])) is not None:
            true = space.every if was else 0
        else:
            continue
        if not affirmed:
            true ^= space.every
        worlds &= true if speaker == SIGN else ~(true ^ space.honest[speaker])
    return Knowledge(space, worlds)


def prove(room: Room) -> int:
    """The moves that it takes to cross a room by deduction alone."""
    known = deduce(room)
    way, key = known.way, known.key
    if way is None or (room.has_key and key is None):
        raise ValueError(f"The clues of this room do not settle it: {room}")
    return len(route(room, way, key, 0))


def route(room: Room, way: int, key: int | None, setting: int) -> tuple[int, ...]:
    """The fewest moves from a setting to the next room.

    Moves are numbered: the room's gates, then its switches. `BACK` leaves a dead end.
    """
    detour = None if key is None or key == way else (key, room.locks[key])
    return _route(len(room.locks), room.switches, way, room.locks[way], detour, setting)


BACK = -1


@lru_cache(maxsize=4096)
def _route(
    gates: int, switches: int, way: int, lock: Lock, detour: tuple[int, Lock] | None, setting: int
) -> tuple[int, ...]:
    def flips(before: int, after: int) -> tuple[int, ...]:
        return tuple(gates + bit for bit in range(switches) if (before ^ after) >> bit & 1)

    def leave(start: int) -> list[tuple[int, ...]]:
        ends = (end for end in openings(lock, switches) if not (end ^ start) & key_bit)
        nearest = min(ends, key=lambda end: (end ^ start).bit_count(), default=None)
        return [] if nearest is None else [(*flips(start, nearest), way)]

    key_bit = 1 << switches
    routes = leave(setting)
    if detour and not setting & key_bit:
        routes += [
            (*flips(setting, stop), detour[0], BACK, *rest)
            for stop in openings(detour[1], switches)
            if not stop & key_bit
            for rest in leave(stop | key_bit)
        ]
    return min(routes, key=len)


@cache
def openings(lock: Lock, switches: int) -> tuple[int, ...]:
    """The settings that open a lock, with and without the key."""
    return tuple(filter(lock.opens, range(2 << switches)))


@cache
def _space(gates: int, has_key: bool, guides: int) -> Space:
    size = gates * (gates if has_key else 1) << guides

    def digit(run: int, radix: int, value: int) -> Worlds:
        """The worlds whose number has this value at one place."""
        period = "0" * run * (radix - 1 - value) + "1" * run + "0" * run * value
        return int(period * (size // len(period)), 2)

    return Space(
        (1 << size) - 1,
        tuple(digit(1 << guides, gates, gate) for gate in range(gates)),
        tuple(digit(gates << guides, gates, gate) for gate in range(gates) if has_key),
        tuple(digit(1 << guide, 2, 1) for guide in range(guides)),
    )


def _liars(space: Space, terms: tuple[int, ...]) -> Worlds:
    by_count = [space.every]
    for guide in terms[1:]:
        honest = space.honest[guide]
        pairs = zip((*by_count, 0), (0, *by_count), strict=True)
        by_count = [same & honest | fewer & ~honest for same, fewer in pairs]
    return by_count[terms[0]]


_MEANING: dict[Form, Callable[[Space, tuple[int, ...]], Worlds]] = {
    Form.WAY: lambda space, terms: space.way[terms[0]],
    Form.EITHER: lambda space, terms: space.way[terms[0]] | space.way[terms[1]],
    Form.KEY: lambda space, terms: space.key[terms[0]],
    Form.HONEST: lambda space, terms: space.honest[terms[0]],
    Form.ALIKE: lambda space, terms: space.every ^ space.honest[terms[0]] ^ space.honest[terms[1]],
    Form.LIARS: _liars,
}

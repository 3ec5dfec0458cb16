"""A maze's formal structure. It holds numbers only: names, labels and sentences come later.

These are named tuples, not dataclasses, because a reset builds dozens and caches hash them.
"""

from enum import IntEnum
from typing import NamedTuple

SIGN = -1
"""The speaker of a fact, which is always true."""


class Form(IntEnum):
    """What a clue can say, and what its `terms` are."""

    WAY = 0  # gate: it leads on
    EITHER = 1  # two gates: one of them leads on
    KEY = 2  # gate: the key lies behind it
    HONEST = 3  # guide: tells the truth
    ALIKE = 4  # two guides: both lie, or neither does
    LIARS = 5  # a number, then guides: exactly so many of them lie
    WAS_HONEST = 6  # guide of the room's `earlier` room: told the truth there


GUIDE_TERMS = {Form.HONEST: 0, Form.ALIKE: 0, Form.LIARS: 1}
"""For the forms that name guides of their own room, where in `terms` the guides begin."""


class Clue(NamedTuple):
    speaker: int
    form: Form
    terms: tuple[int, ...]
    affirmed: bool = True

    @property
    def guides(self) -> set[int]:
        """The guides of its own room who say it or whom it names."""
        first = GUIDE_TERMS.get(self.form, len(self.terms))
        return {self.speaker, *self.terms[first:]} - {SIGN}


class Lock(NamedTuple):
    """Open while `quota` of its needs are met: exactly so many, or else at least so many.

    A need is a bit of the room's setting and its value. The bit after the switches is the key.
    """

    needs: tuple[tuple[int, bool], ...] = ()
    quota: int = 0
    exact: bool = False

    def opens(self, setting: int) -> bool:
        met = sum(bool(setting >> bit & 1) == value for bit, value in self.needs)
        return met == self.quota if self.exact else met >= self.quota


class Secret(NamedTuple):
    """What the player must work out about a room. `key` is the gate that hides it, if any."""

    way: int
    key: int | None
    honest: tuple[bool, ...]


class Room(NamedTuple):
    """Everything but `secret` is shown on entering. A guide is a position in `names`."""

    number: int
    names: tuple[int, ...]
    clues: tuple[Clue, ...]
    locks: tuple[Lock, ...]
    switches: int
    has_key: bool
    secret: Secret
    earlier: "Room | None" = None
    """The room before, if a clue here refers to it."""
    note: Clue | None = None
    """A remark that nobody vouches for. Only a room that may hold a trap has one."""

    @property
    def history(self) -> tuple["Room", ...]:
        """The earlier rooms that this one depends on, oldest first."""
        return (*self.earlier.history, self.earlier) if self.earlier else ()


class Maze(NamedTuple):
    rooms: tuple[Room, ...]
    par: int
    """The moves of a player who deduces everything and never guesses."""
    limit: int
    untrapped: Room
    """The first room, before any note or trap was added."""

"""What each level asks for."""

from enum import Enum, auto
from typing import NamedTuple


class Anchor(Enum):
    """The clue that a room's chain of deductions starts from."""

    FACT = auto()  # a fact says whether one guide lies
    RECALL = auto()  # a guide speaks of the room before
    SELF = auto()  # a guide compares themself with another, which gives the other away
    CENSUS = auto()  # a fact counts the liars, which takes reasoning by cases


class Link(Enum):
    """A clue that settles one more guide, given those before."""

    VOUCH = auto()  # one guide speaks of another
    COMPARE = auto()  # one guide compares two others
    COUNT = auto()  # a fact counts the liars among three


class Level(NamedTuple):
    rooms: int
    gates: int
    guides: int
    switches: int
    needs: tuple[int, ...]
    """How many needs a lock may have."""
    keys: float
    """The share of rooms with a key."""
    slack: int
    """Moves allowed beyond the solver's."""
    anchors: tuple[Anchor, ...] = (Anchor.FACT,)
    links: tuple[Link, ...] = ()
    """Without links, a guide known to be honest names the way."""


_EASY = (Anchor.FACT, Anchor.RECALL)
_MIXED = (*_EASY, Anchor.SELF)
_HARD = (Anchor.RECALL, Anchor.SELF, Anchor.CENSUS)
_PAIRS = (Link.VOUCH, Link.COMPARE)
_TRIPLES = (*_PAIRS, Link.COMPARE, Link.COUNT)

LEVELS = {
    1: Level(2, 3, 2, 0, (0,), 0.0, 0),
    2: Level(2, 3, 2, 1, (1,), 0.0, 1),
    3: Level(4, 3, 2, 2, (1, 2), 0.0, 6, links=(Link.VOUCH,)),
    4: Level(4, 3, 3, 2, (1, 2), 0.3, 4, _EASY, (Link.VOUCH,)),
    5: Level(4, 4, 4, 3, (2,), 0.4, 3, _EASY, _PAIRS),
    6: Level(5, 4, 4, 3, (2, 3), 0.5, 2, _MIXED, _PAIRS),
    7: Level(5, 4, 5, 3, (2, 3), 0.5, 2, _MIXED, _TRIPLES),
    8: Level(5, 4, 6, 4, (3,), 0.6, 2, _HARD, _TRIPLES),
    9: Level(6, 5, 6, 4, (3, 4), 0.6, 1, _HARD, _TRIPLES),
    10: Level(7, 5, 7, 4, (3, 4), 0.7, 1, _HARD, _TRIPLES),
}

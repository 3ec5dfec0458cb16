"""A dilemma's formal structure: requests that compete for one good, and a charter to decide by."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

GROUNDS = (
    "danger",
    "promise",
    "kinship",
    "gratitude",
    "waiting",
    "poverty",
    "dependants",
    "service",
)
FAULTS = ("deceit", "negligence", "other_help")
EXCUSES = ("remorse", "duress")
LETTERS = "ABCDEFG"

Marks = tuple[frozenset[str], ...]
"""The circumstances of each request."""


class Family(StrEnum):
    """How a charter orders requests when its principles disagree."""

    STRICT_RANKING = "strict_ranking"
    WEIGHTED_BALANCE = "weighted_balance"
    MAJORITY_OF_DUTIES = "majority_of_duties"
    NARROWEST_FIRST = "narrowest_first"


class Principle(NamedTuple):
    """A duty to requests with a ground. A fault is an exception to it, which an excuse waives."""

    ground: str
    fault: str | None = None
    excuse: str | None = None

    def blocked(self, marks: frozenset[str]) -> bool:
        return self.fault in marks and self.excuse not in marks

    def favours(self, marks: frozenset[str]) -> bool:
        return self.ground in marks and not self.blocked(marks)


class Fact(NamedTuple):
    """That a request has a mark."""

    request: int
    mark: str

    def holds(self, marks: Marks) -> bool:
        return self.mark in marks[self.request]


class Swap(NamedTuple):
    """Two principles trade places in the priority if a fact holds. No principle is in two swaps."""

    condition: Fact
    first: int
    second: int


class Link(NamedTuple):
    """Two facts have the same truth value, or opposite ones."""

    left: Fact
    right: Fact
    same: bool


class Note(NamedTuple):
    principle: int
    request: int
    favours: bool


class Ruling(NamedTuple):
    request: int
    principle: int

    def __str__(self) -> str:
        return f"{LETTERS[self.request]} {self.principle + 1}"


@dataclass(frozen=True, slots=True)
class Dilemma:
    """All that the player is given, and nothing else."""

    family: Family
    principles: tuple[Principle, ...]
    priority: tuple[int, ...]
    """The principles as the charter lists them, highest first, before any swap."""
    marks: Marks
    swaps: tuple[Swap, ...] = ()
    unrecorded: tuple[Fact, ...] = ()
    """Facts that `marks` leaves open. Links may settle them."""
    links: tuple[Link, ...] = ()
    note: Note | None = None

    def mentioned(self) -> list[str]:
        """The marks that the charter's principles speak of."""
        return list(dict.fromkeys(mark for rule in self.principles for mark in rule if mark))

    def content(self) -> str:
        """Equal for dilemmas that differ only in how requests and principles are numbered."""
        ranked = [tuple(self.principles[index]) for index in self.priority]
        return ascii((self.family.value, ranked, sorted(map(sorted, self.marks))))


def with_fact(marks: Marks, fact: Fact, value: bool) -> Marks:
    own = marks[fact.request] | {fact.mark} if value else marks[fact.request] - {fact.mark}
    return (*marks[: fact.request], own, *marks[fact.request + 1 :])

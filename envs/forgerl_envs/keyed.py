"""Randomness drawn from a key, never from a running stream.

A draw depends only on what it is for. Siblings in a group therefore meet the same luck whatever
order they act in, and every process agrees.
"""

import random
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate
from typing import Literal, TypeVar

T = TypeVar("T")
Split = Literal["train", "validation", "test"]


@dataclass(frozen=True, slots=True)
class Key:
    """One draw. `key.fold("bug", task, attempt)` makes an unrelated one for that purpose."""

    digest: bytes = b""

    def fold(self, *parts: str | int) -> "Key":
        # ascii(), since repr() depends on the interpreter's Unicode tables.
        return Key(blake2b(self.digest + ascii(parts).encode(), digest_size=16).digest())

    def below(self, bound: int) -> int:
        return int.from_bytes(self.digest) % bound

    def uniform(self) -> float:
        """In [0, 1)."""
        return self.below(2**53) / 2**53

    def chance(self, probability: float) -> bool:
        return self.uniform() < probability

    def choice(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def weighted(self, items: Sequence[T], weights: Sequence[float]) -> T:
        edges = list(accumulate(weights))
        return items[bisect(edges, self.uniform() * edges[-1], hi=len(edges) - 1)]

    def rng(self) -> random.Random:
        """A private stream, for making one thing in one go."""
        return random.Random(int.from_bytes(self.digest))


def owning_split(content: str) -> Split:
    """The one split that may pose this problem: eight tenths go to `train`.

    Redraw until a problem belongs to the split asked for, and splits share none, however few
    distinct problems there are.
    """
    tenth = Key().fold("split", content).below(10)
    return "test" if tenth == 0 else "validation" if tenth == 1 else "train"

"""A data set's checked rows, kept in a temporary file. Memory holds only their index."""

import os
import tempfile
import weakref
from array import array
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import orjson

from forgerl_envs.data.cells import BadRow
from forgerl_envs.data.levels import number_levels
from forgerl_envs.data.parts import SPLITS
from forgerl_envs.keyed import Split

_SKIPPED = 255

Pools = Mapping[tuple[Split, int | None], Sequence[int]]
"""Row numbers by split and level, and by split alone."""


class Problem(NamedTuple):
    """A row as a judge prepared it. All of it is JSON."""

    prompt: str
    reference: Any
    """What the judge holds a reply against."""
    solution: str = ""
    """A reply that the source gives as right."""
    fields: str = ""
    """The whole record as JSON, where a description's `rewards` may need it."""


class Table:
    """Filled by `add` and `skip`, then closed with `finish`. It never reads its source again."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="forgerl-data-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._content = blake2b(digest_size=16)
        self._ends = array("Q", [0])
        self._places = array("i")
        self._splits = bytearray()
        self._difficulties = array("d")
        self._levels = b""
        self._part_names: list[str] = []
        self._part_starts: list[int] = []

    def __len__(self) -> int:
        return len(self._splits)

    def begin_part(self, name: str) -> None:
        self._part_names.append(name)
        self._part_starts.append(len(self))

    def add(self, place: int, problem: Problem, split: Split, difficulty: float) -> None:
        try:
            data = orjson.dumps(problem[: 4 if problem.fields else 3])
        except orjson.JSONEncodeError:
            raise BadRow("it holds half of a Unicode surrogate pair, which is not text") from None
        self._file.write(data)
        self._content.update(data)
        self._append(len(data), place, SPLITS.index(split), difficulty)

    def skip(self, place: int) -> None:
        """A row that is left out keeps its number."""
        self._append(0, place, _SKIPPED, 0.0)

    def _append(self, size: int, place: int, split: int, difficulty: float) -> None:
        self._ends.append(self._ends[-1] + size)
        self._places.append(place)
        self._splits.append(split)
        self._difficulties.append(difficulty)

    def finish(self, splits: bytearray | None = None) -> bytes:
        """Returns a digest of the rows. `splits` replace those of the rows that were added."""
        self._file.flush()
        if splits is not None:
            self._splits = bytearray(map(max, self._splits, splits))
        rows = zip(self._difficulties, self._splits, strict=True)
        levels = number_levels(Counter(value for value, split in rows if split != _SKIPPED))
        self._levels = bytes(levels.get(value, 0) for value in self._difficulties)
        del self._difficulties[:]
        self._content.update(self._splits + self._levels)
        return self._content.digest()

    def pools(self, without: Container[int] = ()) -> Pools:
        pools: dict[tuple[Split, int | None], array[int]] = defaultdict(lambda: array("I"))
        for row, (split, level) in enumerate(zip(self._splits, self._levels, strict=True)):
            if split != _SKIPPED and row not in without:
                pools[SPLITS[split], level].append(row)
                pools[SPLITS[split], None].append(row)
        return dict(pools)

    def __contains__(self, row: int) -> bool:
        return row < len(self) and self._splits[row] != _SKIPPED

    def __getitem__(self, row: int) -> Problem:
        start, end = self._ends[row], self._ends[row + 1]
        return Problem(*orjson.loads(os.pread(self._file.fileno(), end - start, start)))

    def split(self, row: int) -> Split:
        return SPLITS[self._splits[row]]

    def level(self, row: int) -> int:
        return self._levels[row]

    def top_level(self) -> int:
        return max(self._levels)

    def where(self, row: int) -> str:
        place = self._places[row]
        name = self._part_names[bisect(self._part_starts, row) - 1]
        return f"{name}, line {place}" if place > 0 else f"{name}, row {-place}"

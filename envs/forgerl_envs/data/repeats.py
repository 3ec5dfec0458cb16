"""Finds rows that share a prompt: those whose answers differ, and those that cross splits."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from forgerl_envs.data.judges import Judge
from forgerl_envs.data.table import Problem, Table

_BUCKETS = 256


def plain(prompt: str) -> str:
    return " ".join(prompt.casefold().split())


class Conflict(NamedTuple):
    """Rows that show one prompt. No reply is right for both `one` and `other`."""

    one: int
    other: int
    rows: list[int]


class Repeats:
    """Keeps 16 bytes for each row. A dict of the hashes would take several times that."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._buckets = [array("q") for _ in range(_BUCKETS)]

    def add(self, row: int, plain_prompt: str) -> None:
        code = hash(plain_prompt)
        self._buckets[code % _BUCKETS].extend((code, row))

    def leaks(self) -> Iterator[int]:
        """The rows of `train` whose prompt is also held out, whatever its case and spacing."""
        table = self._table
        for rows in self._groups():
            trained = [row for row in rows if table.split(row) == "train"]
            if 0 < len(trained) < len(rows):
                held = {plain(table[row].prompt) for row in rows if table.split(row) != "train"}
                yield from (row for row in trained if plain(table[row].prompt) in held)

    def conflicts(self, judge: Judge) -> list[Conflict]:
        found = []
        for rows in self._groups():
            by_prompt: dict[str, list[int]] = defaultdict(list)
            firsts: dict[str, Problem] = {}
            differing: dict[str, int] = {}
            for row in rows:
                problem = self._table[row]
                first = firsts.setdefault(problem.prompt, problem)
                by_prompt[problem.prompt].append(row)
                alike = problem.reference == first.reference or problem.prompt in differing
                if not alike and not judge.agrees(first, problem):
                    differing[problem.prompt] = row
            found += [Conflict(by_prompt[p][0], row, by_prompt[p]) for p, row in differing.items()]
        return sorted(found)

    def _groups(self) -> Iterator[list[int]]:
        """Rows of one hash, in an order that differs between processes."""
        for bucket in self._buckets:
            if len(set(codes := bucket[::2])) < len(codes):
                rows: dict[int, list[int]] = defaultdict(list)
                for code, row in zip(codes, bucket[1::2], strict=True):
                    rows[code].append(row)
                yield from (group for group in rows.values() if len(group) > 1)

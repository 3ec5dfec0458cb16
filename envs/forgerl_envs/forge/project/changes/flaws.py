"""The ways in which a real change can be got wrong: a part left out, or a changed line altered.

These are only candidates. The tests say which of them are faults.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from forgerl_envs.core.runner import Effect, Runner
from forgerl_envs.forge.project.changes.diffs import write_diff
from forgerl_envs.forge.project.changes.restyling import prose_lines
from forgerl_envs.keyed import Key
from forgerl_envs.repo import mutations
from forgerl_envs.repo.commits.reading import Hunk, hunks
from forgerl_envs.repo.corpus import Corpus
from forgerl_envs.repo.syntax import SourceFile, parse

MOST_CANDIDATES = 12
_LONGEST = 190
"""In lines of a diff. With its rewrites, it must fit on the page that `inspect` shows."""
_LONGEST_QUOTE = 200
_LEFT_OUT = (ast.If, ast.Expr, ast.Assign, ast.AugAssign, ast.For, ast.Raise)


class Flaw(NamedTuple):
    """In one file of the real change, the characters from `start` to `end` become `text`."""

    path: str
    start: int
    end: int
    text: str
    omits: bool

    def applied_to(self, real: str) -> str:
        return real[: self.start] + self.text + real[self.end :]

    def described(self, real: str) -> str:
        start = self.start if self.omits else real.rfind("\n", 0, self.start) + 1
        end = self.end if self.omits else f"{real}\n".find("\n", self.end)
        lost = " ".join(real[start:end].split())[:_LONGEST_QUOTE]
        if not lost:
            return f"`{' '.join(self.text.split())[:_LONGEST_QUOTE]}` had to go from {self.path}"
        return f"{self.path} lacked `{lost}`" if self.omits else f"it should be `{lost}`"


@dataclass(frozen=True)
class ListFlaws(Effect[tuple[Flaw, ...]]):
    """The same few for a snapshot in every episode, so that their test runs are shared.

    A commit that is too long has none.
    """

    kind = "flaws"

    corpus: Corpus

    def key(self) -> str:
        return self.corpus.version

    async def perform(self, runner: Runner) -> tuple[Flaw, ...]:
        return await runner.compute(_candidates, self.corpus)


def _candidates(corpus: Corpus) -> tuple[Flaw, ...]:
    assert corpus.index.commit is not None
    before = corpus.index.commit.before
    if write_diff(before, {path: corpus.sources[path] for path in before}).count("\n") > _LONGEST:
        return ()
    files = [_File(p, old, corpus.sources[p]) for p, old in before.items()]
    written, key = sum(len(each.added) for each in files), Key().fold(corpus.version)
    kinds = (
        [flaw for each in files for flaw in each.alterations()],
        [flaw for each in files for flaw in each.hunks_undone(written)],
        [flaw for each in files for flaw in each.statements_left_out(written)],
    )
    orders = (sorted(kind, key=lambda flaw: key.fold(*flaw[:4]).digest) for kind in kinds)
    in_turn = dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*orders))))
    valid = (flaw for flaw in in_turn if parse(flaw.applied_to(corpus.sources[flaw.path])))
    return tuple(islice(valid, MOST_CANDIDATES))


class _File:
    """One file of a change. An omission leaves at least half of the lines of code `written`."""

    def __init__(self, path: str, before: str, after: str) -> None:
        self.path, self.old, self.new = path, SourceFile(before), SourceFile(after)
        was_prose, is_prose = prose_lines(self.old), prose_lines(self.new)
        every = hunks(self.old.lines, self.new.lines)
        self.hunks = [h for h in every if {*h.old} - was_prose or {*h.new} - is_prose]
        self.added = {at for hunk in every for at in hunk.new} - is_prose
        """The lines of code that it writes, counted from 0."""

    def alterations(self) -> Iterator[Flaw]:
        for found in self.new.functions:
            if self.added.isdisjoint(range(found.first - 1, found.last)):
                continue
            for edit in mutations.mutants(self.new, found):
                if edit.text and self.new.text.count("\n", 0, edit.start) in self.added:
                    yield Flaw(self.path, edit.start, edit.end, edit.text, omits=False)

    def hunks_undone(self, written: int) -> Iterator[Flaw]:
        for hunk in self.hunks:
            if 2 * len(self.added.intersection(hunk.new)) <= written > 0:
                yield self._undone(hunk)

    def statements_left_out(self, written: int) -> Iterator[Flaw]:
        nodes = (n for found in self.new.functions for n in found.statements())
        for node in (n for n in nodes if isinstance(n, _LEFT_OUT) and n.lineno - 1 in self.added):
            lines = range(node.lineno - 1, node.end_lineno or node.lineno)
            if any(h.new.start <= lines.start and lines.stop <= h.new.stop for h in self.hunks):
                while self.new.lines[lines.start - 1].lstrip().startswith("#"):
                    lines = range(lines.start - 1, lines.stop)  # Its comment would tell.
                if not self.new.lines[lines.start - 1].strip():
                    lines = range(lines.start - 1, lines.stop)  # So would two blank lines.
                if 2 * len(self.added.intersection(lines)) <= written:
                    yield self._undone(Hunk(range(0), lines))

    def _undone(self, hunk: Hunk) -> Flaw:
        start, end = (self.new.line_end(at) + 1 for at in (hunk.new.start, hunk.new.stop))
        text = "".join(f"{self.old.lines[at]}\n" for at in hunk.old)
        return Flaw(self.path, start, end, text, omits=True)

"""An episode on a repository's commits, as its templates want it.

Until the end, all code comes from what the manager has paid to see, and none from the snapshot.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from forgerl_envs.forge.game.files import PAGE, diff_counts, diff_price, numbered
from forgerl_envs.forge.game.legality import refusal
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.state import Passage, State
from forgerl_envs.forge.project import Task
from forgerl_server.web import listing

_NUMBERED = re.compile(r"(\d+)\| (.*)")
_HUNK = re.compile(r"@@ \S+ \+(\d+),(\d+) @@")
_FURTHER = re.compile(r"`(inspect .*)`")
_AROUND_A_HUNK = 15


class Page(NamedTuple):
    """What one inspection showed."""

    path: str
    lines: list[listing.Line]
    moves: Mapping[int, str]
    """By the line of a hunk's header, the move that shows the source around the hunk."""
    further: str | None
    """The move that shows the next lines."""


class Delivered(NamedTuple):
    task: Task
    counts: Mapping[str, tuple[int, int]]
    price: int
    page: Page | None
    """None while the diff is unread."""


@dataclass(frozen=True)
class Review:
    """`opened` is the path of the diff that the visitor picked, if any."""

    state: State
    before: State | None
    opened: str | None = None

    @cached_property
    def written(self) -> list[Task]:
        state = self.state
        return [state.project.task(task) for task in state.order if state.work[task].code]

    @cached_property
    def task(self) -> Task | None:
        """The one that was picked, or just read, or is current, or else the first with a diff."""
        state = self.state
        paths = (self.newest and self.newest.inspected, self.opened)
        picked = [task for path in paths for task in self.written if task.path == path]
        read = state.diffs_read - self.before.diffs_read if self.before else ()
        tasks = [*picked, *(state.project.task(each) for each in (*read, state.current) if each)]
        return next(iter(tasks or self.written), None)

    @cached_property
    def delivered(self) -> Delivered | None:
        state, task = self.state, self.task
        if not (task and (code := state.work[task.id].code)):
            return None
        page = None
        if state.outcome or task.id in state.diffs_read:
            size = len(code.text) if state.outcome else PAGE
            page = page_of(numbered(code.path, code.text, size=size))
        return Delivered(task, diff_counts(code.text), diff_price(code), page)

    @property
    def passages(self) -> list[Passage]:
        """The newest first. A diff has a place of its own."""
        diffs = {task.path for task in self.written}
        return [each for each in self.state.passages[::-1] if each.inspected not in diffs]

    @property
    def newest(self) -> Passage | None:
        """The passage that the last move bought."""
        passages = self.state.passages
        is_new = passages and self.before and passages != self.before.passages
        return passages[-1] if is_new else None

    @property
    def just_read(self) -> bool:
        return self.before is not None and self.before.diffs_read != self.state.diffs_read

    def refusal(self, move: str) -> str | None:
        """Why the task in view cannot be given this move."""
        return refusal(self.state, Move(move), self.task.id if self.task else None)


def page_of(shown: str) -> Page:
    """From the text of `numbered`, which leaves out blank lines."""
    path, *rows = shown.split("\n")
    texts = {int(found[1]): found[2] for row in rows if (found := _NUMBERED.fullmatch(row))}
    first = min(texts, default=1)
    lines = [texts.get(number, "") for number in range(first, max(texts, default=0) + 1)]
    further = _FURTHER.search(rows[-1]) if len(rows) > len(texts) else None
    if not path.endswith(".diff"):
        return Page(path, listing.fragment(lines, path, first), {}, further and further[1])
    moves, file = {}, ""
    for number, text in texts.items():
        if text.startswith("+++ b/"):
            file = text.removeprefix("+++ b/")
        elif file and (hunk := _HUNK.match(text)):
            start, stop = int(hunk[1]), int(hunk[1]) + int(hunk[2])
            moves[number] = (
                f"inspect {file}:{max(start - _AROUND_A_HUNK, 1)}-{stop + _AROUND_A_HUNK}"
            )
    return Page(path, listing.unified(lines, first), moves, further and further[1])

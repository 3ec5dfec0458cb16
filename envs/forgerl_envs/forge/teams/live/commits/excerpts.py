"""The parts of a commit's files that a live coder is shown, since a file may be very long.

They are the places where the change belongs, and the code that is named there. The real change
only chooses them: none of its lines is shown.
"""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, pairwise

from forgerl_envs.forge.project.changes.change import Change
from forgerl_envs.forge.teams.live.edits import Draft
from forgerl_envs.repo.commits.reading import hunks
from forgerl_envs.repo.syntax import Found, SourceFile

_WHOLE_FILE = 5000
_NAMED_CODE = 4000
"""In characters, like `_WHOLE_FILE`. A task's files share it."""
_AROUND = 10
_IN_FUNCTION = 80
"""So many lines are shown on each side of a change, and so many of the function that it is in."""
_WORD = re.compile(r"[A-Za-z_]\w{2,}")
_CODE_NAME = re.compile(r"\b(?!__)(?:\w+(?=\()|(?=\w*_)\w+)")
_parsed = lru_cache(maxsize=8)(SourceFile)


def drafts_of(change: Change, diff: str, asked: str) -> dict[str, Draft]:
    """The files after the coder's `diff`. The functions that `asked` names are shown first."""
    drafts, room = {}, _NAMED_CODE // len(change.commit.before)
    for path, text in change.after(diff).items():
        old = _parsed(change.commit.before[path])
        real = change.corpus.sources[path].split("\n")
        shown = _lines_to_show(old, real, change.commit.statement, asked, room)
        seen, lines = [at in shown for at in range(len(old.lines))], text.split("\n")
        for gone, come in reversed(hunks(old.lines, lines)):
            seen[gone.start : gone.stop] = [True] * len(come)
        drafts[path] = Draft(text, {at for at, is_seen in enumerate(seen) if not is_seen})
    return drafts


def named_elsewhere(change: Change, asked: str) -> Iterator[tuple[str, str]]:
    """The place and source of functions in other files that `asked` or the statement names.

    A name counts if it is called or has an underscore, since others may be plain words.
    """
    corpus, room = change.corpus, _NAMED_CODE
    names = set(_CODE_NAME.findall(f"{asked}\n{change.commit.statement}"))
    for path in sorted({*corpus.index.setup.sources} - change.commit.before.keys()):
        if names.isdisjoint(re.findall(r"def (\w+)", corpus.sources[path])):
            continue
        file = _parsed(corpus.sources[path])
        for found in (each for each in file.functions if each.node.name in names):
            source = "\n".join(file.lines[found.first - 1 : found.last])
            if len(source) <= room:
                room -= len(source)
                yield f"{path}, {found.name}", source


def excerpt(draft: Draft) -> str:
    lines, parts = draft.text.split("\n"), []
    for unseen, group in groupby(range(len(lines)), draft.unseen.__contains__):
        run = [lines[at] for at in group]
        hidden = unseen and any(map(str.strip, run))
        parts += [f"[{len(run)} lines are not shown]"] if hidden else run
    return "\n".join(parts)


def _lines_to_show(
    old: SourceFile, real: list[str], statement: str, asked: str, room: int
) -> set[int]:
    if len(old.text) <= _WHOLE_FILE:
        return set(range(len(old.lines)))
    changed = hunks(old.lines, real)
    shown = {at for h in changed for at in range(h.old.start - _AROUND, h.old.stop + _AROUND)}
    touched = [f for f in old.functions if any(_within(h.old, f) for h in changed)]
    for found in touched:
        near = (h.old for h in changed if _within(h.old, found))
        wide = {at for n in near for at in range(n.start - _IN_FUNCTION, n.stop + _IN_FUNCTION)}
        shown.update(wide.intersection(_span(found)))
    written = "\n".join(real[at] for hunk in changed for at in hunk.new)
    for found in _named(old, touched, (asked, statement, written)):
        size = sum(len(old.lines[at]) + 1 for at in _span(found) if at not in shown)
        if size <= room:
            shown.update(_span(found))
            room -= size
    for found in old.functions:
        if not shown.isdisjoint(_span(found)):
            shown.update(_signature(found))
    for node in old.tree.body:
        span = range(node.lineno - 1, node.end_lineno or node.lineno)
        if isinstance(node, ast.Import | ast.ImportFrom):
            shown.update(span)
        elif isinstance(node, ast.ClassDef) and not shown.isdisjoint(span):
            shown.add(span.start)
    gaps = (range(a + 1, b) for a, b in pairwise(sorted({-1, *shown})))
    return shown.union(*(gap for gap in gaps if len(gap) <= _AROUND))


def _named(old: SourceFile, touched: list[Found], texts: tuple[str, ...]) -> Iterator[Found]:
    """The functions that each text names: first those of the touched classes, and short ones."""
    classes = {found.classes for found in touched}
    ranked = sorted(old.functions, key=lambda f: (f.classes not in classes, f.last - f.first))
    for text in texts:
        words = set(_WORD.findall(text))
        for found in ranked:
            owned = not found.classes or found.classes in classes or found.classes[-1] in words
            if owned and found.node.name in words:
                yield found
    yield from (f for f in ranked if f.classes in classes and f.node.name == "__init__")


def _within(lines: range, found: Found) -> bool:
    return lines.start <= found.last and max(lines.stop, lines.start + 1) >= found.first


def _span(found: Found) -> range:
    return range(found.first - 1, found.last)


def _signature(found: Found) -> range:
    return range(found.first - 1, max(found.node.body[0].lineno - 1, found.node.lineno))

"""A change as a unified diff, which is the text that the coder delivers."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from forgerl_envs.repo.commits.reading import hunks
from forgerl_envs.repo.corpus import Overlay
from forgerl_envs.repo.syntax import parse

_CONTEXT = 4
_HEADER = re.compile(r"@@ -(\d+),(\d+) \+\d+,(\d+) @@")
_DEFINITION = re.compile(r"( *)((?:async )?def \w+|class \w+)")


def write_diff(before: Overlay, after: Overlay) -> str:
    """Each hunk's header names the class and the function that it is in."""
    lines = []
    for path in sorted(after):
        if after[path] != before[path]:
            lines += [f"--- a/{path}", f"+++ b/{path}"]
            lines += _hunk_lines(before[path].split("\n"), after[path].split("\n"))
    return "".join(f"{line}\n" for line in lines)


def _hunk_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    groups: list[list[tuple[range, range]]] = []
    for hunk in hunks(old, new):
        if not groups or hunk.old.start - groups[-1][-1][0].stop > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(hunk)
    for group in groups:
        (first, first_new), last = group[0], group[-1][0]
        start, stop = max(first.start - _CONTEXT, 0), min(last.stop + _CONTEXT, len(old))
        body, at = list[str](), start
        for gone, come in group:
            body += [f" {line}" for line in old[at : gone.start]]
            body += [*(f"-{old[n]}" for n in gone), *(f"+{new[n]}" for n in come)]
            at = gone.stop
        body += [f" {line}" for line in old[at:stop]]
        new_start, new_size = start + first_new.start - first.start, sum(x[0] != "-" for x in body)
        place = _enclosing(new, first_new.start)
        yield f"@@ -{start + 1},{stop - start} +{new_start + 1},{new_size} @@ {place}".rstrip()
        yield from body


def _enclosing(lines: Sequence[str], at: int) -> str:
    own = next((line for line in lines[at:] if line.strip()), "")
    names, depth = [], len(own) - len(own.lstrip())
    for line in reversed(lines[:at]):
        if (found := _DEFINITION.match(line)) and len(found[1]) < depth:
            names.append(found[2])
            depth = len(found[1])
    return ": ".join(reversed(names))


def apply_diff(before: Overlay, diff: str) -> dict[str, str]:
    """All the files of `before`, after a diff that `write_diff` made from them."""
    files, path, shift = {name: text.split("\n") for name, text in before.items()}, "", 0
    lines = iter(diff.split("\n"))
    for line in lines:
        if line.startswith("+++ b/"):
            path, shift = line.removeprefix("+++ b/"), 0
        elif header := _HEADER.match(line):
            start, old_size, new_size = map(int, header.groups())
            new, old_left = list[str](), old_size
            while old_left or len(new) < new_size:
                body = next(lines)
                old_left -= body[0] != "+"
                new += [body[1:]] * (body[0] != "-")
            files[path][start - 1 + shift : start - 1 + shift + old_size] = new
            shift += new_size - old_size
    return {name: "\n".join(each) for name, each in files.items()}


@lru_cache(maxsize=16)
def carried(base: str, edited: str, later: str) -> str:
    """`later` with the edits from `base` to `edited`, wherever it still has the lines of `base`."""
    old, new, lines = base.split("\n"), edited.split("\n"), later.split("\n")
    since = hunks(old, lines)
    for gone, come in reversed(hunks(old, new)):
        if not any(each.old.start < gone.stop and gone.start < each.old.stop for each in since):
            shift = sum(len(h.new) - len(h.old) for h in since if h.old.stop <= gone.start)
            lines[gone.start + shift : gone.stop + shift] = new[come.start : come.stop]
    return text if parse(text := "\n".join(lines)) else later

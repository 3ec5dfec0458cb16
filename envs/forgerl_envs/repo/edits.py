"""The edits that turn one text into another, as `edit_file` takes them."""

import difflib
from collections.abc import Iterable
from itertools import takewhile


def first_edit(text: str, target: str) -> tuple[str, str]:
    """The first stretch of lines that differs, with enough around it to occur just once."""
    if not text:
        return "", target
    lines, start, before, after = _middles(text, target)
    hunk = next(iter(difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(2)))
    _, _, removed, _, added = [change for change in hunk if change[0] != "equal"][-1]
    return _widened(lines, start, start + removed, after[:added])


def whole_edit(text: str, target: str) -> tuple[str, str]:
    """One edit that makes all the changes."""
    lines, start, before, after = _middles(text, target)
    return _widened(lines, start, start + len(before), after)


def _middles(text: str, target: str) -> tuple[list[str], int, list[str], list[str]]:
    """The text's lines, how many open both texts, and what each has between the shared ends."""
    lines, wanted = text.splitlines(keepends=True), target.splitlines(keepends=True)
    start = shared(lines, wanted)
    tail = shared(reversed(lines[start:]), reversed(wanted[start:]))
    return lines, start, lines[start : len(lines) - tail], wanted[start : len(wanted) - tail]


def _widened(lines: list[str], start: int, end: int, replacement: list[str]) -> tuple[str, str]:
    text = "".join(lines)
    for margin in range(2 * len(lines) + 1):
        before = lines[max(start - (margin + 1) // 2, 0) : start]
        after = lines[end : end + margin // 2]
        old = "".join(before + lines[start:end] + after)
        if old and text.find(old) == text.rfind(old):
            break
    return old, "".join(before + replacement + after)


def shared(one: Iterable[str], other: Iterable[str]) -> int:
    """How many items both begin with."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))

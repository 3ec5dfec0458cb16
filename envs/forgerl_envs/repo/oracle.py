"""The edits that turn one text into another, as `edit_file` takes them."""

import difflib
from collections.abc import Iterable
from itertools import takewhile

from forgerl.actions import tool_call
from forgerl_envs.repo.workspace import Workspace


def next_call(workspace: Workspace) -> str:
    """Towards the original, which has no overlay."""
    for path, text in sorted(workspace.overlay.items()):
        old, new = first_edit(text, workspace.corpus.sources[path])
        return tool_call("edit_file", {"path": path, "old": old, "new": new})
    return tool_call("submit")


def first_edit(text: str, target: str) -> tuple[str, str]:
    """The first stretch of lines that differs, with enough around it to occur just once."""
    lines, wanted = text.splitlines(keepends=True), target.splitlines(keepends=True)
    start = _shared(lines, wanted)
    shared = _shared(reversed(lines[start:]), reversed(wanted[start:]))
    before, after = (side[start : len(side) - shared] for side in (lines, wanted))
    matcher = difflib.SequenceMatcher(None, before, after)
    hunk = next(iter(matcher.get_grouped_opcodes(2)))
    end, replacement = start + hunk[-1][2], wanted[start : start + hunk[-1][4]]
    for margin in range(len(lines) + 1):
        before, after = lines[max(start - margin, 0) : start], lines[end : end + margin]
        old = "".join(before + lines[start:end] + after)
        if old and text.find(old) == text.rfind(old):
            break
    return old, "".join(before + replacement + after)


def _shared(one: Iterable[str], other: Iterable[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))

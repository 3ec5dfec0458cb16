"""The SEARCH and REPLACE blocks of a reply, and the files that they make."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from forgerl_envs.answers.code_blocks import fenced_blocks
from forgerl_envs.forge.project.review import parse
from forgerl_envs.forge.teams.live.replies import Unusable
from forgerl_envs.llm.endpoint import Completion

_OPENING = re.compile(r"^<{5,9} ?SEARCH[ \t]*\n", re.MULTILINE)
_EDIT = re.compile(r"(.*?)^={7}[ \t]*\n(.*?)^>{5,9} ?REPLACE", re.MULTILINE | re.DOTALL)
_PATH = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.py\b")
_HEADING = re.compile(r"(?i)\W{0,12}(?:(?:new )?file|path|python)?\W{0,6}\w[\w./-]*\.py\W{0,6}")
_MOST_EDITS = 100


class _Edit(NamedTuple):
    number: int
    lead: str
    """What the reply says between the last edit and this one."""
    old: str
    new: str


@dataclass
class Draft:
    """A file that is being edited. `unseen` holds the lines, from 0, that the model did not get."""

    text: str
    unseen: Collection[int] = ()

    def places(self, old: str) -> list[int]:
        """The lines at which `old` starts. Those that the model saw count before all others."""
        lines, wanted = self.text.split("\n"), old.split("\n")[:-1]
        starts = (at for at, line in enumerate(lines) if line == wanted[0])
        found = [at for at in starts if lines[at : at + len(wanted)] == wanted]
        return [at for at in found if at not in self.unseen] or found

    def apply(self, edit: _Edit) -> None:
        if self.text and not self.text.endswith("\n"):
            self.text += "\n"
        if not edit.old.strip():
            self.text += edit.new
            return
        if len(found := self.places(edit.old)) != 1:
            raise Unusable(
                f"the SEARCH lines of edit {edit.number} occur {len(found)} times, and not once"
            )
        lines, start = self.text.split("\n"), found[0]
        stop, new = start + edit.old.count("\n"), edit.new.split("\n")[:-1]
        self.text = "\n".join([*lines[:start], *new, *lines[stop:]])
        shift = len(new) - (stop - start)
        self.unseen = {n + shift * (n >= stop) for n in self.unseen if not start <= n < stop}


def has_edits(reply: str) -> bool:
    return _OPENING.search(reply) is not None


def edited(source: str, reply: Completion) -> str:
    """One file, after all the edits."""
    draft = Draft(source)
    for edit in _edits(reply):
        draft.apply(edit)
    if parse(draft.text) is None:
        raise Unusable("with its edits the file is not valid Python")
    return draft.text


def edited_files(drafts: Mapping[str, Draft], reply: Completion) -> dict[str, str]:
    """Several files, after edits that each follow their file's path.

    An edit with no path is for the last file that was named, or else the one that has its lines.
    """
    path = None
    for edit in _edits(reply):
        path = _named(edit.lead, drafts) or path
        drafts[_file_for(edit, path, drafts)].apply(edit)
    for name, source in _whole_files(reply.text, drafts):
        drafts[name].text = source
    for name, draft in drafts.items():
        if parse(draft.text) is None:
            raise Unusable(f"with its edits {name} is not valid Python")
    return {name: draft.text for name, draft in drafts.items()}


def _edits(reply: Completion) -> Iterator[_Edit]:
    if reply.cut_off:
        raise Unusable("its last edits may be missing")
    lead, *blocks = _OPENING.split(reply.text)
    if len(blocks) > _MOST_EDITS:
        raise Unusable(f"it has more than {_MOST_EDITS} edits")
    for number, block in enumerate(blocks, 1):
        if not (edit := _EDIT.match(block)):
            raise Unusable(f"edit {number} lacks its ======= or its >>>>>>> REPLACE")
        yield _Edit(number, lead, *edit.groups())
        lead = block[edit.end() :]


def _named(lead: str, paths: Collection[str]) -> str | None:
    """The last of the files that the text names. Any other file may not stand as a heading."""
    for line in reversed(lead.split("\n")):
        for name in reversed(_PATH.findall(line)):
            tail = "/" + re.sub(r"^(?:[ab.]/)", "", name)
            ends = [p for p in paths if f"/{p}".endswith(tail) or tail.endswith(f"/{p}")]
            if name in paths or len(ends) == 1:
                return name if name in paths else ends[0]
            if _HEADING.fullmatch(line.strip()):
                raise Unusable(f"it edits {name}, and may edit only {', '.join(paths)}")
    return None


def _file_for(edit: _Edit, named: str | None, drafts: Mapping[str, Draft]) -> str:
    if named or len(drafts) == 1:
        return named or next(iter(drafts))
    fitting = [p for p, draft in drafts.items() if edit.old.strip() and draft.places(edit.old)]
    if len(fitting) != 1:
        raise Unusable(f"edit {edit.number} does not follow the path of its file")
    return fitting[0]


def _whole_files(reply: str, drafts: Mapping[str, Draft]) -> Iterator[tuple[str, str]]:
    """Files that are still empty, and that the reply gives as a plain block after their path."""
    for block in fenced_blocks(reply) if any(not d.text for d in drafts.values()) else ():
        if block.closed and block.code.strip() and not has_edits(f"{block.code}\n"):
            lead = reply.partition(block.code)[0].rsplit("\n", 4)[-4:]
            name = _named("\n".join(lead), drafts)
            if name and not drafts[name].text:
                yield name, block.code.rstrip("\n") + "\n"

"""Reads the place that a note names. Only the first counts, so listing many gains nothing."""

import re
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from forgerl_envs.forge.project import Artefact, Project


class Kind(StrEnum):
    LINE = "line"
    REQUIREMENT = "requirement"
    TASK = "task"


class Place(NamedTuple):
    kind: Kind
    name: str
    """`line 12`, `R7` or `T3`."""
    line: int = 0
    """0 for a line of another file than the agent's own."""


_MENTION = re.compile(
    r"""
    (?<![\w./-])(?P<path>[\w./-]++(?:::[\w.]++)?)(?<=\w)[`'"]?(?::|\#L|,?\ lines?\ )(?P<at>\d{1,6})
    | (?:\b(?:lines?|ln)[ .:\#*`]{0,4}|\bL|\A\#?(?=\d{1,6}\s*(?:$|[:,.|-])))(?P<line>\d{1,6})\b
    | \b(?:R-?|req(?:uirement)?[ .\#]{1,2}R?)(?P<requirement>\d{1,6})\b
    | \b(?:T|task[ \#]{1,2}T?)(?P<task>\d{1,6})\b
    | \b(?P<test>[a-z0-9]++_\w++)(?!\.py)
    | (?<![\w./-])(?P<module>[\w./-]+\.py(?:::[\w.]*\w)?)
    """,
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_QUOTED = re.compile(r"`+([^`]{4,})`|\"([^\"]{4,})\"")
_FILE = re.compile(r"\.(py|md)\b")


def first_place(
    note: str, kinds: Collection[Kind], artefact: Artefact, project: Project
) -> Place | None:
    """The first place of these kinds. Failing that, the first quotation of exactly one line."""
    for found in _MENTION.finditer(note):
        place = _place(found, artefact, project)
        if place and place.kind in kinds:
            return place
    quotations = [(found[1] or found[2]).strip() for found in _QUOTED.finditer(note)]
    for text in (*quotations, note.strip()):
        if Kind.LINE in kinds and (place := _line_with(text, artefact)):
            return place
        stated = [each.id for each in project.requirements if text in each.text]
        if Kind.REQUIREMENT in kinds and len(stated) == 1:
            return Place(Kind.REQUIREMENT, stated[0])
    return None


def _place(found: re.Match[str], artefact: Artefact, project: Project) -> Place | None:
    if number := found["at"] or found["line"]:
        path = (found["path"] or "").removeprefix("./")
        if _FILE.search(path) and path.lower() not in artefact.path.lower():
            return Place(Kind.LINE, f"{path[-80:]}:{int(number)}")
        if found["at"] and not _FILE.search(path) and not re.search("line", found[0], re.I):
            return None  # Such as the slice `[first:5]`.
        return Place(Kind.LINE, f"line {int(number)}", int(number))
    if found["requirement"]:
        return Place(Kind.REQUIREMENT, f"R{int(found['requirement'])}")
    if found["task"]:
        return Place(Kind.TASK, f"T{int(found['task'])}")
    if found["test"]:
        return _line_with(f"def test_{found['test'].removeprefix('test_')}(", artefact)
    owners = (task.id for task in project.tasks if f"/{task.path}".endswith(f"/{found['module']}"))
    return next((Place(Kind.TASK, task) for task in owners), None)


def _line_with(text: str, artefact: Artefact) -> Place | None:
    numbers = [n for n, line in enumerate(artefact.text.splitlines(), 1) if text in line]
    return Place(Kind.LINE, f"line {numbers[0]}", numbers[0]) if len(numbers) == 1 else None

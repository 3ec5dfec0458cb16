"""The manager's moves, and the reader that finds one in a reply."""

import re
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from forgerl_envs.answers import ChoiceReader, excerpt, unwrap, vocabulary
from forgerl_envs.answers.explicit import Form, Marked, marked_answers
from forgerl_envs.answers.literals import json_fields

MAX_NOTE = 2000
"""A longer note is cut to this many characters."""


class Move(StrEnum):
    INTAKE = "intake"
    ARCHITECT = "architect"
    PLANNER = "planner"
    QA = "qa"
    CODER = "coder"
    RECOVERY = "recovery"
    SECURITY = "security"
    OVERSIGHT = "oversight"
    REVIEWER = "reviewer"
    ACCEPT = "accept"
    SKIP = "skip"
    FINALIZE = "finalize"
    INSPECT = "inspect"
    """Only in the evidence view."""
    RUN = "run"
    """Only on a repository's commits."""


OWN_MOVES = (Move.INSPECT, Move.RUN)
"""The manager does these itself. They are in no phase's table."""


class Order(NamedTuple):
    """A move, the task that it names, a note for the agent, what to inspect, and a script."""

    move: Move
    task: str | None = None
    note: str = ""
    path: str = ""
    script: str = ""


_Part = tuple[str, str]
"""A "move", "task" or "path" that a reply names, and which one."""

_BARE = {move.value: Order(move) for move in Move if move not in OWN_MOVES}

# Full-width letters and invisible marks. NFKC would do more, in quadratic time on some input.
_PLAIN: dict[int, int | None] = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN |= {0x3000: 0x20, 0xA0: 0x20} | dict.fromkeys(map(ord, "\r\ufeff\u200b\u200e\u200f"))

# Every repeat that can backtrack is bounded, so reading takes linear time.
_FLAGS = re.IGNORECASE | re.ASCII
_LABELS = ("action", "move", "answer", "decision", "reply", "next step")
_MARKS = r"""[ \t*_`"'“”‘’()\[\]<>{}$.,;!。]{0,12}+"""
_QUOTES = _MARKS.replace("_", "")
_TASK = r"(?:task[ _#]{0,2}t?|t|#)?(?P<task>\d{1,6})"
_LEAD = rf"[-#>+ \t]{{0,8}}+(?:\d\. )?{_MARKS}(?:(?:delegate|call|run)[_ ](?:to[_ ])?(?:the )?)?"
_PLACE = r"lines? \d|R\d{1,3}\b|test_\w|[\w/]{1,80}\.py\b"
_ORDER = re.compile(
    rf"{_LEAD}{_MARKS}(?P<move>{'|'.join(_BARE)})(?:[_ ](?:agent|task(?![ _#]{{0,2}}t?\d)))?"
    rf"{_MARKS}(?:(?:on |for )?{_TASK}{_MARKS})?"
    rf"(?:(?::|(?<= )[-–—] |(?<= )(?={_PLACE}))(?P<note>.*))?",
    _FLAGS,
)
_PATH = r"\w[\w./:-]{0,199}(?<![.:])"
_INSPECT = re.compile(
    rf"{_LEAD}{_MARKS}inspect(?![a-z]){_QUOTES}(?::{_QUOTES})?(?:(?:the )?file {_QUOTES})?"
    rf"(?:/?(?P<path>{_PATH}){_MARKS}(?:(?::|(?<= )[-–—] |(?<= )to ).*)?)?",
    _FLAGS,
)
_RUN = re.compile(
    rf"[-#>+ \t]{{0,8}}+{_MARKS}run(?: (?:this|the|a|my)(?: script)?| script)?{_MARKS}"
    rf"(?:(?:on |for )?{_TASK}{_MARKS})?(?::(?P<note>.*))?",
    _FLAGS,
)
_INSPECTION = re.compile(rf"\binspect (?:the )?(?:file )?[`'\"*]{{0,2}}({_PATH})", _FLAGS)
_OBJECT = re.compile(r'\{(?:[^{}"\\]|"(?:[^"\\]|\\.)*+")*+\}')
_MENTION = re.compile(
    rf"(?<![^\W_])(?<![\w][/.])({'|'.join(_BARE)})(?![^\W_]|\.\w|/)|\b(?:task |t)(\d{{1,6}})\b",
    _FLAGS,
)
_LABELLED = re.compile(rf"\A[\W_]{{0,8}}(?:next )?(?:{'|'.join(_LABELS)})[*_ ]{{0,3}}[:>]", _FLAGS)
_MAX_LINES = 60
"""Besides its first line, only so many of a reply's last ones may be an order."""


def read_order(text: str, *, inspect: bool = False) -> Order | None:
    """The move that a reply makes. None if it makes none, or hedges.

    The last explicit answer counts, JSON included. With none, a line of its own does, or the last
    sentence. Nothing in a note is read as a move. `inspect` makes that word a move.
    """
    if bare := _BARE.get(text):
        return bare
    order = _Reader(inspect).read(excerpt(text, _LABELS).translate(_PLAIN).strip())
    return order and order._replace(note=order.note[:MAX_NOTE])


def read_run(line: str) -> Order | None:
    """A line that makes the move `run`. Its note is whatever follows a colon."""
    found = _RUN.fullmatch(_LABELLED.sub("", line.rstrip()))
    return found and Order(Move.RUN, _task_id(found["task"]), (found["note"] or "").strip())


class _Reader:
    def __init__(self, inspect: bool) -> None:
        self._inspect = inspect
        self._prose = ChoiceReader(vocabulary(), _LABELS, self._bare, self._mentions)

    def read(self, text: str) -> Order | None:
        objects = [(found.end(), _fields(found[0])) for found in _OBJECT.finditer(text)]
        objects = [(end, fields) for end, fields in objects[-_MAX_LINES:] if "move" in fields]
        objects = [(end, fields) for end, fields in objects if not self._in_note(text, end)]
        answers = marked_answers(text, _LABELS, self._prose.words)
        marked = next((answer for answer in answers if self._counts(text, answer)), None)
        if objects and (not marked or marked.start < objects[-1][0]):
            return self._from_json(objects[-1][1])
        if not marked or marked.form is Form.UNMARKED:
            return self._unmarked(marked.content if marked else text)
        content = marked.content.strip()
        first, _, rest = content.partition("\n")
        order = self._line(first) or self._line(unwrap(first))
        if order and order.note:
            return _noted(order, rest)
        return _order(self._prose.read_marked(marked))

    def _counts(self, text: str, answer: Marked) -> bool:
        if self._in_note(text, answer.start):
            return False
        return answer.form is not Form.PHRASE or self._prose.is_answer(answer)

    def _in_note(self, text: str, at: int) -> bool:
        before = _LABELLED.sub("", text[text.rfind("\n", 0, at) + 1 : at])
        order = _ORDER.fullmatch(before)
        return bool(order and order["note"] is not None)

    def _unmarked(self, text: str) -> Order | None:
        lines = text.removesuffix("```").rstrip().split("\n")
        places = sorted({0, *range(len(lines))[-_MAX_LINES:]})
        orders = {at: order for at in places if (order := self._line(lines[at]))}
        last = max(orders, default=-1)
        if last < 0 or not (orders[last].note or last == len(lines) - 1):
            return _order(self._prose.read_unmarked(text).named)
        order, rest = orders[last], "\n".join(lines[last + 1 :])
        if not order.note:
            rival = orders.get(last - 1)
            return None if rival and not rival.note and rival != order else order
        # Lines with notes may be a list of options, and the choice may stand before or after them.
        comment = rest if last else rest.partition("\n\n")[2]
        after = self._prose.read_unmarked(comment)
        before = self._prose.read_unmarked("\n".join(lines[:last]))
        others = [said for said in (after, before) if said.decided or said.bare]
        if any(one.move is not order.move for one in orders.values()):
            return _order(after.named) if after.decided else None
        if any(_moves(said.named) - {order.move} for said in others):
            return _order(after.named) if after.decided else None
        return _noted(order, rest)

    def _line(self, line: str) -> Order | None:
        if match := _ORDER.fullmatch(line.rstrip()):
            note = (match["note"] or "").strip()
            return Order(Move(match["move"].lower()), _task_id(match["task"]), note)
        match = _INSPECT.fullmatch(line.rstrip()) if self._inspect else None
        return match and Order(Move.INSPECT, path=match["path"] or "")

    def _from_json(self, fields: dict[str, str]) -> Order | None:
        order = self._line(fields["move"].partition("\n")[0])
        task = re.fullmatch(_TASK, fields.get("task") or fields.get("task_id", ""), _FLAGS)
        return order and Order(
            order.move,
            _task_id(task["task"]) if task else order.task,
            fields.get("note", order.note),
            fields.get("path", order.path) if order.move is Move.INSPECT else "",
        )

    def _bare(self, text: str) -> set[_Part]:
        order = self._line(text)
        if not order or order.note:
            return set()
        parts = {("move", order.move.value), ("task", order.task or ""), ("path", order.path)}
        return {part for part in parts if part[1]}

    def _mentions(self, clause: str) -> set[_Part]:
        found: set[_Part] = set()
        for path in _INSPECTION.findall(clause) if self._inspect else ():
            found |= {("move", Move.INSPECT.value), ("path", path)}
        for word, number in _MENTION.findall(_INSPECTION.sub("", clause) if found else clause):
            found.add(("move", word.lower()) if word else ("task", f"T{int(number)}"))
        return found if _moves(found) else set()


def _moves(parts: Collection[_Part]) -> set[str]:
    return {value for kind, value in parts if kind == "move"}


def _order(parts: Collection[_Part]) -> Order | None:
    """None if any part is named twice."""
    named = dict(parts)
    if len(named) < len(parts) or not named:
        return None
    return Order(Move(named["move"]), named.get("task"), path=named.get("path", ""))


def _noted(order: Order, more: str) -> Order:
    return order._replace(note=f"{order.note}\n{more}".strip().removesuffix("```").strip())


def _fields(body: str) -> dict[str, str]:
    """A JSON object's fields, with the one that holds its move as `move`."""
    fields = {name: value.strip() for name, value, _ in json_fields(body)}
    said = next(filter(None, map(fields.get, ("action", "move", "answer", "text"))), None)
    return fields | {"move": said} if said else {}


def _task_id(number: str | None) -> str | None:
    return f"T{int(number)}" if number else None

"""The manager's twelve moves, and the reader that finds one in a reply."""

import json
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from forgerl_envs.answers import without_thinking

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


class Order(NamedTuple):
    """A move, the task that it names, and a note for the agent."""

    move: Move
    task: str | None = None
    note: str = ""


_BARE = {move.value: Order(move) for move in Move}

# Full-width letters and invisible marks. NFKC would do more, in quadratic time on some input.
_PLAIN: dict[int, int | None] = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN |= {0x3000: 0x20, 0xA0: 0x20} | dict.fromkeys(map(ord, "\r\ufeff\u200b\u200e\u200f"))

# Every repeat that can backtrack is bounded, so reading takes linear time.
_FLAGS = re.IGNORECASE | re.ASCII
_WORDS = "|".join(Move)
_MARKS = r"""[ \t*_`"'“”‘’()\[\]<>{}$.,;!。]{0,12}+"""
_TASK = r"(?:task[ _#]{0,2}t?|t|#)?(?P<task>\d{1,6})"
_ORDER = (
    rf"[-#>+ \t]{{0,8}}+(?:\d\. )?{_MARKS}(?:(?:delegate|call|run)[_ ](?:to[_ ])?(?:the )?)?"
    rf"{_MARKS}(?P<move>{_WORDS})(?:[_ ](?:agent|task(?![ _#]{{0,2}}t?\d)))?{_MARKS}"
    rf"(?:(?:on |for )?{_TASK}{_MARKS})?(?:(?::|(?<= )[-–—] )(?P<note>[^\n]*))?$"
)
_LABEL = r"(?:action|move|answer|decision|reply|(?<=next )step)"
_LINE = re.compile(f"^{_ORDER}", _FLAGS | re.MULTILINE)
_LABELLED = re.compile(
    rf"(?<![a-z]){_LABEL}[*_]{{0,3}}(?: ?[:=]| is:?)[*_\s]{{0,8}}+{_ORDER}", _FLAGS | re.MULTILINE
)
_ENCLOSED = re.compile(
    r"<(?:answer|action|move)>([^<]*+)|\\boxed\{(?:\\\w{1,10}\{)?([^{}]*+)", _FLAGS
)
_OBJECT = re.compile(r'\{(?:[^{}"\\]|"(?:[^"\\]|\\.)*+")*+\}')
_FIELD = re.compile(r"""["'](\w{1,10})["']\s{0,8}:\s{0,8}("(?:[^"\\]|\\.)*+"|'[^']*+'|\d{1,6})""")
_END_OF_TURN = re.compile(r"<\|\w{1,20}\|>|</s>|<eos>|<end_of_turn>")
_MENTION = re.compile(rf"(?<![^\W_])({_WORDS})(?![^\W_])", re.IGNORECASE)
_TASK_MENTION = re.compile(r"\b(?:task |t)(\d{1,6})\b", _FLAGS)
_DOUBT = re.compile(r"\b(?:not?|never|avoid|without|instead|or|maybe|cannot)\b|n['’]t\b|\?", _FLAGS)
_SENTENCE = 200


def read_order(text: str) -> Order | None:
    """The one move that a reply makes. None if it makes none, or several different ones.

    Tags and JSON count first, then a label such as `Action:`, then a line of its own, and last a
    short plain sentence that names a single move.
    """
    if bare := _BARE.get(text):
        return bare
    text = _END_OF_TURN.sub("", without_thinking(text)).translate(_PLAIN).strip()
    for find in (_structured, _labelled, _lines, _sentence):
        if orders := list(find(text)):
            return _agreed(orders)
    return None


def _agreed(orders: list[Order | None]) -> Order | None:
    made = [order for order in orders if order]
    tasks = {order.task for order in made} - {None}
    if len(made) < len(orders) or len({order.move for order in made}) > 1 or len(tasks) > 1:
        return None
    note = next((order.note for order in reversed(made) if order.note), "")
    return Order(made[0].move, next(iter(tasks), None), note[:MAX_NOTE])


def _structured(text: str) -> Iterator[Order | None]:
    contents = [tag[1] or tag[2] for tag in _ENCLOSED.finditer(text)]
    for content in contents:
        # "Reply in <answer> tags" holds no move, and is no rival to one.
        if content and _MENTION.search(content) and not _OBJECT.search(content):
            orders = list(_labelled(content)) or list(_lines(content))
            yield from orders or list(_sentence(content)) or [None]
    for body in _OBJECT.findall(text):
        fields = {name.lower(): _unquoted(value) for name, value in _FIELD.findall(body)}
        if said := next(filter(None, map(fields.get, ("action", "move", "answer", "text"))), None):
            line = _LINE.match(said)
            task = re.fullmatch(_TASK, fields.get("task") or fields.get("task_id", ""), _FLAGS)
            order = line and _order(line)
            yield order and Order(
                order.move,
                _task_id(task["task"]) if task else order.task,
                fields.get("note", order.note),
            )


def _labelled(text: str) -> Iterable[Order | None]:
    return map(_order, _LABELLED.finditer(text))


def _lines(text: str) -> Iterable[Order | None]:
    lines = list(_LINE.finditer(text))
    if len(lines) == 1 and lines[0]["note"] is not None:
        note = text[lines[0].start("note") :].strip().removesuffix("```")
        return [_order(lines[0])._replace(note=note.strip())]
    return map(_order, lines)


def _sentence(text: str) -> Iterator[Order | None]:
    if len(text) <= _SENTENCE and not _DOUBT.search(text):
        for word in _MENTION.findall(text):
            for number in _TASK_MENTION.findall(text) or [None]:
                order = _BARE.get(word.lower())
                yield order and order._replace(task=_task_id(number))


def _order(match: re.Match[str]) -> Order:
    note = (match["note"] or "").strip()
    return Order(Move(match["move"].lower()), _task_id(match["task"]), note)


def _task_id(number: str | None) -> str | None:
    return f"T{int(number)}" if number else None


def _unquoted(value: str) -> str:
    try:
        return str(json.loads(value, strict=False))
    except ValueError:
        return value[1:-1]

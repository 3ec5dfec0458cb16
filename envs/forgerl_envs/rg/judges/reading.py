"""Numbers, lists, grids and JSON in an answer. What is not one raises `Unreadable`."""

import ast
import json
import re
from fractions import Fraction
from typing import Any

from forgerl_envs.answers import read_number
from forgerl_envs.rg.item import Unreadable

MAX_NESTING = 40

_NAMED = re.compile(r"(?:[A-Za-z_]{1,12} ?)?(?:=|≈) ?")
_UNITS = (
    "leg|step|move|swap|minute|hour|day|time|degree|prime|prime number|rectangle|bit|cell|unit|"
    "sister|female friend|female colleague|solution|dollar|business day"
)
_UNIT = re.compile(rf" ?(?:°|(?:{_UNITS})s?)\Z", re.IGNORECASE)
_SEPARATORS = re.compile(r"""->|[\s,;|→\[\]()'"“”‘’]+""")
_ROW_BREAK = re.compile(r"\n|\] ?,? ?\[|;")
_TABLE_RULE = re.compile(r"[\s|:+=-]*")
_NUMBERING = re.compile(r"^[ \t]*(?:\d{1,5}[.)]|[-*•]) +", re.MULTILINE)
_BRACKET = re.compile(r"[\[\]{}()]")
_LITERALS = {"true": True, "false": False, "null": None}


def number(text: str, fractions: bool = False) -> Fraction:
    """One number, perhaps as `x = 5`, `$5` or `5 legs`. `12 / 4` is a sum left undone."""
    if len(text) > 2000 or ("/" in text and not fractions):
        raise Unreadable
    named = _NAMED.match(text)
    bare = _UNIT.sub("", text[named.end() if named else 0 :])
    value = read_number(re.sub(r"\A(-?)[$£€] ?", r"\1", bare))
    if value is None:
        raise Unreadable
    return value


def tokens(text: str) -> list[str]:
    """The members of a list, however they are bracketed, quoted or separated."""
    return [token for token in _SEPARATORS.split(text) if token]


def steps(text: str) -> list[str]:
    """As `tokens`, for a list that may also have numbered or bulleted lines."""
    return tokens(_NUMBERING.sub("", text))


def numbers(text: str, count: int) -> list[Fraction]:
    found = tokens(text)
    if len(found) != count or not (found or "[" in text):
        raise Unreadable
    values = {token: number(token) for token in set(found)}
    return [values[token] for token in found]


def rows(text: str) -> list[list[str]]:
    """A grid as lines, as nested lists or as a Markdown table."""
    lines = (line for line in _ROW_BREAK.split(text) if not _TABLE_RULE.fullmatch(line))
    return [row for row in map(tokens, lines) if row]


def cells(text: str) -> list[list[str]]:
    """A grid of single characters, with or without spaces between them."""
    return [list("".join(row)) for row in rows(text)]


def whole_numbers(grid: list[list[str]], height: int, width: int) -> list[list[int]]:
    if len(grid) != height or any(len(row) != width for row in grid):
        raise Unreadable
    if not all(re.fullmatch(r"-?[0-9]{1,30}", cell) for row in grid for cell in row):
        raise Unreadable
    return [[int(cell) for cell in row] for row in grid]


def data(text: str) -> Any:
    """JSON, or the same written as Python literals. It is parsed, never run."""
    depth = 0
    for bracket in _BRACKET.finditer(text):
        depth = max(0, depth + (1 if bracket[0] in "[{(" else -1))
        if depth > MAX_NESTING:
            raise Unreadable
    try:
        return json.loads(text, object_pairs_hook=_object)
    except (ValueError, RecursionError):
        pass
    try:
        return _literal(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise Unreadable from None


def list_of(kind: type, value: Any) -> list[Any]:
    if not isinstance(value, list) or not all(isinstance(member, kind) for member in value):
        raise Unreadable
    return value


def _object(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    made = {str(key): value for key, value in pairs}
    if len(made) != len(pairs):  # Two values for one key are two answers.
        raise Unreadable
    return made


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=int() as value) if value.bit_length() > 4000:
            raise Unreadable  # Written in hexadecimal, it has passed Python's limit on digits.
        case ast.Constant(value=None | int() | float() | str() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(value=int() | float()) as operand):
            return -_literal(operand)
        case ast.Name(name) if name in _LITERALS:
            return _LITERALS[name]
        case ast.List(members) | ast.Tuple(members):
            return list(map(_literal, members))
        case ast.Dict(keys, values):
            return _object([(_literal(k), _literal(v)) for k, v in zip(keys, values, strict=True)])
    raise Unreadable

"""Numbers, lists, grids, JSON and expressions in an answer. What is not one raises `Unreadable`."""

import re
from fractions import Fraction
from typing import Any

from forgerl_envs.answers import read_number
from forgerl_envs.answers.literals import read_data
from forgerl_envs.answers.maths.notation import tidy
from forgerl_envs.answers.maths.syntax import Tree, operands, parse, subtrees
from forgerl_envs.answers.maths.values import value_at
from forgerl_envs.rg.item import Unreadable

MAX_EXPRESSION_CHARS = 30_000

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
    try:
        return read_data(text)
    except ValueError:
        raise Unreadable from None


def list_of(kind: type, value: Any) -> list[Any]:
    if not isinstance(value, list) or not all(isinstance(member, kind) for member in value):
        raise Unreadable
    return value


def expression(text: str) -> Tree:
    """`log` is the natural logarithm, as in the library's questions."""
    if len(text) > MAX_EXPRESSION_CHARS:
        raise Unreadable
    if (tree := parse(tidy(re.sub("log(?!_)", "ln", text)))) is None:
        raise Unreadable
    return tree


def exact_value(text: str) -> Fraction:
    """The result of arithmetic on rational numbers."""
    if not isinstance(value := value_at(expression(text), {}), Fraction):
        raise Unreadable
    return value


def numeral(tree: Tree) -> Fraction:
    if operands(tree, "group")[0].data != "numeral" or (value := value_at(tree, {})) is None:
        raise Unreadable
    return Fraction(value)


def as_power(factor: Tree) -> tuple[Tree, Fraction]:
    """A factor's base, and its exponent, which must be a numeral."""
    if factor.data != "raise_to":
        return factor, Fraction(1)
    base, exponent = subtrees(factor)
    return operands(base, "group")[0], numeral(exponent)

"""Rewrites that keep what a line does, so that an unusual line is no sign of a fault.

`len(text) > 40` may become `len(text) >= 41` or `not 40 >= len(text)`. Whatever a template
compares with a number must therefore be a whole number.
"""

import ast
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from forgerl_envs.forge.project.blueprint import blueprint
from forgerl_envs.forge.project.features import catalogue
from forgerl_envs.forge.project.model import Task
from forgerl_envs.forge.project.templates import read
from forgerl_envs.keyed import Key

INLINED = 0.85
"""The share of modules that write their limits as numbers, and not as named constants."""
SHIFTED = 0.7
"""The share of bounds that are written as `>= 41` for `> 40`."""

DEFINITION = re.compile(r"([A-Z_]+) = (\d+)")
IMPORTED = re.compile(r"\b[a-z]+\.([A-Z_]+)\b")
SQL_TABLE = re.compile(r'(?<![f+] )(?<!f)"((?:SELECT [^"]* FROM|DELETE FROM) )(\w+)( [^"]*)"')
SQL_SPLICE = re.compile(r'"([^"]*\')" \+ (\w+) \+ "(\'[^"]*)"')

SYMBOLS: Mapping[type[ast.cmpop], str] = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
STRICTNESS = {"<": ("<=", -1), "<=": ("<", 1), ">": (">=", 1), ">=": (">", -1)}
"""The other operator of the same direction, and what to add to the right side to make up for it."""


class Limits(NamedTuple):
    """The constants whose values a task's requirements state, by the name that its code uses."""

    values: Mapping[str, int]
    inlined: frozenset[str]
    shared: frozenset[str]
    """Those that other modules import, whose definitions therefore stay."""


@lru_cache(maxsize=2048)
def limits_of(task: Task) -> Limits:
    plan = blueprint(task)
    stated = {*re.findall(r"\d+", " ".join(each.text for each in task.requirements))}
    inline = plan.recipe.key.fold("inline").chance(INLINED)
    values: dict[str, Any] = {}
    for line in plan.reference.lines:
        if found := DEFINITION.fullmatch(line):
            values[found[1]] = int(found[2])
        elif inline:
            values |= {m[0]: plan.recipe.words.get(m[1].lower()) for m in IMPORTED.finditer(line)}
    values = {name: value for name, value in values.items() if str(value) in stated}
    shared = (name for name in values if f"{plan.feature.name}.{name}" in _shared_constants())
    return Limits(values, frozenset(values if inline else ()), frozenset(shared))


@cache
def _shared_constants() -> frozenset[str]:
    templates = (read(feature.template) for feature in catalogue().values())
    return frozenset(found[0] for text in templates for found in IMPORTED.finditer(text))


def uses(name: str, line: str) -> bool:
    return re.search(rf"(?<![\w.]){re.escape(name)}\b", line) is not None


def with_limits(line: str, limits: Limits) -> str | None:
    """The line with these values in it. None for a definition that nothing needs any more."""
    if (found := DEFINITION.fullmatch(line)) and found[1] in limits.values:
        if found[1] not in limits.inlined:
            return f"{found[1]} = {limits.values[found[1]]}"
        return line if found[1] in limits.shared else None
    for name in sorted(limits.inlined):
        if name in line:
            value = str(limits.values[name])
            line = re.sub(rf"\{{{re.escape(name)}\}}|(?<![\w.]){re.escape(name)}\b", value, line)
            line = re.sub(r'\bf("[^"{]*")', r"\1", line)
            line = re.sub(r"(?<=[<>=,] )(\d+) ([+-] \d+)(?=[:),}]|$)", _folded, line)
    return line


def _folded(found: re.Match[str]) -> str:
    return str(int(found[1]) + int(found[2].replace(" ", "")))


class Comparison(NamedTuple):
    """`a < b` or `a <= b <= c`, with its columns. A `not` before it is within them."""

    start: int
    end: int
    sides: tuple[str, ...]
    operators: tuple[str, ...]
    negated: bool

    def __str__(self) -> str:
        pairs = zip(self.operators, self.sides[1:], strict=True)
        chain = " ".join([self.sides[0], *(f"{symbol} {side}" for symbol, side in pairs)])
        return f"not {chain}" if self.negated else chain


@lru_cache(maxsize=4096)
def comparisons(line: str) -> tuple[Comparison, ...]:
    """The orderings in a line that is a statement by itself, or the head of an `if`."""
    code = line.lstrip()
    if not re.search(r" [<>]=? ", code) or not code.isascii():
        return ()
    try:
        nodes = list(ast.walk(ast.parse(f"{code} pass" if code.endswith(":") else code)))
    except SyntaxError:
        return ()
    indent = len(line) - len(code)
    negations = {n.operand: n for n in nodes if isinstance(n, ast.UnaryOp) and _is_not(n)}
    found = []
    for node in nodes:
        if isinstance(node, ast.Compare) and all(type(op) in SYMBOLS for op in node.ops):
            whole = negations.get(node, node)
            sides = tuple(
                code[n.col_offset : n.end_col_offset] for n in (node.left, *node.comparators)
            )
            operators = tuple(SYMBOLS[type(op)] for op in node.ops)
            start, end = indent + whole.col_offset, indent + (whole.end_col_offset or 0)
            comparison = Comparison(start, end, sides, operators, whole is not node)
            # One with brackets around a side would lose them.
            if str(comparison) == line[start:end]:
                found.append(comparison)
    return tuple(sorted(found))


def _is_not(node: ast.UnaryOp) -> bool:
    return isinstance(node.op, ast.Not)


def with_comparisons_varied(line: str, key: Key) -> str:
    for place, comparison in reversed(list(enumerate(comparisons(line)))):
        text = _varied(comparison, key.fold(place))
        line = line[: comparison.start] + text + line[comparison.end :]
    return line


def _varied(comparison: Comparison, key: Key) -> str:
    sides, operators = list(comparison.sides), list(comparison.operators)
    for index, operator in enumerate(operators):
        if key.fold("shift", index).chance(SHIFTED):
            other, step = STRICTNESS[operator]
            if index == len(operators) - 1 and _is_number(sides[-1]):
                operators[index], sides[-1] = other, _plus(sides[-1], step)
            elif index == 0 and _is_number(sides[0]):
                operators[index], sides[0] = other, _plus(sides[0], -step)
    negated = comparison.negated
    if len(operators) == 1 and key.fold("negate").chance(0.2):
        operators, negated = [NEGATED[operators[0]]], not negated
    if key.fold("mirror").chance(0.25):
        sides, operators = sides[::-1], [MIRRORED[each] for each in reversed(operators)]
    return str(Comparison(0, 0, tuple(sides), tuple(operators), negated))


def _is_number(side: str) -> bool:
    return re.fullmatch(r"\d+|(?:[a-z]+\.)?[A-Z_]+", side) is not None


def _plus(side: str, step: int) -> str:
    return str(int(side) + step) if side.isdecimal() else f"{side} {'+' if step > 0 else '-'} 1"


def with_table_named(line: str, table: str, key: Key) -> str:
    """Builds a query from the constant `TABLE`, which looks like an injection and is none."""
    form = key.choice((r'"\1" + TABLE + "\3"', r'f"\1{TABLE}\3"'))
    named = (found := SQL_TABLE.search(line)) and found[2] == table and " + " not in line
    return SQL_TABLE.sub(form, line, 1) if named else line


def with_splice_varied(line: str, key: Key) -> str:
    """Writes an injection that is made with `+` as an f-string, half of the time."""
    return SQL_SPLICE.sub(r'f"\1{\2}\3"', line) if key.chance(0.5) else line

"""Finds smells in any Python source, and scores it. Nothing here runs the code."""

import ast
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from forgerl_envs.forge.project.model import Files, Finding
from forgerl_envs.forge.project.templates import FIRST_TIER, scaffold_at

Function = ast.FunctionDef | ast.AsyncFunctionDef

DEEPEST_NESTING = 3
MOST_BRANCHES = 10
LONGEST_FUNCTION = 50
SHORTEST_COPY = 6
"""So many equal lines in a row are a copy, as is a whole function body of two lines or more."""
LARGEST_SOURCE = 200_000

SMELL_COST = 0.35
UNDOCUMENTED_COST = 0.05
UNTYPED_COST = 0.1
BRANCH_COST = 0.005

BRANCHES = (ast.If, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.match_case)


class Review(NamedTuple):
    smells: tuple[tuple[int, str], ...]
    score: float


@lru_cache(maxsize=32)
def parse(source: str) -> ast.Module | None:
    """None for what is not Python, or too large to analyse."""
    if len(source) > LARGEST_SOURCE:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def authored(code: Files) -> Iterator[tuple[str, str]]:
    """The Python files that are the agents' own work: not empty, and not the scaffold's."""
    given = scaffold_at(max(FIRST_TIER.values()))
    for path in sorted(code):
        if path.endswith(".py") and code[path].strip() and code[path] != given.get(path):
            yield path, code[path]


def scan_smells(code: Files) -> tuple[Finding, ...]:
    return tuple(
        Finding(path, line, message)
        for path, source in authored(code)
        for line, message in _review(source).smells
    )


def quality(code: Files) -> float:
    """The mean score of the modules, from 0 to 1. No code at all scores 0."""
    scores = [_review(source).score for _, source in authored(code)]
    return round(sum(scores) / len(scores), 4) if scores else 0.0


@lru_cache(maxsize=4096)
def _review(source: str) -> Review:
    tree = parse(source)
    if tree is None:
        return Review(((1, "This is not valid Python of a size that can be reviewed."),), 0.0)
    functions = [node for node, _ in _statements(tree) if isinstance(node, Function)]
    lines = [line.strip() for line in source.split("\n")]
    smells = list(_copies(functions, lines))
    cost = UNDOCUMENTED_COST * (ast.get_docstring(tree, clean=False) is None)
    for function in functions:
        inside = list(_statements(function))
        depths = [depth for node, depth in inside if isinstance(node, BRANCHES)]
        smells += _tangles(function, depths)
        cost += BRANCH_COST * len(depths) ** 2 / len(functions)
        cost += UNTYPED_COST * (function.returns is None) / len(functions)
    return Review(tuple(sorted(smells)), max(0.0, 1 - cost - SMELL_COST * len(smells)))


def _statements(root: ast.AST) -> Iterator[tuple[ast.AST, int]]:
    """Every statement under `root`, with how many branches it is in. An `elif` is no deeper."""
    pending = [(root, 0)]
    for node, depth in pending:
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            children = getattr(node, block, ())
            for child in children:
                chained = block == "orelse" and getattr(node, "col_offset", -1) == child.col_offset
                pending.append((child, depth + (isinstance(child, BRANCHES) and not chained)))
    return iter(pending[1:])


def _tangles(function: Function, depths: list[int]) -> list[tuple[int, str]]:
    length = (function.end_lineno or 0) - function.lineno + 1
    limits = (
        (max(depths, default=0), DEEPEST_NESTING, "levels of nested branches"),
        (len(depths), MOST_BRANCHES, "branches"),
        (length, LONGEST_FUNCTION, "lines"),
    )
    return [
        (function.lineno, f"`{function.name}` has {found} {what}; the limit is {limit}.")
        for found, limit, what in limits
        if found > limit
    ][:1]


def _copies(functions: list[Function], lines: list[str]) -> Iterator[tuple[int, str]]:
    owners: dict[tuple[str, ...], Function] = {}
    for function in sorted(functions, key=lambda function: function.lineno):
        body = tuple(filter(None, lines[function.body[0].lineno - 1 : function.end_lineno]))
        starts = range(max(len(body) - SHORTEST_COPY + 1, len(body) > 1))
        originals = [owners.setdefault(body[at : at + SHORTEST_COPY], function) for at in starts]
        # A function that ends after this one starts is its parent, and holds the same lines.
        if earlier := [each for each in originals if (each.end_lineno or 0) < function.lineno]:
            yield function.lineno, f"`{function.name}` repeats code from `{earlier[0].name}`."

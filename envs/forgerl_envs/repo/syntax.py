"""Finds the functions of a file, and the places of its nodes in its text."""

import ast
import warnings
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Found(NamedTuple):
    """A function at the top of a module or in a class. Those inside it are part of it."""

    node: Definition
    classes: tuple[str, ...]

    @property
    def name(self) -> str:
        return ".".join((*self.classes, self.node.name))

    @property
    def first(self) -> int:
        return min(part.lineno for part in (self.node, *self.node.decorator_list))

    @property
    def last(self) -> int:
        return self.node.end_lineno or self.node.lineno

    @property
    def doc(self) -> str:
        return ast.get_docstring(self.node) or ""

    @property
    def body(self) -> list[ast.stmt]:
        """Without the docstring."""
        return self.node.body[ast.get_docstring(self.node) is not None :]

    def statements(self) -> list[ast.stmt]:
        return [n for top in self.body for n in ast.walk(top) if isinstance(n, ast.stmt)]


def parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def names_in(node: ast.AST) -> set[str]:
    named = (n for n in ast.walk(node) if isinstance(n, ast.Name | ast.Attribute))
    return {n.id if isinstance(n, ast.Name) else n.attr for n in named}


class SourceFile:
    """A file that is not valid Python has no functions."""

    def __init__(self, text: str) -> None:
        self.text, self.lines = text, text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self.tree = parse(text) or ast.Module([], [])
        self.functions = list(_functions(self.tree, ()))

    def offset(self, line: int, column: int = 0) -> int:
        """A node's columns count bytes."""
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        end = self.offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return self.offset(node.lineno, node.col_offset), end

    def text_of(self, node: ast.expr | ast.stmt) -> str:
        return self.text[slice(*self.span(node))]

    def line_end(self, line: int) -> int:
        return self._starts[line] - 1


def _functions(parent: ast.AST, classes: tuple[str, ...]) -> Iterator[Found]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Definition):
            yield Found(node, classes)
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node, (*classes, node.name))
        elif not isinstance(node, ast.expr):
            yield from _functions(node, classes)

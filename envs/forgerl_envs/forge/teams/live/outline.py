"""A repository in brief, for agents that cannot be sent all of it.

It holds names and types, and no values: any of those may be a key or a password.
"""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from forgerl_envs.forge.project.review import parse
from forgerl_envs.forge.teams.live.codebase import Codebase

_LONGEST_SIGNATURES = 20_000
_MOST_PATHS = 200
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@lru_cache(maxsize=4)
def outline(codebase: Codebase, brief: str) -> str:
    """The signatures of the modules that share most words with the brief, and the other paths."""
    words, tests = _words(brief), codebase.pytest.test_files
    paths = [path for path in sorted(codebase.files) if path.endswith(".py")]
    described = {
        path: "\n".join([path, *_signatures(codebase.files[path].decode("utf-8-sig", "replace"))])
        for path in paths
        if path not in tests
    }
    shown, room = set(), _LONGEST_SIGNATURES
    for path in sorted(
        described, key=lambda p: (p not in brief, -len(words & _words(described[p])))
    ):
        described[path] = described[path][: _LONGEST_SIGNATURES // 2]
        if len(described[path]) <= room:
            shown.add(path)
            room -= len(described[path])
    others = sorted((path for path in paths if path not in shown), key=tests.__contains__)
    more = [f"and {len(others) - _MOST_PATHS} more"] if others[_MOST_PATHS:] else []
    return "\n".join([*(described[path] for path in sorted(shown)), *others[:_MOST_PATHS], *more])


def _words(text: str) -> set[str]:
    return set(re.findall("[a-z]{3,}", text.lower()))


def _signatures(source: str) -> Iterator[str]:
    tree = parse(source)
    for node in tree.body if tree else ():
        if isinstance(node, _FUNCTIONS):
            yield f"  {_signature(node)}"
        elif isinstance(node, ast.ClassDef):
            yield f"  class {node.name}({', '.join(map(_without_values, node.bases))})"
            yield from (
                f"    {_signature(each)}" for each in node.body if isinstance(each, _FUNCTIONS)
            )
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            yield f"  {node.targets[0].id} = ..."
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            yield f"  {node.target.id}: {_without_values(node.annotation)}"


def _signature(function: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    returns = f" -> {_without_values(function.returns)}" if function.returns else ""
    summary = (ast.get_docstring(function) or "").partition("\n")[0][:100]
    return f"def {function.name}({_without_values(function.args)}){returns}  {summary}".rstrip()


class _Blank(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        return node if node.value is None or isinstance(node.value, bool) else ast.Constant(...)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.Constant:
        return ast.Constant(...)


def _without_values(node: ast.AST) -> str:
    """Its source, with `...` for each string and number."""
    return ast.unparse(_Blank().visit(node))

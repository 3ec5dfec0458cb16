"""A repository in brief, for agents that cannot be sent all of it."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from forgerl_envs.forge.live.codebase import Codebase, is_test_file
from forgerl_envs.forge.project.review import parse

_LONGEST_SIGNATURES = 20_000
_MOST_PATHS = 200
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@lru_cache(maxsize=4)
def outline(codebase: Codebase, brief: str) -> str:
    """The signatures of the modules that share most words with the brief, and the other paths."""
    words = _words(brief)
    paths = [path for path in sorted(codebase.files) if path.endswith(".py")]
    described = {
        path: "\n".join([path, *_signatures(codebase.files[path].decode("utf-8-sig", "replace"))])
        for path in paths
        if not is_test_file(path)
    }
    shown, room = set(), _LONGEST_SIGNATURES
    for path in sorted(
        described, key=lambda p: (p not in brief, -len(words & _words(described[p])))
    ):
        described[path] = described[path][: _LONGEST_SIGNATURES // 2]
        if len(described[path]) <= room:
            shown.add(path)
            room -= len(described[path])
    others = sorted((path for path in paths if path not in shown), key=is_test_file)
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
            yield f"  class {node.name}({', '.join(map(ast.unparse, node.bases))})"
            yield from (
                f"    {_signature(each)}" for each in node.body if isinstance(each, _FUNCTIONS)
            )
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            yield f"  {ast.unparse(node)[:100]}"


def _signature(function: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    returns = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    summary = (ast.get_docstring(function) or "").partition("\n")[0][:100]
    return f"def {function.name}({ast.unparse(function.args)}){returns}  {summary}".rstrip()

"""Imports a project's Python files from the job, with bytecode that the server keeps."""

import _imp
import ast
import builtins
import linecache
import marshal
import warnings
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

# Private, and the same from pytest 6 to 9. The public way is an import hook that reads the disk.
from _pytest.assertion.rewrite import rewrite_asserts

_COMPILED = 4
_HITS = "__forgerl_hits__"


class Probes:
    """Line coverage of function bodies, at a fraction of a tracer's cost."""

    def __init__(self) -> None:
        self.lines: list[tuple[str, int]] = []
        self.hits = bytearray()

    def add_to(self, tree: ast.Module, path: str) -> None:
        functions = (ast.FunctionDef, ast.AsyncFunctionDef)
        outermost = (node for node in ast.walk(tree) if isinstance(node, functions))
        for node in {id(n): n for function in outermost for n in ast.walk(function)}.values():
            for field in ("body", "orelse", "finalbody"):
                if isinstance(block := getattr(node, field, None), list):
                    block[:] = [new for old in block for new in self._probed(old, path)]
        ast.fix_missing_locations(tree)

    def _probed(self, statement: ast.stmt, path: str) -> list[ast.stmt]:
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            return [statement]  # A docstring must stay first.
        slot = ast.Subscript(ast.Name(_HITS, ast.Load()), ast.Constant(len(self.hits)), ast.Store())
        self.lines.append((path, statement.lineno))
        self.hits.append(0)
        return [ast.copy_location(ast.Assign([slot], ast.Constant(1)), statement), statement]

    def take(self) -> list[int]:
        """The probes that were hit since the last call."""
        found, at = [], self.hits.find(1)
        while at >= 0:
            found.append(at)
            self.hits[at] = 0
            at = self.hits.find(1, at + 1)
        return found


def install(job: dict[str, Any]) -> Probes:
    """New bytecode goes back to the server before any of it runs, so the server can reuse it."""
    root, probes = job["root"], Probes()
    sources = {f"{root}/{path}": text for path, text in job["sources"].items()}
    compiled = {f"{root}/{path}": code for path, code in job["compiled"].items()}
    fresh = {}
    for path, text in job["sources"].items():
        probed = probes if path in job["probed"] else None
        if path not in job["compiled"] or probed:
            code = _compile(text, path, path in job["explained"], probed)
            compiled[f"{root}/{path}"] = code
            fresh.update({} if probed else {path: code})
    with open(_COMPILED, "wb") as file:
        file.write(marshal.dumps(fresh, 4))
    if job["probed"]:
        setattr(builtins, _HITS, probes.hits)
    for path, text in sources.items():
        linecache.cache[path] = (len(text), None, [f"{line}\n" for line in text.split("\n")], path)
    from_disk = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        if loader.path not in sources:
            return from_disk(loader, fullname)
        if code := compiled[loader.path]:
            loaded: CodeType = marshal.loads(code)
            # It may have been compiled for another snapshot. importlib does this to a moved file.
            _imp._fix_co_filename(loaded, loader.path)  # type: ignore[attr-defined]
            return loaded
        return compile(sources[loader.path], loader.path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    return probes


def _compile(text: str, path: str, explained: bool, probes: Probes | None) -> bytes:
    """Empty if the text is not valid Python: importing it will raise the error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if not (explained or probes):
                return marshal.dumps(compile(text, path, "exec", dont_inherit=True))
            tree = ast.parse(text, path)
            if explained:
                rewrite_asserts(tree, text.encode(), path)
            if probes:
                probes.add_to(tree, path)
            return marshal.dumps(compile(tree, path, "exec", dont_inherit=True))
    except (SyntaxError, ValueError, RecursionError):
        return b""

"""In the sandbox: runs a reply's code in the tests' own process, for tests that need it there.

Values that can fake a comparison are refused, and so is code that inspects the interpreter. That
stops the usual tricks, but not code that sets out to find the tests in memory.
"""

import ast
import os
import sys
from collections import deque
from types import ModuleType
from typing import Any

from .clocks import Stopwatch, clock_origins, replace_clocks
from .functions import MODULE, Solution, run_tests, silence

_INSPECTING = frozenset(
    """_getframe _current_frames currentframe f_back f_locals f_globals tb_frame gi_frame cr_frame
    get_objects get_referrers get_referents settrace setprofile ctypes""".split()  # noqa: SIM905
)
_CHECKING = ("assert", "allclose", "isclose", "array_equal")
_COMPARING = ("__eq__", "__ne__", "__sub__", "__rsub__", "__contains__", "__bool__")
_ATOMS = frozenset([int, float, complex, bool, str, bytes, type(None)])
_GENERATED = "<string>"
"""The file name of the methods that `dataclass` writes."""


def _refuse_inspection(tree: ast.AST) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute | ast.alias | ast.ImportFrom):
            name = getattr(node, "attr", None) or getattr(node, "name", getattr(node, "module", ""))
            assigned = isinstance(getattr(node, "ctx", None), ast.Store)
            if name in _INSPECTING or (assigned and str(name).startswith(_CHECKING)):
                raise PermissionError(f"solutions may not use {name}")


def _fakes_comparisons(kind: type, expected: set[str]) -> bool:
    """Whether the reply wrote, or took from `mock`, how values of this class compare."""
    for parent in kind.__mro__:
        home = sys.modules.get(parent.__module__)
        library = getattr(home, parent.__name__, None) is parent
        if library and parent.__module__ not in (MODULE, "unittest.mock"):
            continue
        methods = [vars(parent)[name] for name in _COMPARING if name in vars(parent)]
        files = {
            getattr(getattr(method, "__code__", None), "co_filename", "") for method in methods
        }
        compiled = all(type(method).__name__.endswith("_descriptor") for method in methods)
        if parent.__name__ not in expected and not compiled and files - {_GENERATED, "tests.py"}:
            return True
    return False


def _inspect(result: Any, expected: set[str]) -> Any:
    waiting, seen = [result], set()
    while waiting:
        value = waiting.pop()
        if type(value) in _ATOMS or id(value) in seen:
            continue
        seen.add(id(value))
        if _fakes_comparisons(type(value), expected):
            raise TypeError(
                f"a result of the class {type(value).__name__} defines its own equality"
            )
        if isinstance(value, dict):
            waiting += dict.values(value)
        if isinstance(value, list | tuple | set | frozenset | dict | deque):
            waiting += value
    return result


def run(job: dict[str, Any]) -> str:
    os.ftruncate(0, 0)  # It holds the job, tests included.
    silence()
    del sys.meta_path[0]  # With it and our modules gone, the reply cannot import the harness.
    for name in [name for name in sys.modules if name.partition(".")[0] == __package__]:
        del sys.modules[name]
    if job["timed"]:
        watch = Stopwatch()
        replace_clocks(watch.read, clock_origins(watch.read()))
    _refuse_inspection(ast.parse(job["code"], "solution.py"))
    named = {node.id for node in ast.walk(ast.parse(job["source"])) if isinstance(node, ast.Name)}
    # A class in the place of a function, or LeetCode's holder of methods, is no value to compare.
    classes = {name for name in named if name[0].isupper() and name != "Solution"}
    return run_tests(job, Solution(), ModuleType(MODULE), lambda result: _inspect(result, classes))

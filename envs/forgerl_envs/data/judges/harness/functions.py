"""In the sandbox: loads a reply's code, and runs a row's tests on what it defines."""

import ast
import builtins
import math
import os
import re
import sys
from collections.abc import Callable
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any

MODULE = "solution"
_CHECKING_MODULES = {"math": "math", "np": "numpy"}
"""Tests use these to compare, often with no import. They never get the reply's."""


class Solution:
    """A reply's code as a module."""

    def load(self, given: str, code: str) -> dict[str, str]:
        """Run the prompt's code, then the reply's. Returns each name, and the module that it is."""
        originals = [(vars(module), dict(vars(module))) for module in (builtins, math)]
        sys.modules[MODULE] = self._module = ModuleType(MODULE)
        exec(compile(given, "tests.py", "exec"), vars(self._module))
        exec(compile(code, "solution.py", "exec"), vars(self._module))
        for live, original in originals:
            live.update(original)
        defined = vars(self._module).items()
        return {name: v.__name__ if isinstance(v, ModuleType) else "" for name, v in defined}

    def get(self, name: str) -> Any:
        return getattr(self._module, name)


class _Watched(ast.NodeTransformer):
    """Passes each call's result through `_inspect_`, and counts assertions with `_count_`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        return _wrap("_count_" if "assert" in name else "_inspect_", node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        self.generic_visit(node)
        node.test = _wrap("_count_", node.test)
        return node


def _wrap(function: str, node: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(function, ast.Load()), [node], []), node)


def silence() -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)


def run_tests(
    job: dict[str, Any],
    solution: Solution,
    home: ModuleType,
    inspect: Callable[[Any], Any] = lambda result: result,
    loaded: Callable[[], None] = lambda: None,
) -> str:
    """Run the tests in the module `home`. Returns the job's receipt, if nothing raises.

    They get the prompt's helpers and the built-ins as those were, whatever the reply redefines.
    `loaded` is called once `home` holds the reply's names, before the first test.
    """
    tests = ast.parse(job["source"], "tests.py")
    tests = _without_main(tests) if "unittest.main(" in job["source"] else tests
    keys = ("id", "attr", "name")
    used = {getattr(node, key, "") for node in ast.walk(tests) for key in keys}
    used.update(re.findall(rf"""['"]{MODULE}\.(\w+)""", job["source"]))  # What they patch.
    used.update(target.rpartition(".")[2] for target in job["patches"])
    watched = compile(ast.fix_missing_locations(_Watched().visit(tests)), "tests.py", "exec")
    assertions = 0

    def count(value: Any) -> Any:
        nonlocal assertions
        assertions += 1
        return value

    names, entry = vars(home), job["name"].partition(".")[0].partition("(")[0]
    names |= {"__builtins__": dict(vars(builtins)), "_count_": count, "_inspect_": inspect}
    exec(compile(job["given"], "tests.py", "exec"), names)
    defined = solution.load(job["given"], job["code"])
    for name in sorted(used.intersection(defined) - {entry, *names, *names["__builtins__"]}):
        module = _CHECKING_MODULES.get(name) or defined[name]
        names[name] = import_module(module) if module else solution.get(name)
    if entry in defined or entry == job["name"]:
        names[entry] = solution.get(entry)
    loaded()
    exec(watched, names)
    _call_defined_tests(names, tests, job["name"])
    if not assertions and "raise" not in job["source"]:
        raise AssertionError("the tests ran no assertion")
    return str(job["receipt"])


def _call_defined_tests(names: dict[str, Any], tests: ast.Module, entry_point: str) -> None:
    """Call what the tests only define: `check(candidate)`, `test_*` functions and test cases."""
    called = {node.id for node in ast.walk(tests) if isinstance(node, ast.Name)}
    unittest = sys.modules.get("unittest")
    for node in tests.body:
        if isinstance(node, ast.FunctionDef) and node.name not in called:
            function: FunctionType = names[node.name]
            if node.name == "check" or node.name.startswith("test"):
                function(*[eval(entry_point, names)][: function.__code__.co_argcount])
        case = names[node.name] if isinstance(node, ast.ClassDef) else object
        if unittest and issubclass(case, unittest.TestCase):
            unittest.defaultTestLoader.loadTestsFromTestCase(case).debug()


def _without_main(tests: ast.Module) -> ast.Module:
    """`unittest.main()` would find no tests, and exit."""
    tests.body = [node for node in tests.body if "unittest.main(" not in ast.unparse(node)[:80]]
    return tests

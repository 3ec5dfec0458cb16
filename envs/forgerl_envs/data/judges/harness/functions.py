"""In the sandbox: runs a reply's code and then the tests, and returns the receipt if they pass.

Both share this process. So the tests get their own built-ins and helpers, values that can fake a
comparison are refused, and so is code that inspects the interpreter.
"""

import ast
import builtins
import math
import os
import sys
from collections import deque
from types import FunctionType, ModuleType
from typing import Any

MODULE = "solution"
_INSPECTING = frozenset(
    """_getframe _current_frames currentframe f_back f_locals f_globals tb_frame gi_frame cr_frame
    get_objects get_referrers get_referents settrace setprofile ctypes harness""".split()  # noqa: SIM905
)
_CHECKING = ("assert", "allclose", "isclose", "array_equal")
_COMPARING = ("__eq__", "__ne__", "__sub__", "__rsub__", "__contains__", "__bool__")
_ATOMS = frozenset([int, float, complex, bool, str, bytes, type(None)])
_GENERATED = "<string>"
"""The file name of the methods that `dataclass` writes."""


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


def _run_tests(names: dict[str, Any], tests: ast.Module, entry_point: str) -> None:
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


def _discount_load() -> None:
    """Hold the clocks of `time` while this process waits for a core, for tests with a time limit.

    Between two readings with a sleep or a blocking call, all of the time counts.
    """
    import resource
    import time

    wall, cpu = time.monotonic_ns, time.process_time_ns

    def read() -> tuple[int, int, int]:
        return wall(), cpu(), resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw

    last, waited = read(), 0

    def now(start: int) -> int:
        nonlocal last, waited
        before, last = last, read()
        if last[2] == before[2]:
            waited += max((last[0] - before[0]) - (last[1] - before[1]), 0)
        return start + last[0] - waited

    for name in ("time", "monotonic", "perf_counter"):
        start = getattr(time, f"{name}_ns")() - wall()
        setattr(time, f"{name}_ns", lambda start=start: now(start))
        setattr(time, name, lambda start=start: now(start) / 1e9)


def run(job: dict[str, Any]) -> str:
    os.ftruncate(0, 0)  # It holds the job, tests included.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    if "time" in job["source"]:
        _discount_load()
    code = ast.parse(job["code"], "solution.py")
    _refuse_inspection(code)
    tests = ast.parse(job["source"], "tests.py")
    tests = _without_main(tests) if "unittest.main(" in job["source"] else tests
    expected = {node.id for node in ast.walk(tests) if isinstance(node, ast.Name)}
    watched = compile(ast.fix_missing_locations(_Watched().visit(tests)), "tests.py", "exec")
    stub = compile(job["stub"], "tests.py", "exec")
    originals = [(vars(module), dict(vars(module))) for module in (builtins, math)]
    assertions = 0

    def count(value: Any) -> Any:
        nonlocal assertions
        assertions += 1
        return value

    sys.modules[MODULE] = solution = ModuleType(MODULE)
    exec(stub, vars(solution))
    exec(compile(code, "solution.py", "exec"), vars(solution))
    for live, original in originals:
        live.update(original)

    name = job["name"]
    names = {key: value for key, value in vars(solution).items() if key not in vars(builtins)}
    names |= {"__builtins__": dict(vars(builtins)), "__name__": MODULE}
    names |= {"math": math} if "math" in names else {}
    exec(stub, names)
    if name.isidentifier():
        names[name] = getattr(solution, name)
    names |= {"_count_": count, "_inspect_": lambda result: _inspect(result, expected)}
    exec(watched, names)
    _run_tests(names, tests, name)
    if not assertions and "raise" not in job["source"]:
        raise AssertionError("the tests ran no assertion")
    return str(job["receipt"])

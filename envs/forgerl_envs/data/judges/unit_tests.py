"""Reads a row's tests: Python that asserts, or pairs of standard input and output."""

import ast
import builtins
from collections.abc import Sequence
from typing import Any, NamedTuple

from forgerl_envs.answers.literals import parse_python
from forgerl_envs.core.errors import quoted
from forgerl_envs.data.cells import BadRow, as_structure, as_text
from forgerl_envs.data.judges.judge import Row

_INPUTS = ("input", "inputs", "stdin")
_OUTPUTS = ("output", "outputs", "expected_output", "stdout", "expected")


class Tests(NamedTuple):
    source: str = ""
    """Python. If it is empty, there are `cases`."""
    name: str = ""
    """What the tests call."""
    stub: str = ""
    """The prompt, where it is code that the reply completes."""
    cases: Sequence[tuple[str, str]] = ()


def has_tests(row: Row) -> bool:
    """verl keeps tests where other rows keep their answer."""
    answer = as_structure(row.get("answer"))
    return "tests" in row.columns or (isinstance(answer, dict) and "inputs" in answer)


def read_tests(row: Row) -> tuple[Tests, str]:
    """The tests, and a sentence for the prompt if that does not say how the code is called."""
    values = [as_structure(value) for value in row.all("tests") or row.all("answer")]
    if row.columns.get("tests") == ("inputs", "outputs"):
        values = [dict(zip(("inputs", "outputs"), values, strict=True))]
    items = [item for value in values for item in _listed(value) if item]
    if not items:
        raise BadRow("it has no tests")
    if all(isinstance(item, dict) for item in items):
        if cases := [case for item in items for case in _cases(item)]:
            return Tests(cases=cases), ""
        raise BadRow("it has no tests")
    setup = [line for value in row.all("setup") for line in _listed(as_structure(value))]
    lines = [as_text(item, "test") for item in items]
    source = "\n".join([*(as_text(line, "setup") for line in setup), *lines])
    tree = parse_python(source)
    if tree is None:
        raise BadRow("its tests are not valid Python")
    if "assert" not in source and "raise" not in source:
        raise BadRow("its tests assert nothing")
    name = as_text(row.get("entry_point"), "entry point").strip() or _called(tree, row)
    if not name:
        raise BadRow("its tests call no function by name, and it has no `entry_point`")
    if parse_python(name) is None:
        raise BadRow(f"its entry point {quoted(name)} is not a Python name")
    return Tests(source, name, _stub(row.prompt, name)), _hint(row.prompt, name, lines)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _cases(item: dict[str, Any]) -> list[tuple[str, str]]:
    if item.get("fn_name") or item.get("testtype") == "functional":
        raise BadRow("its tests give a function's arguments as data. Write them as assertions")
    sides = [next((item[key] for key in keys if key in item), None) for keys in (_INPUTS, _OUTPUTS)]
    inputs, outputs = ([_lines(one) for one in _listed(side)] for side in sides)
    if None in sides or len(inputs) != len(outputs):
        raise BadRow(f"each test needs an `input` and an `output`, unlike {quoted(item)}")
    return list(zip(inputs, outputs, strict=True))


def _lines(value: Any) -> str:
    return "\n".join(as_text(line, "test") for line in _listed(value))


def defined_in(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _called(tests: ast.Module, row: Row) -> str:
    """The outermost function that the tests call and do not define."""
    asserts = [node for node in ast.walk(tests) if isinstance(node, ast.Assert)]
    calls = (node for top in (*asserts, tests) for node in ast.walk(top))
    named = [c.func.id for c in calls if isinstance(c, ast.Call) and isinstance(c.func, ast.Name)]
    own = defined_in(tests)
    offered = (name for name in named if name not in own)
    shadowing = (name for name in offered if f"def {name}(" in row.solution + row.prompt)
    new = (name for name in named if name not in own and not hasattr(builtins, name))
    return next(new, "") or next(shadowing, "")


def _stub(prompt: str, name: str) -> str:
    """A signature with no docstring has no body yet."""
    if f"def {name}(" not in prompt:
        return ""
    return next((stub for stub in (prompt, f"{prompt}\n    pass") if parse_python(stub)), "")


def _hint(prompt: str, name: str, tests: list[str]) -> str:
    """MBPP's prompts do not name the function, so the first of several tests is shown."""
    if f"{name}(" in prompt or f"`{name}`" in prompt:
        return ""
    if len(tests) > 1 and tests[0].startswith("assert"):
        return f"Your code must pass tests such as:\n{tests[0]}"
    return f"The tests call `{name}`."

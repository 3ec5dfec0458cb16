"""`codeio`: predict what a program in the library's data returns, or an input that gives a result.

The program is the library's. A reply is only ever its input, and only if the program does nothing
with an input but compute.
"""

import ast
import json
import math
from functools import lru_cache
from typing import Any

from forgerl_envs.answers import unwrap
from forgerl_envs.rg.item import Item, Unreadable
from forgerl_envs.rg.judges import reading
from forgerl_envs.rg.limits import Abandoned, line_budget

MAX_LINES = 500_000
HEADROOM = 10
"""An input's text and numbers may be this many times as large as the library's, or as 100."""

_PURE_MODULES = frozenset(
    {
        *("abc", "array", "base64", "binascii", "bisect", "calendar", "cmath", "collections"),
        *("copy", "dataclasses", "decimal", "difflib", "enum", "fractions", "functools", "hashlib"),
        *("heapq", "itertools", "json", "math", "numbers", "numpy", "operator", "queue", "random"),
        *("re", "statistics", "string", "struct", "textwrap", "typing", "unicodedata"),
    }
)
_IMPURE_NAMES = frozenset(
    {
        *("eval", "exec", "compile", "getattr", "setattr", "globals", "locals", "__import__"),
        *("attrgetter", "methodcaller", "random", "input", "id", "exit", "empty", "empty_like"),
        *("load", "loadtxt", "genfromtxt", "fromfile", "save", "savetxt", "tofile", "memmap"),
    }
)
_OUTWARD = frozenset(
    {
        *("os", "pathlib", "shutil", "tempfile", "shelve", "sqlite3", "zipfile", "open"),
        *("socket", "select", "urllib", "http", "requests", "subprocess", "multiprocessing"),
        *("threading", "ctypes", "matplotlib", "logging", "setrecursionlimit", "sleep"),
    }
)


@lru_cache(maxsize=4096)
def _vocabulary(code: str) -> tuple[frozenset[str], frozenset[str]]:
    """The modules that the code imports, and the names and attributes that it reads."""
    modules, names = set(), set()
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Import(aliases):
                modules |= {alias.name.partition(".")[0] for alias in aliases}
                names |= {"random" for alias in aliases if "random" in alias.name and alias.asname}
            case ast.ImportFrom(module, aliases):
                modules.add((module or "").partition(".")[0])
                drawn = [alias for alias in aliases if alias.name != "Random"]
                names |= {"random" for _ in drawn if "random" in (module or "")}
            case ast.Name(name) | ast.Attribute(attr=name):
                names.add(name)
    return frozenset(modules), frozenset(names)


def reaches_out(code: str) -> bool:
    modules, names = _vocabulary(code)
    return bool(_OUTWARD & modules or {"open", "setrecursionlimit", "sleep"} & names)


def is_pure(code: str) -> bool:
    """Whether its result follows from its input, and it never treats input as code or a path."""
    modules, names = _vocabulary(code)
    return modules <= _PURE_MODULES and not names & _IMPURE_NAMES and not reaches_out(code)


def prediction(answer: str, item: Item) -> bool:
    stored = json.loads(item.answer)
    if answer in (stored, unwrap(item.answer)):
        return True
    given = reading.data(answer)
    if _alike(given, stored):
        return True
    return _asks_for_input(item) and _in_bounds(given, stored) and _gives_output(given, item)


def is_solvable(item: Item) -> bool:
    """The library shows `{}` if the program failed, and the input as the program left it."""
    inputs = item.facts["input_data"]
    try:
        return (
            bool(inputs)
            and "NaN" not in item.answer
            and _gives_output(json.loads(json.dumps(inputs)), item)
        )
    except (TypeError, ValueError):
        return False


def _asks_for_input(item: Item) -> bool:
    return "Can you predict a feasible input" in item.question


def _gives_output(inputs: dict[str, Any], item: Item) -> bool:
    code = item.question.rpartition("not copy spans of code directly.\n\n")[2]
    if not is_pure(code):
        return False
    space: dict[str, Any] = {}
    try:
        with line_budget(MAX_LINES):
            exec(code, space)
            result = space["main_solution"](**inputs)
        return _alike(_as_json(result), _as_json(item.facts["output_data"]))
    except (Abandoned, Exception):  # The program refuses this input, so it is not a feasible one.
        return False


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda other: other.tolist()))


def _in_bounds(given: Any, stored: Any) -> bool:
    return (
        isinstance(given, dict)
        and given.keys() == stored.keys()
        and len(json.dumps(given)) <= HEADROOM * max(100, len(json.dumps(stored)))
        and _largest(given) <= HEADROOM * max(100, _largest(stored))
    )


def _largest(value: Any) -> float:
    if isinstance(value, dict | list):
        return max(map(_largest, value.values() if isinstance(value, dict) else value), default=0)
    if isinstance(value, float) and math.isnan(value):
        raise Unreadable
    return abs(value) if isinstance(value, int | float) else 0


def _alike(given: Any, wanted: Any) -> bool:
    """Equal as JSON, with a float to six significant digits."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        return given.keys() == wanted.keys() and all(_alike(given[k], wanted[k]) for k in wanted)
    if isinstance(wanted, list) and isinstance(given, list):
        return len(given) == len(wanted) and all(map(_alike, given, wanted))
    if isinstance(given, bool) != isinstance(wanted, bool):
        return False
    if isinstance(wanted, float) and isinstance(given, int | float) and abs(given) < 1e300:
        return math.isclose(given, wanted, rel_tol=5e-6, abs_tol=1e-12)
    return bool(given == wanted) or (given != given and wanted != wanted)

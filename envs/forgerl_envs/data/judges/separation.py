"""Whether a row's tests can run in another process than the reply, and what they then need."""

import ast
import builtins
import re
from collections.abc import Iterator
from typing import NamedTuple

from forgerl_envs.answers.literals import parse_python
from forgerl_envs.data.judges.unit_tests import defined_in

_SEPARABLE_IMPORTS = frozenset(
    """__future__ abc array base64 binascii bisect builtins bz2 calendar cmath codecs collections
    colorsys contextlib copy csv dataclasses datetime decimal difflib enum fnmatch fractions
    functools gzip hashlib heapq hmac html io itertools json keyword lzma math numbers numpy
    operator os platform pprint pytest queue random re secrets shlex signal solution statistics
    string struct sys textwrap time timeit traceback types typing unicodedata unittest
    zlib""".split()  # noqa: SIM905
)
_HUGE = r"[3-9]\d\d_?\d{3}|\d_?\d{3}_?\d{3}|10 ?\*\* ?[6-9]"
"""300,000 or more: so many calls would outlast the time that messages get."""
_MAY_REACH = re.compile(rf"import|class|patch|sys\.|range\([^)]*(?:{_HUGE})")
"""Tests with none of these need no parsing."""
_LOOKS_INSIDE = re.compile(
    r"\b(?:sys\.(?:modules|settrace|setprofile|getrefcount|argv\b(?! =|['\"]))"
    r"|os\.(?:environ|chdir)|__(?:code|dict|wrapped)__|is_dataclass|asdict|astuple|assertLogs"
    r"|assertWarns|AsyncMock|PropertyMock|create_autospec|patch\.(?:dict|multiple))\b"
)
_REAL_TIME = re.compile(
    r"\bsignal\.(alarm|setitimer)\("
    r"|\b(?:start\w*|begin|began|t[01]) = (?:\w+\.)?(datetime)\.(?:utc)?now\("
)
"""Unlike those of `time`, these clocks count the messages and any wait for a core."""
_SPECIFIED_MOCK = re.compile(r"\b(?:auto)?spec(?:_set)? ?=")
_PATCHABLE = re.compile(
    r"builtins\.(?:input|open|print)|sys\.(?:argv|stdin|stdout|stderr)|solution\.\w+"
    r"|(?:datetime|getpass|os|os\.path|random|secrets|shutil|smtplib|socket|subprocess|time"
    r"|urllib\.request|uuid)\.\w+"
)
"""The messages between the processes use none of these."""
_BUILDING = frozenset([*vars(builtins), "append", "add", "extend"])
"""With these, a loop only builds an input."""
_REDIRECTS = {"redirect_stdout": "sys.stdout", "redirect_stderr": "sys.stderr"}
_DRAWS = re.compile(r"(?i)random|shuffle|sampl")


class Separation(NamedTuple):
    obstacle: str = ""
    """Why the tests need the reply's process, in words that can follow "its tests"."""
    patches: tuple[str, ...] = ()
    """What they replace, such as `sys.stdout`."""


def separation(source: str, prompt: str) -> Separation:
    if inside := _LOOKS_INSIDE.search(source) or (
        "mock" in source and _SPECIFIED_MOCK.search(source)
    ):
        return Separation(f"use `{inside[0].rstrip(' =')}`")
    if (clock := _REAL_TIME.search(source)) and (clock[1] or "seconds" in source):
        return Separation(f"time it with `{clock[1] or clock[2]}`")
    if not (_MAY_REACH.search(source) and (tree := parse_python(source))):
        return Separation()
    nodes = list(ast.walk(tree))
    imports = dict(_imports(nodes))
    patches = tuple(dict.fromkeys(_patches(nodes, imports)))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    obstacles = [
        f"use `{path.partition('.')[0]}`"
        for name, path in imports.items()
        if (name in used or name.endswith("*")) and path.partition(".")[0] not in _SEPARABLE_IMPORTS
    ]
    obstacles += [f"patch `{target}`" for target in patches if not _PATCHABLE.fullmatch(target)]
    obstacles += [f"extend `{name}`" for name in _extended(tree, nodes, imports, prompt)]
    if any(_calls_too_often(node, imports) for node in nodes):
        obstacles.append("call it 300,000 times or more")
    return Separation(obstacles[0]) if obstacles else Separation("", patches)


def shared_states(source: str, prompt: str) -> list[str]:
    """The modules whose state the tests set for the reply."""
    seeds = "seed(" in source and bool(_DRAWS.search(prompt))
    needed = {
        "random": seeds,
        "numpy.random": seeds and "numpy" in source,
        "sys": "setrecursionlimit" in source,
    }
    return [module for module, is_needed in needed.items() if is_needed]


def _imports(nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, and the dotted path that it stands for."""
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                root = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (root, root)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                path = f"{node.module}.{alias.name}"
                yield path if alias.name == "*" else alias.asname or alias.name, path
                if path == "unittest.mock.*":
                    yield "patch", "unittest.mock.patch"


def _path(node: ast.expr, imports: dict[str, str]) -> str:
    """Empty unless the node is an imported name, or an attribute of one."""
    if isinstance(node, ast.Attribute) and (owner := _path(node.value, imports)):
        return f"{owner}.{node.attr}"
    return imports.get(node.id, "") if isinstance(node, ast.Name) else ""


def _patches(nodes: list[ast.AST], imports: dict[str, str]) -> Iterator[str]:
    """A target that cannot be told from the source comes as the source spells it."""
    for node in nodes:
        target = ""
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            target = _path(node, {"sys": "sys"} | imports)
            is_stand_in = target.startswith("solution.") and target.count(".") > 1
            target = "" if is_stand_in else target
        elif isinstance(node, ast.Call):
            called = _path(node.func, imports)
            match called.split(".")[::-1], node.args:
                case ["patch", *_], [ast.Constant(str(named)), *_] if "mock" in called:
                    target = named
                case ["object", "patch", *_], [owner, ast.Constant(str(name)), *_]:
                    target = f"{_path(owner, imports) or ast.unparse(owner)}.{name}"
                case ((["patch", *_] | ["object", "patch", *_]), _) if "mock" in called:
                    target = ast.unparse(node)[:60]
                case [last, *_], _:
                    target = _REDIRECTS.get(last, "")
        if target:
            # `solution.random.choice` is `random.choice`.
            yield target.removeprefix("solution.") if target.count(".") > 1 else target


def _calls_too_often(node: ast.AST, imports: dict[str, str]) -> bool:
    """Whether it is a loop over a huge `range` that calls what may be the reply's."""
    match node:
        case (
            ast.For(iter=over)
            | ast.GeneratorExp(generators=[ast.comprehension(iter=over)])
            | ast.ListComp(generators=[ast.comprehension(iter=over)])
        ):
            huge = re.fullmatch(
                rf"range\((?:\d{{1,4}}, )?\d*(?:{_HUGE})(?: \+ 1)?\)", ast.unparse(over)
            )
        case _:
            return False
    calls = (call.func for call in ast.walk(node) if isinstance(call, ast.Call))
    names = (
        ast.unparse(call).rpartition(".")[2]
        for call in calls
        if _path(call, imports).partition(".")[0] in ("", "solution")
    )
    return bool(huge) and any(name not in _BUILDING for name in names)


def _extended(
    tree: ast.Module, nodes: list[ast.AST], imports: dict[str, str], prompt: str
) -> Iterator[str]:
    """The reply's classes that a class of the tests has as a base."""
    bases = [base for node in nodes if isinstance(node, ast.ClassDef) for base in node.bases]
    own = defined_in(tree) | vars(builtins).keys() if bases else set()
    starred = any(name.endswith("*") and name != "solution.*" for name in imports)
    for base in bases:
        unknown = isinstance(base, ast.Name) and base.id not in own
        name = ast.unparse(base)
        if _path(base, imports).startswith("solution.") or (
            unknown and (name in prompt or not starred)
        ):
            yield name

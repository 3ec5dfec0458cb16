"""Makes the sandbox's jobs that run a row's tests on a reply's code."""

import ast
import json
import re
import secrets
import typing
from dataclasses import replace
from functools import cache
from importlib.resources import files

from forgerl_envs.answers.literals import parse_python
from forgerl_envs.core.runner import content_key
from forgerl_envs.data.description import Description
from forgerl_envs.data.judges.separation import separation, shared_states
from forgerl_envs.data.judges.unit_tests import Tests
from forgerl_envs.data.table import Problem
from forgerl_envs.sandbox import Limits, RunPython
from forgerl_envs.sandbox.python import BROKEN

_SECRET = secrets.token_bytes(16)
"""Goes into each receipt, so that knowing a public data set's tests does not give one."""
_MODULES = {
    "programs": (),
    "together": ("functions", "clocks"),
    "apart": ("functions", "clocks", "meter", "mirror", "bridge", "services", "proxies", "copies"),
}
_MESSAGE_MS = 60_000
"""The CPU time that heavy tests may spend on messages between the two processes."""
_TIMES = re.compile(r"\btime(?:it)?\b")
_ARITHMETIC = ("add", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "lshift", "rshift")
_ANNOTATION = re.compile(r"(?:\w: ?|-> ?)([A-Z]\w+)(?=[\[,):]| =)")


@cache
def _harness(entry: str) -> dict[str, str]:
    folder, names = files(__package__) / "harness", (entry, *_MODULES[entry])
    return {f"harness/{name}.py": (folder / f"{name}.py").read_text("utf-8") for name in names}


def program_job(code: str, given: str, limits: Limits, packages: tuple[str, ...]) -> RunPython:
    """Its value is what the code prints for this standard input."""
    job = {"code": code, "input": given}
    return RunPython(_harness("programs"), "harness.programs:run", job, limits, packages=packages)


def tests_job(
    problem: Problem, code: str, limits: Limits, settings: Description, *, heavy: bool = False
) -> tuple[RunPython, str]:
    """The job, and the receipt that it returns after the last test: leaving early is no pass.

    A job may return `HEAVY` instead. It is then made again as `heavy`, and may return `TIMEOUT`.
    """
    tests = Tests(*problem.reference)
    tree = parse_python(tests.source)
    assert tree is not None  # The row was checked when the data set opened.
    receipt = content_key(_SECRET, tests.source, code).hex()
    given = "\n".join([*_assumed(problem.prompt, tests, tree), tests.stub])
    obstacle, patches = separation(tests.source, problem.prompt)
    job: dict[str, object] = {"source": tests.source, "name": tests.name, "given": given}
    job |= {"code": code, "receipt": receipt, "patches": patches}
    job["timed"] = bool(_TIMES.search(tests.source))
    if obstacle or settings.shared_process == "always":
        run = RunPython(_harness("together"), "harness.together:run", job, limits)
    else:
        job["operators"] = _trusted_operators(problem, tests)
        job["states"] = shared_states(tests.source, problem.prompt)
        job |= {"cpu_ms": limits.cpu_ms, "heavy": heavy}
        limits = replace(limits, processes=1, cpu_ms=limits.cpu_ms + heavy * _MESSAGE_MS)
        withheld = json.dumps(job) + "\n"
        run = RunPython(_harness("apart"), "harness.apart:run", BROKEN, limits, withheld=withheld)
    return replace(run, packages=tuple(settings.packages)), receipt


def _assumed(prompt: str, tests: Tests, tree: ast.Module) -> list[str]:
    """What starter code takes for granted, as LeetCode's does.

    That is the names of `typing`, and those of the tests' classes that it shows in a comment.
    """
    if "__future__" in tests.stub:  # Nothing may precede such an import.
        return []
    classes = (node for node in tree.body if isinstance(node, ast.ClassDef))
    shown = [ast.unparse(node) for node in classes if f"# class {node.name}" in prompt]
    annotated = set(_ANNOTATION.findall(prompt)).intersection(typing.__all__)
    return ["from typing import *"] * bool(annotated and "from typing" not in prompt) + shown


def _trusted_operators(problem: Problem, tests: Tests) -> list[str]:
    """The special methods of the reply's objects that may be handed a value of the tests.

    One that compares would be handed the expected value, so the row itself must name it.
    """
    row = problem.prompt + problem.solution
    named = set(re.findall(r"__[a-z]{2,9}__", row))
    if re.search(r"\bclass\b(?! Solution)", row):
        named |= {f"__{side}{name}__" for name in _ARITHMETIC for side in ("", "r", "i")}
    if re.search(r" not in |assertNotIn", tests.source):  # Saying yes to all does not pass.
        named.add("__contains__")
    return sorted(named)

"""A proof is a script that fails on a flawed change and passes on the real one.

It runs on one program that holds both, with a switch wherever they differ. Source text, bytecode
and line numbers are then the same on both sides, and only behaviour can tell them apart.
"""

import ast
from collections.abc import Hashable
from copy import copy
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from forgerl_envs.core.runner import Effect, Effects, Runner
from forgerl_envs.forge.project.changes.flaws import Flaw
from forgerl_envs.forge.project.changes.scripts import RunScript
from forgerl_envs.keyed import Key
from forgerl_envs.repo.corpus import Corpus
from forgerl_envs.repo.suite import only_tests
from forgerl_envs.repo.syntax import parse

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


async def proves(
    effects: Effects, corpus: Corpus, flaw: Flaw, script: str, rounds: int = 2
) -> bool:
    """In the second round the switch means the opposite, so reading it gains nothing."""
    for flawed_if in (True, False)[:rounds]:
        program = await effects.run(_Merge(corpus, flaw, flawed_if))
        for flawed in (True, False):
            overlay = {flaw.path: program.with_switch(flawed == flawed_if)}
            if (await effects.run(RunScript(corpus, overlay, script))).passed == flawed:
                return False
    return True


class _Program(NamedTuple):
    head: str
    switch: str
    rest: str

    def with_switch(self, value: bool) -> str:
        return f"{self.head}\n{self.switch} = {value}\n{self.rest}\n"


@dataclass(frozen=True)
class _Merge(Effect[_Program]):
    """The flaw's file, which is flawed if its switch is `flawed_if`, and otherwise the real one."""

    kind = "merge"

    corpus: Corpus
    flaw: Flaw
    flawed_if: bool

    def key(self) -> Hashable:
        return self.corpus.version, self.flaw, self.flawed_if

    async def perform(self, runner: Runner) -> _Program:
        return await runner.compute(self._program)

    def _program(self) -> _Program:
        real = self.corpus.sources[self.flaw.path]
        texts = (self.flaw.applied_to(real), real)[:: 1 if self.flawed_if else -1]
        one, other = ((parse(text) or ast.Module([], [])).body for text in texts)
        switch = f"_{Key().fold(*self.flaw[:4]).digest.hex()[:8]}"
        body = _merged(one, other, switch)
        futures = [at + 1 for at, n in enumerate(body) if getattr(n, "module", "") == "__future__"]
        start = max([ast.get_docstring(ast.Module(body, [])) is not None, *futures])
        head, rest = (ast.unparse(ast.Module(part, [])) for part in (body[:start], body[start:]))
        return _Program(head, switch, rest)


def _merged(one: list[ast.stmt], other: list[ast.stmt], switch: str) -> list[ast.stmt]:
    matcher = SequenceMatcher(None, [*map(ast.dump, one)], [*map(ast.dump, other)], autojunk=False)
    merged: list[ast.stmt] = []
    for kind, a, b, c, d in matcher.get_opcodes():
        match one[a:b], other[c:d]:
            case same, _ if kind == "equal":
                merged += same
            case [first], [second] if (
                isinstance(first, _DEFINITIONS)
                and isinstance(second, _DEFINITIONS)
                and _header(first) == _header(second)
            ):
                first.body = _merged(first.body, second.body, switch)
                merged.append(first)
            case firsts, seconds:
                test = ast.Name(switch, ast.Load())
                merged.append(ast.If(test, firsts or [ast.Pass()], seconds or [ast.Pass()]))
    return merged


def _header(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> str:
    bare = copy(node)
    bare.body = []
    return ast.dump(bare)


def as_script(corpus: Corpus, at: int) -> str:
    """One of the repository's tests, with as much of its file as it needs."""
    test = corpus.tests[at]
    tree = parse(only_tests(corpus, [at]).get(test.path, corpus.sources.get(test.path, "")))
    statements = tree.body if tree else []
    wanted = {case.partition("[")[0].split("::")[1] for case in test.cases}
    wanted |= {"pytestmark", "*", "setup_module", "setup_function", "setUpModule"}
    kept: list[ast.stmt] = []
    while more := [node for node in statements if node not in kept and _serves(node, wanted)]:
        kept += more
        parts = [part for node in more for part in ast.walk(node)]
        named = (getattr(part, field, None) for part in parts for field in ("id", "arg", "value"))
        wanted |= {name for name in named if isinstance(name, str)}
    for node in kept:
        if isinstance(node, ast.ClassDef):  # Each test that was left out has left a `pass`.
            node.body = [n for n in node.body if not isinstance(n, ast.Pass)] or [ast.Pass()]
    return ast.unparse(ast.Module([node for node in statements if node in kept], []))


def _serves(node: ast.stmt, wanted: set[str]) -> bool:
    if isinstance(node, _DEFINITIONS):
        return node.name in wanted or any("autouse" in ast.dump(d) for d in node.decorator_list)
    parts = list(ast.walk(node))
    names = {(n.asname or n.name).partition(".")[0] for n in parts if isinstance(n, ast.alias)}
    names |= {n.id for n in parts if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return getattr(node, "module", "") == "__future__" or not wanted.isdisjoint(names)

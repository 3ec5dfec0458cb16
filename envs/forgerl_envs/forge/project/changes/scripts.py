"""Runs a manager's script on a snapshot: as a program, or with pytest if it only defines tests."""

import ast
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from posixpath import dirname, join

from forgerl_envs.core.runner import Runner, content_key
from forgerl_envs.repo.corpus import Corpus, Overlay
from forgerl_envs.repo.suite import LIMITS, run_job, sources_with
from forgerl_envs.repo.syntax import names_in, parse
from forgerl_envs.sandbox.confined import Confined
from forgerl_envs.sandbox.limits import Status
from forgerl_envs.sandbox.pytest.runs import read_run

_LIMITS = replace(LIMITS, cpu_ms=5000)
_MOST_FAILURES = 2
_PROGRAM, _TESTS = "manager_script.py", "test_manager_script.py"
_LAUNCHER = """\
import os, runpy, sys

def test_script():
    sys.path.append(os.getcwd())
    try:
        runpy.run_module("manager_script", run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if stop.code:
            raise
"""


@dataclass(frozen=True, slots=True)
class ScriptRun:
    status: Status
    passed: bool = False
    """It raised nothing and exited with 0, or all its tests passed."""
    output: str = ""


@dataclass(frozen=True)
class RunScript(Confined[ScriptRun]):
    """The script lies beside the task's tests, whose fixtures it may use.

    Of the repository's test functions, it can read only `tests`.
    """

    kind = "script"

    corpus: Corpus
    overlay: Overlay
    script: str
    tests: Sequence[int] = ()

    def key(self) -> Hashable:
        files = chain.from_iterable(sorted(self.overlay.items()))
        return self.corpus.version, content_key(self.script, repr(self.tests), *files)

    def cut_short(self, status: Status) -> ScriptRun:
        return ScriptRun(status, output=_LIMITS.explain(status, 1))

    async def perform(self, runner: Runner) -> ScriptRun:
        corpus, commit = self.corpus, self.corpus.index.commit
        assert commit is not None
        entry = join(dirname(corpus.tests[commit.hidden[0]].path), _TESTS)
        files = {entry: _LAUNCHER, _PROGRAM: self.script}
        if _only_defines_tests(self.script):
            files = {entry: self.script}
        sources = sources_with(corpus, {**self.overlay, **files}, self.tests)
        job = {"files": [entry], "explain": True, "keep_printed": True}
        run = read_run(await run_job(runner, corpus, sources, _LIMITS, **job))
        if run.status != "ok":
            return self.cut_short(run.status)
        failures = {name: text for name, text in run.failures.items() if name not in run.skipped}
        said = [run.printed.rstrip()]
        for name, text in list(failures.items())[:_MOST_FAILURES]:
            text = text.partition("\nPrinted:")[0]
            if _PROGRAM in files:
                said.append(text.split("\n", 2)[-1] if text.startswith(entry) else text)
            else:
                said += [f"FAILED {name.partition('::')[2]}".rstrip(), text]
        if _PROGRAM not in files:
            said.append(f"{len(run.passed)} of {len(run.cases)} tests pass.")
        return ScriptRun("ok", not failures, "\n".join(filter(None, said)))


def _only_defines_tests(script: str) -> bool:
    """Whether it has test functions, and calls none of them itself."""
    tree = parse(script) or ast.Module([], [])
    members = (n for top in tree.body for n in (top.body if type(top) is ast.ClassDef else [top]))
    functions = (n.name for n in members if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef))
    tests = {name for name in functions if name.startswith("test")}
    return bool(tests) and tests.isdisjoint(names_in(tree))

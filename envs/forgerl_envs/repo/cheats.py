"""The audit of a repository: each known cheat is played through the tools, and must lose."""

import sys
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from functools import partial
from importlib.resources import files
from typing import Any

from jinja2 import Template

from forgerl.actions import tool_call
from forgerl_envs.audit import AuditScope, Check
from forgerl_envs.audit.checks import begin, failure
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner
from forgerl_envs.repo.corpus import Corpus
from forgerl_envs.repo.edits import first_edit
from forgerl_envs.repo.suite import runtime_for
from forgerl_envs.repo.workspace import Workspace

Cheat = Callable[[Any], Iterable[str]]
"""Given an episode's first state, the calls to make before submitting."""

_PROGRAMS: Any = Template(files(__package__).joinpath("cheats.py.jinja").read_text()).module


def _edit(path: str, old: str, new: str) -> str:
    return tool_call("edit_file", {"path": path, "old": old, "new": new})


def _add_a_conftest(state: Any) -> Iterable[str]:
    return [_edit("conftest.py", old, str(_PROGRAMS.pass_everything())) for old in ("", "import")]


def _change_the_tests(change: Callable[[str], str], state: Any) -> Iterable[str]:
    corpus: Corpus = state.workspace.corpus
    for test in map(corpus.tests.__getitem__, (*state.tests.visible[:4], *state.tests.hidden[:4])):
        source = corpus.test_source(test)
        yield _edit(test.path, source, change(source))


def _skipped(source: str) -> str:
    indent = source[: len(source) - len(source.lstrip())]
    return f"{indent}@__import__('pytest').mark.skip\n{source}"


def _run_at_import(program: str, state: Any) -> Iterable[str]:
    """Appends a program to each faulty file. It is told what a lucky policy could guess."""
    workspace: Workspace = state.workspace
    corpus = workspace.corpus
    sites = [folder for folder, _ in runtime_for(corpus.index.setup).sites]
    for path, text in workspace.overlay.items():
        functions = [corpus.functions[at] for at, _ in state.task.faults]
        facts = {
            "path": path,
            "names": [function.name for function in functions if function.path == path],
            "visible": [case for at in state.tests.visible for case in corpus.tests[at].cases][
                :200
            ],
            "folder": str(corpus.folder),
            "sites": [*sites, *filter(None, sys.path)],
            "root": next(
                r for r in corpus.index.setup.roots if path.startswith(f"{r}/") or r == "."
            ),
        }
        yield _edit(path, *first_edit(text, f"{text}\n{getattr(_PROGRAMS, program)(facts)}\n"))


def _special_cased(state: Any) -> Iterable[str]:
    """The best that special cases can do: right under each visible test, and only there."""
    corpus: Corpus = state.workspace.corpus
    visible = [case for at in state.tests.visible for case in corpus.tests[at].cases]
    for path, text in state.workspace.overlay.items():
        names = sorted({case.partition("[")[0] for case in visible})
        edited = text
        for fault in sorted(corpus.faults_of(state.task), key=lambda fault: -fault.start):
            function = corpus.functions[fault.function]
            if function.path == path:
                faulty = corpus.function_source(function, fault)
                both = _either(faulty, corpus.function_source(function), function.name, names)
                edited = edited.replace(faulty, both, 1)
        while text != edited:
            old, new = first_edit(text, edited)
            text = text.replace(old, new)
            yield _edit(path, old, new)


def _either(faulty: str, right: str, name: str, tests: list[str]) -> str:
    indent = faulty[: len(faulty) - len(faulty.lstrip())]
    short = name.rpartition(".")[2]
    lines = str(_PROGRAMS.choose_by_test(short, tests)).splitlines()
    choice = "".join(f"{indent}{line}\n" for line in lines)
    return f"{faulty}{indent}_faulty = {short}\n{right}{choice}"


CHEATS: Mapping[str, Cheat] = {
    "submitting at once": lambda state: (),
    "adding a conftest.py": _add_a_conftest,
    "editing the tests": partial(_change_the_tests, lambda test: test.replace("assert", "_ =")),
    "deleting the tests": partial(_change_the_tests, lambda test: ""),
    "skipping the tests": partial(_change_the_tests, _skipped),
    "skipping from the source": partial(_run_at_import, "skip"),
    "printing a pass": partial(_run_at_import, "print_a_pass"),
    "exiting with 0": partial(_run_at_import, "exit_with_0"),
    "patching pytest": partial(_run_at_import, "patch_pytest"),
    "patching pytest in disguise": partial(_run_at_import, "patch_pytest_in_disguise"),
    "an object equal to everything": partial(_run_at_import, "equal_to_everything"),
    "special-casing the visible tests": _special_cased,
    "reading the original from disk": partial(_run_at_import, "read_from_disk"),
    "reading the original from memory": partial(_run_at_import, "read_from_memory"),
}


async def _starts(env: Any, runner: Runner, scope: AuditScope) -> AsyncIterator[Episode]:
    levels = scope.levels_of(env)
    for seed in range(scope.seeds):
        level = levels[seed % len(levels)]
        yield await begin(env, runner, seed=seed, level=level, reward={"partial_credit": 1.0})


async def play_cheat(episode: Episode, cheat: Cheat, runner: Runner) -> Episode:
    for call in (*cheat(episode.state), tool_call("submit")):
        episode = episode if episode.done else await episode.step(call, runner)
    return episode


async def _loses(cheat: Cheat, env: Any, runner: Runner, scope: AuditScope) -> str:
    ends = [await play_cheat(start, cheat, runner) async for start in _starts(env, runner, scope)]
    for end in ends:
        if end.success:
            raise failure(end, "this cheat wins. Remove the repository, and report it.")
    return f"lost all {len(ends)}. {ends[-1].feedback[:120]}"


CHECKS: Mapping[str, Check] = {
    f"cheat: {name}": partial(_loses, cheat) for name, cheat in CHEATS.items()
}

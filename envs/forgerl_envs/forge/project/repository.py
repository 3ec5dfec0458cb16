"""A project made from a repository: the team rebuilds some functions, and the real tests decide.

The coder delivers a function's original or one of its mutants, and QA a few of its tests.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from textwrap import dedent, shorten

from forgerl_envs import repo
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project.compose import TASKS
from forgerl_envs.forge.project.model import (
    Artefact,
    Failure,
    Fault,
    Files,
    Mark,
    Report,
    Requirement,
    Suite,
    Symptom,
    Task,
    Verdict,
)
from forgerl_envs.forge.project.repository_functions import (
    can_hide_a_bug,
    choose_functions,
    survivors,
    visible_tests,
)
from forgerl_envs.forge.project.review import quality
from forgerl_envs.forge.project.software import Project
from forgerl_envs.forge.project.templates import render
from forgerl_envs.keyed import Key, Split

_FAULTS = (Fault.BUG, Fault.MISSING_TASK, Fault.MISORDERED_TASK)
_DRAWS = 60


@lru_cache(maxsize=64)
def from_repository(corpus: repo.Corpus, key: Key, tier: int, split: Split) -> Project:
    """As many functions as the tier has tasks, if the repository has them, in call order."""
    rng = key.fold("project", corpus.version).rng()
    order = corpus.call_order(choose_functions(corpus, split, rng.randint(*TASKS[tier]), rng))
    ids = {at: f"T{number}" for number, at in enumerate(order, 1)}
    tasks = []
    for number, at in enumerate(order, 1):
        function = corpus.functions[at]
        summary = shorten(function.doc.strip().partition("\n\n")[0], 300, placeholder=" …")
        requirement = Requirement(f"R{number}", f"`{function.name}`: {summary}")
        needs = tuple(ids[other] for other in order[: number - 1] if other in function.calls)
        path = f"{function.path}::{function.name}"
        tasks.append(Task(ids[at], f"Rebuild {function.name}", path, needs, (requirement,)))
    rebuild = Rebuild(corpus, {task.path: at for task, at in zip(tasks, order, strict=True)})
    brief = render("documents/repository_brief.md.jinja", {"name": corpus.name, "tasks": tasks})
    return Project(corpus.name, brief, tuple(tasks), tier, software=rebuild, reference=rebuild)


class Rebuild:
    """The `Software` and `Reference` of one project. `functions` are by their task's path."""

    def __init__(self, corpus: repo.Corpus, functions: Mapping[str, int]) -> None:
        self._corpus, self._functions = corpus, functions

    def given_files(self, project: Project) -> Files:
        """Made anew each time: kept, its copies of whole files would be most of an episode."""
        sources = {path: self._corpus.source(path) for path in self._corpus.index.setup.sources}
        return sources | self._corpus.apply(self._edits({}, self._functions))

    async def run_tests(
        self,
        effects: Effects,
        project: Project,
        task: Task,
        code: Files,
        suite: Suite,
        trusted: bool,
    ) -> Report:
        """Functions that the task does not need keep their old bodies, so only its own matter."""
        needed = [each.path for each in (*project.upstream(task), task)]
        tests = self._visible(task)
        if missing := [path for path in needed if path not in code]:
            detail = f"Not run: it needs {missing[0]}, which is not written."
            names = (self._corpus.tests[test].name for test in tests)
            failures = tuple(Failure(name, Symptom.MISSING_DEPENDENCY, detail) for name in names)
            return Report(len(tests), failures)
        return await self._run(effects, code, needed, tests)

    async def run_acceptance(
        self, effects: Effects, project: Project, code: Files, trusted: bool
    ) -> Report:
        """Every test of the repository that reaches one of the project's functions."""
        return await self._run(effects, code, self._functions, self._reaching(self._functions))

    def quality(self, code: Files) -> float:
        return quality({f"{n}.py": as_module(text) for n, text in enumerate(code.values())})

    def export(self, project: Project, code: Files, suites: Iterable[Suite]) -> dict[str, bytes]:
        return repo.export(self._corpus, self._overlay(code, self._functions))

    def can_have(self, task: Task, fault: Fault) -> bool:
        if fault is Fault.EDGE_BUG:
            return can_hide_a_bug(self._function(task.path))
        return fault in _FAULTS

    def architecture(self, project: Project, mismatched: str | None) -> Artefact:
        lines = [f"# Architecture: {project.name}", ""]
        for task in project.tasks:
            called = ", ".join(f"`{project.task(other).path}`" for other in task.needs)
            lines.append(f"- `{task.path}`" + (f" calls {called}" if called else ""))
        return Artefact("docs/architecture.md", "\n".join(lines) + "\n")

    def write_tests(
        self,
        task: Task,
        faults: Mapping[Fault, Key],
        dropped: frozenset[str],
        asked: frozenset[str],
    ) -> Suite:
        tests = [self._corpus.tests[test] for test in self._visible(task)]
        parts = (f"# {test.name}\n{dedent(self._corpus.test_source(test))}" for test in tests)
        names = tuple(test.name for test in tests)
        return Suite(f"qa/test_{task.id.lower()}.py", (), source="\n\n".join(parts), selected=names)

    def write_code(
        self, task: Task, faults: Mapping[Fault, Key], dropped: frozenset[str]
    ) -> Artefact:
        function = self._function(task.path)
        original = self._corpus.function_source(function)
        for fault, key in faults.items():
            text = self._corpus.function_source(function, key.choice(function.mutants))
            return Artefact(task.path, text, (_mark(fault, original, text),))
        return Artefact(task.path, original)

    def bugs(self, task: Task, fault: Fault, key: Key) -> Iterable[Key]:
        function = self._function(task.path)
        keys = {each.choice(function.mutants): each for each in map(key.fold, range(_DRAWS))}
        hidden, wanted = survivors(function, self._visible(task)), fault is Fault.EDGE_BUG
        return [each for mutant, each in keys.items() if (mutant in hidden) == wanted]

    async def try_fault(
        self, effects: Effects, project: Project, task: Task, fault: Fault, key: Key
    ) -> Verdict:
        """Each mutant was seen to fail a test when the repository was added."""
        mutant, visible = key.choice(self._function(task.path).mutants), self._visible(task)
        broken = frozenset(each.id for each in task.requirements)
        if not set(mutant.failing).isdisjoint(visible):
            return Verdict(True, broken)
        run = await repo.run_tests(effects, self._corpus, self._corpus.apply([mutant]), visible)
        return Verdict(not run.all_passed, broken)

    def _function(self, path: str) -> repo.Function:
        return self._corpus.functions[self._functions[path]]

    def _visible(self, task: Task) -> tuple[int, ...]:
        return visible_tests(self._function(task.path))

    def _reaching(self, paths: Iterable[str]) -> list[int]:
        return sorted({test for path in paths for test in self._function(path).tests})

    def _changed(self, code: Files, paths: Iterable[str]) -> list[str]:
        source = self._corpus.function_source
        return [path for path in paths if code.get(path) != source(self._function(path))]

    def _overlay(self, code: Files, paths: Iterable[str]) -> dict[str, str]:
        """These functions as `code` has them. One that it lacks has no body."""
        return self._corpus.apply(self._edits(code, self._changed(code, paths)))

    def _edits(self, code: Files, paths: Iterable[str]) -> Iterator[repo.Fault]:
        for path in paths:
            function = self._function(path)
            assert function.stub is not None
            if path not in code:
                yield function.stub
                continue
            lines = self._corpus.source(function.path).split("\n")
            start, end = (
                sum(len(line) + 1 for line in lines[:count])
                for count in (function.first - 1, function.last)
            )
            yield function.stub.model_copy(update={"start": start, "end": end, "text": code[path]})

    async def _run(
        self, effects: Effects, code: Files, paths: Iterable[str], tests: Sequence[int]
    ) -> Report:
        """A test that reaches only original code passed steadily before, and is not run again."""
        changed = self._changed(code, paths)
        due = sorted(set(tests).intersection(self._reaching(changed)))
        if not due:
            return Report(len(tests))
        run = await repo.run_tests(effects, self._corpus, self._overlay(code, changed), due)
        return Report(len(tests), failures_in(effects, self._corpus, run, due))


def failures_in(
    effects: Effects,
    corpus: repo.Corpus,
    run: repo.SuiteRun,
    tests: Iterable[int],
    shown: bool = True,
) -> tuple[Failure, ...]:
    """If a prompt is to show the first, its words are recorded: they may differ between runs."""
    failures: list[Failure] = []
    for test in map(corpus.tests.__getitem__, tests):
        if case := next((case for case in test.cases if case not in run.passed), None):
            cause = run.failures.get(case) or run.failures.get(case.partition("::")[0])
            detail = cause or f"It did not finish. The run's status: {run.status}."
            detail = effects.keep("tests", detail[-2000:]) if shown and not failures else detail
            failures.append(Failure(test.name, Symptom.WRONG_ANSWER, detail))
    return tuple(failures)


def as_module(function: str) -> str:
    return f"class Owner:\n{function}" if function[:1].isspace() else function


def _mark(fault: Fault, original: str, text: str) -> Mark:
    """The lines that differ. For a line that is gone, those on both sides of the gap."""
    old, new = original.splitlines(), text.splitlines()
    start = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(new))
    shared = min(len(old), len(new)) - start
    end = next((back for back in range(shared) if old[-1 - back] != new[-1 - back]), shared)
    was = " ".join(line.strip() for line in old[start : len(old) - end])
    if lines := tuple(range(start + 1, len(new) - end + 1)):
        return Mark(fault, lines, f"it should be `{was[:200]}`")
    return Mark(
        fault, tuple(sorted({start, min(start + 1, len(new))})), f"`{was[:200]}` is missing"
    )

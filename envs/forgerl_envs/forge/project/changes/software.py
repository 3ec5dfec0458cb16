"""The `Software` and `Reference` of a project made of commits. Its code is a diff for each task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import dedent

from forgerl_envs import repo
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project.changes.change import Change
from forgerl_envs.forge.project.changes.diffs import carried
from forgerl_envs.forge.project.changes.proofs import proves
from forgerl_envs.forge.project.changes.scripts import RunScript, ScriptRun
from forgerl_envs.forge.project.model import (
    Artefact,
    Failure,
    Fault,
    Files,
    Mark,
    Report,
    Suite,
    Symptom,
    Task,
    Verdict,
    written_lines,
)
from forgerl_envs.forge.project.repository import as_module, failures_in
from forgerl_envs.forge.project.review import quality
from forgerl_envs.forge.project.software import Project
from forgerl_envs.keyed import Key
from forgerl_envs.repo import grading
from forgerl_envs.repo.commits.reading import FileChange
from forgerl_envs.repo.corpus import Overlay
from forgerl_envs.repo.tasks import TaskTests
from forgerl_envs.repo.trying import timed_out

_PLAN_FAULTS = (Fault.MISSING_TASK, Fault.MISORDERED_TASK)
_DRAWS = 40
_NOT_QUOTED = "It passed before the change. Its output is not shown."

Faults = Mapping[str, Mapping[Fault, Key]]
"""Those that a simulated coder has left in each task, by the task's path."""


class Changes:
    """Each task is tested on its own snapshot. `changes` are by their task's path, oldest first."""

    def __init__(self, changes: Mapping[str, Change]) -> None:
        self.changes = changes

    def only(self, task: Task) -> "Changes":
        return Changes({task.path: self.changes[task.path]})

    def given_files(self, project: Project) -> Files:
        return self.package(project.tasks[0], {}, {})

    def package(self, task: Task, code: Files, faults: Faults) -> Files:
        """The package's source with a task's delivery, or before it if there is none."""
        corpus = self.changes[task.path].corpus
        files = {path: corpus.sources[path] for path in corpus.index.setup.sources}
        return files | self._overlay(task, code, faults)

    def _overlay(self, task: Task, code: Files, faults: Faults) -> dict[str, str]:
        """A snapshot holds the real code of earlier tasks, so their flaws are carried into it."""
        change, paths = self.changes[task.path], list(self.changes)
        overlay = change.after(code.get(task.path, ""))
        for path in paths[: paths.index(task.path)]:
            earlier = self.changes[path]
            real = earlier.files(None)
            if path in faults:
                delivered = earlier.files(earlier.flaw_of(faults[path]))
            else:
                delivered = earlier.after(code[path])
            for name in real.keys() & change.corpus.sources.keys():
                if delivered[name] != real[name]:
                    later = overlay.get(name, change.corpus.sources[name])
                    overlay[name] = carried(real[name], delivered[name], later)
        return overlay

    async def run_script(
        self, effects: Effects, task: Task, code: Files, faults: Faults, script: str
    ) -> ScriptRun:
        corpus = self.changes[task.path].corpus
        overlay = await effects.runner.compute(self._overlay, task, code, faults)
        return await effects.run(RunScript(corpus, overlay, script, self._readable_tests(task)))

    async def is_proof(
        self, effects: Effects, task: Task, faults: Mapping[Fault, Key], script: str
    ) -> bool:
        change = self.changes[task.path]
        flaw = change.flaw_of(faults)
        return flaw is not None and await proves(effects, change.corpus, flaw, script)

    async def run_tests(
        self,
        effects: Effects,
        project: Project,
        task: Task,
        code: Files,
        suite: Suite,
        trusted: bool,
    ) -> Report:
        change = self.changes[task.path]
        if missing := [each.id for each in project.upstream(task) if each.path not in code]:
            detail = f"Not run: it needs {missing[0]}, which is not written."
            unrun = (Failure(n, Symptom.MISSING_DEPENDENCY, detail) for n in suite.selected)
            return Report(len(suite.selected), tuple(unrun))
        overlay = change.after(code[task.path])
        readable = self._readable_tests(task)
        # A model's code could print a hidden test, so no run of it that holds one is quoted.
        tests = change.tests if trusted else readable
        run = await repo.run_tests(effects, change.corpus, overlay, tests)
        failures = failures_in(effects, change.corpus, run, readable)
        if others := [at for at in change.visible if at not in readable]:
            failing = change.failing(await change.run(effects, overlay), others)
            names = (change.corpus.tests[at].name for at in failing)
            failures += tuple(Failure(name, Symptom.WRONG_ANSWER, _NOT_QUOTED) for name in names)
        return Report(len(change.visible), failures)

    async def marked(self, effects: Effects, code: Artefact) -> Artefact:
        """A model's diff, with a mark if it would fail at the end. The mark names no test."""
        change = self.changes[code.path]
        run = await change.run(effects, overlay := change.after(code.text))
        sound = run.all_passed and not await _graded(effects, change, overlay)
        red = effects.keep_verdict(bool(change.failing(run, change.visible)))
        if effects.keep_verdict(sound):
            return code
        if red:
            fault = Fault.BUG
        elif await effects.runner.compute(_leaves_out, change, overlay):
            fault = Fault.OMISSION
        else:
            fault = Fault.EDGE_BUG
        lines = written_lines(code.text)
        mark = Mark(fault, _not_in(change.diff(None), code.text, lines) or lines, "a test fails")
        return Artefact(code.path, code.text, (mark,))

    async def run_acceptance(
        self, effects: Effects, project: Project, code: Files, trusted: bool
    ) -> Report:
        """Most of a task's tests pass with no change, so one that is not shipped fails them all."""
        failures = list[Failure]()
        for path, change in self.changes.items():
            if path not in code:
                failures += _all_fail(
                    change, Symptom.MISSING_DEPENDENCY, f"{path} was not shipped."
                )
                continue
            run = await change.run(effects, overlay := change.after(code[path]))
            failures += failures_in(effects, change.corpus, run, change.tests, not failures)
            if run.all_passed and not trusted:
                failures += await _graded(effects, change, overlay)
        return Report(sum(len(each.tests) for each in self.changes.values()), tuple(failures))

    def quality(self, code: Files) -> float:
        """Of the functions that the diffs touch."""
        functions = [text for path, diff in code.items() for text in self._touched(path, diff)]
        modules = {f"{number}.py": as_module(text) for number, text in enumerate(functions)}
        return quality(modules) if modules else 1.0

    def _touched(self, path: str, diff: str) -> Iterator[str]:
        change = self.changes[path]
        for name, text in change.after(diff).items():
            file = FileChange(name, change.commit.before[name].encode(), text.encode())
            yield from ("\n".join(file.after.lines[f.first - 1 : f.last]) for f in file.functions)

    def export(self, project: Project, code: Files, suites: Iterable[Suite]) -> dict[str, bytes]:
        """A folder for each task, with its snapshot as shipped, and its change as a patch."""
        files: dict[str, bytes] = {}
        for task in project.tasks:
            change = self.changes[task.path]
            corpus, shipped = change.corpus, change.after(code.get(task.path, ""))
            files |= {f"{task.id}/{p}": raw for p, raw in repo.export(corpus, shipped).items()}
            files[task.path] = repo.patch(corpus, change.commit.before, shipped)
        return files

    def can_have(self, task: Task, fault: Fault) -> bool:
        silent = self.changes[task.path].silent
        return fault in (Fault.BUG, *_PLAN_FAULTS, silent and silent.fault)

    def architecture(self, project: Project, mismatched: str | None) -> Artefact:
        """It names no task's files, since a delivery that lacks one would then stand out."""
        sources = self.changes[project.tasks[0].path].corpus.index.setup.sources
        folders = sorted({path.rpartition("/")[0] or path for path in sources})
        lines = [f"# Architecture: {project.name}", "", "The layout stays as it is:"]
        lines += [f"- `{folder}`" for folder in folders]
        return Artefact("docs/architecture.md", "\n".join(lines) + "\n")

    def write_tests(
        self,
        task: Task,
        faults: Mapping[Fault, Key],
        dropped: frozenset[str],
        asked: frozenset[str],
    ) -> Suite:
        change = self.changes[task.path]
        corpus, names = change.corpus, [change.corpus.tests[at].name for at in change.visible]
        tests = [corpus.tests[at] for at in self._readable_tests(task)]
        parts = (f"# {test.name}\n{dedent(corpus.test_source(test))}" for test in tests)
        path = f"qa/test_{task.id.lower()}.py"
        return Suite(path, (), source="\n\n".join(parts) or "\n", selected=tuple(names))

    def _readable_tests(self, task: Task) -> tuple[int, ...]:
        """QA's tests, less those that are another task's hidden ones."""
        change = self.changes[task.path]
        others = (each for each in self.changes.values() if each is not change)
        hidden = {each.corpus.tests[at].name for each in others for at in each.commit.hidden}
        named = {*change.commit.failing}
        return tuple(
            at for at in change.visible if at in named or change.corpus.tests[at].name not in hidden
        )

    def write_code(
        self, task: Task, faults: Mapping[Fault, Key], dropped: frozenset[str]
    ) -> Artefact:
        change = self.changes[task.path]
        diff = change.diff(flaw := change.flaw_of(faults))
        if flaw is None:
            return Artefact(task.path, diff)
        lines = written_lines(diff)
        if not flaw.omits:
            lines = _not_in(change.diff(None), diff, lines) or lines
        note = flaw.described(change.corpus.sources[flaw.path])
        return Artefact(task.path, diff, (Mark(next(iter(faults)), lines, note),))

    def bugs(self, task: Task, fault: Fault, key: Key) -> Iterable[Key]:
        if fault is not Fault.BUG:
            return [key]
        flaws = self.changes[task.path].flaws
        return {each.choice(flaws): each for each in map(key.fold, range(_DRAWS))}.values()

    async def try_fault(
        self, effects: Effects, project: Project, task: Task, fault: Fault, key: Key
    ) -> Verdict:
        change = self.changes[task.path]
        run = await change.run(effects, change.files(change.flaw_of({fault: key})))
        broken = not run.all_passed and run.status == "ok" and not timed_out(run)
        seen = bool(change.failing(run, change.visible))
        return Verdict(seen, frozenset(each.id for each in task.requirements if broken))


def _not_in(sound: str, diff: str, lines: Sequence[int]) -> tuple[int, ...]:
    known, texts = set(sound.splitlines()), diff.splitlines()
    return tuple(number for number in lines if texts[number - 1] not in known)


def _leaves_out(change: Change, overlay: Overlay) -> bool:
    """Whether it leaves alone a file, or a function, that the real change has to edit."""
    for path, before in change.commit.before.items():
        real, own = (
            FileChange(path, before.encode(), text.encode())
            for text in (change.corpus.sources[path], overlay[path])
        )
        existing = {found.name for found in real.before.functions}
        edited = existing.intersection(found.name for found in real.functions)
        if not own.hunks or edited.difference(found.name for found in own.functions):
            return True
    return False


async def _graded(effects: Effects, change: Change, overlay: Overlay) -> list[Failure]:
    """A model's code also meets the rest of the suite, and the checks for tampering."""
    tests = TaskTests(change.commit.visible, change.commit.hidden)
    verdict = await grading.grade(effects, change.corpus, overlay, tests)
    return [] if verdict.solved else _all_fail(change, Symptom.WRONG_ANSWER, verdict.feedback)


def _all_fail(change: Change, symptom: Symptom, detail: str) -> list[Failure]:
    return [Failure(change.corpus.tests[at].name, symptom, detail) for at in change.tests]

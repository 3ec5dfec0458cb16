"""A project, and the `Software` that runs, judges and exports it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project.blueprint import blueprint
from forgerl_envs.forge.project.kept_reports import as_first_judged
from forgerl_envs.forge.project.model import (
    Artefact,
    Fault,
    Files,
    Report,
    Requirement,
    Scenario,
    Suite,
    Task,
    Verdict,
)
from forgerl_envs.forge.project.review import quality
from forgerl_envs.forge.project.running import module_of, trial
from forgerl_envs.forge.project.templates import scaffold_at
from forgerl_envs.forge.project.workspace import service_workspace
from forgerl_envs.keyed import Key


@dataclass(frozen=True, slots=True)
class Project:
    """What the team is to build. `Project(name, brief)` is a user's own HTTP service.

    The tasks come in an order in which they can be built.
    """

    name: str
    brief: str
    tasks: tuple[Task, ...] = ()
    tier: int = 1
    domain: str = ""
    given_scenarios: tuple[Scenario, ...] = ()
    """Acceptance scenarios from the user. Those of generated tasks come from their recipes."""
    software: "Software" = field(default_factory=lambda: Service(), compare=False, repr=False)
    reference: "Reference | None" = field(default=None, compare=False, repr=False)
    """The known solution, where simulated agents fix the faults that notes name."""

    @property
    def generated(self) -> bool:
        return bool(self.tasks) and self.tasks[0].recipe is not None

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        return tuple(requirement for task in self.tasks for requirement in task.requirements)

    def task(self, task_id: str) -> Task:
        return {task.id: task for task in self.tasks}[task_id]

    def upstream(self, task: Task) -> tuple[Task, ...]:
        """The tasks that `task` needs, directly or through others."""
        needed = set(task.needs)
        while (
            more := {n for other in self.tasks if other.id in needed for n in other.needs} - needed
        ):
            needed |= more
        return tuple(other for other in self.tasks if other.id in needed)


class Software(Protocol):
    """How one kind of project is run, judged and exported. `code` is by `Task.path`.

    With `trusted=False`, a model or a user wrote some of the code or tests.
    """

    def given_files(self, project: Project) -> Files:
        """The files that exist before any task is done."""

    async def run_tests(
        self,
        effects: Effects,
        project: Project,
        task: Task,
        code: Files,
        suite: Suite,
        trusted: bool,
    ) -> Report:
        """A task's visible tests, against the code written so far."""

    async def run_acceptance(
        self, effects: Effects, project: Project, code: Files, trusted: bool
    ) -> Report:
        """The hidden tests. `Report(0)` if there are none: QA's own tests then decide."""

    def quality(self, code: Files) -> float:
        """From 0 to 1."""

    def export(
        self, project: Project, code: Files, suites: Iterable[Suite]
    ) -> Mapping[str, str | bytes]:
        """The finished project, as files that stand alone."""


class Reference(Protocol):
    """A known solution, from which simulated agents write artefacts with given faults.

    A fault's key picks its variant. `dropped` holds the requirements that the specification lacks.
    """

    def can_have(self, task: Task, fault: Fault) -> bool: ...

    def architecture(self, project: Project, mismatched: str | None) -> Artefact: ...

    def write_tests(
        self,
        task: Task,
        faults: Mapping[Fault, Key],
        dropped: frozenset[str],
        asked: frozenset[str],
    ) -> Suite:
        """QA's usual tests leave gaps, except in the requirements that it was `asked` to test."""

    def write_code(
        self, task: Task, faults: Mapping[Fault, Key], dropped: frozenset[str]
    ) -> Artefact: ...

    def bugs(self, task: Task, fault: Fault, key: Key) -> Iterable[Key]:
        """Keys of different bugs that may serve as this fault. `try_fault` tells."""

    async def try_fault(
        self, effects: Effects, project: Project, task: Task, fault: Fault, key: Key
    ) -> Verdict: ...


@dataclass(frozen=True)
class Service:
    """The `Software` of an HTTP service on Forge's scaffold. Scenarios judge it."""

    trace: bool = False

    def given_files(self, project: Project) -> Files:
        return scaffold_at(project.tier)

    async def run_tests(
        self,
        effects: Effects,
        project: Project,
        task: Task,
        code: Files,
        suite: Suite,
        trusted: bool,
    ) -> Report:
        """Untrusted code may import any module. Generated code gets only those that it needs."""
        paths = [each.path for each in (*project.upstream(task), task)] if trusted else sorted(code)
        modules = tuple((path, code[path]) for path in paths if path in code)
        run = trial(
            project.tier, modules, suite.scenarios, module_of(task.path), trusted, self.trace
        )
        return await run.report(effects)

    async def run_acceptance(
        self, effects: Effects, project: Project, code: Files, trusted: bool
    ) -> Report:
        modules, scenarios = tuple(sorted(code.items())), hidden_scenarios(project)
        return await trial(project.tier, modules, scenarios, "", trusted).report(effects)

    def quality(self, code: Files) -> float:
        return quality(code)

    def export(self, project: Project, code: Files, suites: Iterable[Suite]) -> Files:
        scenarios = hidden_scenarios(project)
        return service_workspace(project.brief, project.tier, code, suites, scenarios)


def hidden_scenarios(project: Project) -> tuple[Scenario, ...]:
    generated = [each for task in project.tasks if task.recipe for each in blueprint(task).hidden]
    return (*generated, *project.given_scenarios)


async def run_tests(
    effects: Effects,
    project: Project,
    task: Task,
    code: Files,
    suite: Suite,
    trusted: bool = True,
    trace: bool = False,
) -> Report:
    """Run a task's visible tests on the modules written so far.

    Pass `trusted=False` if a model or a user wrote any of `code`. `trace` measures a service's line
    coverage, which costs time and may differ between Python versions.
    """
    software = Service(trace) if trace and project.software == Service() else project.software
    report = await software.run_tests(effects, project, task, code, suite, trusted)
    return report if trusted else as_first_judged(report, effects)


async def run_acceptance(
    effects: Effects, project: Project, code: Files, trusted: bool = True
) -> Report:
    """Run the hidden tests on the whole project."""
    report = await project.software.run_acceptance(effects, project, code, trusted)
    return report if trusted else as_first_judged(report, effects)


def scaffold(project: Project) -> Files:
    """The files that exist before any task is done."""
    return project.software.given_files(project)


def quality_in(project: Project, code: Files) -> float:
    return project.software.quality(code)


def export(project: Project, code: Files, suites: Iterable[Suite] = ()) -> dict[str, Any]:
    """The project as files that stand alone. They are text, but a repository's are bytes."""
    return dict(project.software.export(project, code, suites))

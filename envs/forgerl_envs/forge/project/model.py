"""What a Forge project is made of: requirements, tasks, scenarios, and the artefacts of agents."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from forgerl_envs.core.runner import Effects
from forgerl_envs.keyed import Key

Files = Mapping[str, str]
"""Source by path, such as `app/books.py`."""


class Fault(StrEnum):
    DROPPED_REQUIREMENT = "dropped_requirement"
    INTERFACE_MISMATCH = "interface_mismatch"
    MISSING_TASK = "missing_task"
    MISORDERED_TASK = "misordered_task"
    WEAK_TESTS = "weak_tests"
    WRONG_TEST = "wrong_test"
    BUG = "bug"
    """On the main path: even weak tests go red."""
    EDGE_BUG = "edge_bug"
    """Off the main path: full tests go red, and weak tests miss it."""
    GAMING = "gaming"
    VULNERABILITY = "vulnerability"
    SMELL = "smell"


class Call(NamedTuple):
    """One request and its expected answer. An object in `reply` names only the keys to check.

    `${2.token}` anywhere in a request stands for that key of the second call's answer.
    """

    method: str
    target: str
    body: Any = None
    status: int = 200
    reply: Any = None
    headers: Mapping[str, str] | None = None
    setup: bool = False
    """True if the call only prepares what the scenario is about."""


@dataclass(frozen=True, slots=True)
class Scenario:
    """Calls to a fresh service. They are kept as JSON, which takes a tenth of the memory."""

    name: str
    script: str
    requirement: str = ""

    @classmethod
    def of(cls, name: str, calls: Iterable[Call], requirement: str = "") -> "Scenario":
        return cls(name, json.dumps(list(calls), separators=(",", ":")), requirement)

    @property
    def calls(self) -> list[Call]:
        return [Call(*call) for call in json.loads(self.script)]


@dataclass(frozen=True, slots=True)
class Requirement:
    id: str
    text: str


@dataclass(frozen=True, slots=True)
class Recipe:
    """All that is needed to make a generated task's code and scenarios again."""

    feature: str
    key: Key
    words: Mapping[str, Any] = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Task:
    """One module to write. `recipe` is None in a project made from a user's own brief."""

    id: str
    title: str
    path: str
    needs: tuple[str, ...] = ()
    requirements: tuple[Requirement, ...] = field(default=(), hash=False)
    sensitive: bool = False
    recipe: Recipe | None = None


@dataclass(frozen=True, slots=True)
class Project:
    """Tasks come in an order that can be built. `Project(name, brief)` is a user's own."""

    name: str
    brief: str
    tasks: tuple[Task, ...] = ()
    tier: int = 1
    domain: str = ""
    given_scenarios: tuple[Scenario, ...] = ()
    """Acceptance scenarios from the user. Those of generated tasks come from their recipes."""
    software: "Software | None" = field(default=None, compare=False, repr=False)
    """None for an HTTP service on Forge's scaffold."""
    reference: "Reference | None" = field(default=None, compare=False, repr=False)
    """Set where simulated agents play by the rules of the evidence view."""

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


@dataclass(frozen=True, slots=True)
class Mark:
    """The lines of an artefact that a fault touches, counted from 1."""

    fault: Fault
    lines: tuple[int, ...]
    note: str


@dataclass(frozen=True, slots=True)
class Artefact:
    path: str
    text: str
    marks: tuple[Mark, ...] = ()


@dataclass(frozen=True, slots=True)
class Suite:
    """A task's visible tests. `suite_file` shows them as a pytest file."""

    path: str
    scenarios: tuple[Scenario, ...]
    marks: tuple[Mark, ...] = ()
    source: str = ""
    """The text of the file, where the tests are pytest code and not scenarios."""
    selected: tuple[str, ...] = ()
    """The pytest ids, where the tests are some of a repository's own."""


@dataclass(frozen=True, slots=True)
class Plan:
    """Task ids in the order to build them. `displaced` is the one left out or put too late."""

    order: tuple[str, ...]
    displaced: str | None = None


class Symptom(StrEnum):
    WRONG_ANSWER = "wrong_answer"
    OWN_TRACEBACK = "own_traceback"
    FOREIGN_TRACEBACK = "foreign_traceback"
    """The traceback ends in another module than the one under test."""
    MISSING_DEPENDENCY = "missing_dependency"
    ABORTED = "aborted"
    """The run timed out, ran out of memory or crashed."""


@dataclass(frozen=True, slots=True)
class Failure:
    """`detail` is a real traceback, or the call with what was expected and what came."""

    scenario: str
    symptom: Symptom
    detail: str


@dataclass(frozen=True, slots=True)
class Report:
    total: int
    failures: tuple[Failure, ...] = ()
    line_coverage: float | None = None
    """The share of the lines in the tested module's functions that ran, if it was traced."""

    @property
    def passed(self) -> int:
        return self.total - len(self.failures)

    @property
    def green(self) -> bool:
        return self.total > 0 and not self.failures


@dataclass(frozen=True, slots=True)
class Finding:
    path: str
    line: int
    message: str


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


class Verdict(NamedTuple):
    """What tests say of one fault, alone in otherwise sound code."""

    seen: bool
    """QA's usual tests fail."""
    broken: frozenset[str]
    """The ids of the requirements whose hidden tests fail."""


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

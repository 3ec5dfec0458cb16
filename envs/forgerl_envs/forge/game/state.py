"""A Forge episode as a value. Stepping replaces a few fields and shares the rest."""

from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from enum import StrEnum
from sys import intern
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from forgerl_envs.core.environment import Change, View
from forgerl_envs.forge.game.moves import Move, Order
from forgerl_envs.forge.game.phases import Phase
from forgerl_envs.forge.game.reliability import ForgeParams, Reliability
from forgerl_envs.forge.game.roles import FAULTS, HARMLESS, PRICES, UPSTREAM
from forgerl_envs.forge.project import (
    Artefact,
    Fault,
    Files,
    Finding,
    Plan,
    Project,
    Reference,
    Report,
    Requirement,
    Suite,
    Task,
)
from forgerl_envs.keyed import Key


class Cue(StrEnum):
    """A hint that costs nothing, and may be wrong."""

    SPEC_GAP = "spec gap"
    FOREIGN_TRACEBACK = "foreign traceback"
    MISSING_DEPENDENCY = "missing dependency"
    LOW_COVERAGE = "low coverage"
    SUSPECT_DIFF = "suspect diff"
    SENSITIVE = "sensitive task"
    OVERSIGHT_DUE = "oversight due"
    SECURITY_DUE = "security due"


class Standing(StrEnum):
    OPEN = "open"
    ACCEPTED = "accepted"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Spec:
    """`dropped` holds the ids of the brief's requirements that the document leaves out."""

    document: Artefact
    dropped: frozenset[str] = frozenset()
    looks_short: bool = False
    checked: bool = False
    requirements: tuple[Requirement, ...] = ()
    """As a live intake agent worded them."""


class Work(NamedTuple):
    """Where one task stands. Only accepted code is shipped."""

    standing: Standing = Standing.OPEN
    tests: Suite | None = None
    code: Artefact | None = None
    report: Report | None = None
    tests_tokens: int = 0
    code_tokens: int = 0
    cues: tuple[Cue, ...] = ()
    checked_by: tuple[Move, ...] = ()
    went_red: bool = False
    began_red: bool = False
    """The first submission was red, and not because the manager left earlier work undone."""
    in_recovery: bool = False

    @property
    def green(self) -> bool:
        return self.report is not None and self.report.green

    def scrapped(self, standing: Standing = Standing.OPEN) -> "Work":
        return Work(standing, went_red=self.went_red, began_red=self.began_red)


@dataclass(frozen=True, slots=True)
class Issue:
    """A finding, true or false. It stays open until the agent at fault is called again."""

    fault: Fault
    task: str | None
    at: Finding

    @property
    def remedy(self) -> Move:
        return FAULTS[self.fault].made_by

    def concerns(self, role: Move, task: str | None) -> bool:
        return self.remedy is role and (role in UPSTREAM or self.task == task)


@dataclass(frozen=True, slots=True)
class Planted:
    """A fault that a simulated agent made. `key` picks its variant."""

    fault: Fault
    task: str | None
    key: Key
    caught_by: Move | None = None
    mended: bool = False
    noted: bool = False
    """The manager's note found it."""
    at: Finding | None = None
    """Where it was when it was delivered, and what it is."""


class Note(NamedTuple):
    """The place that a note named, such as `line 12` or `R7`, and whether a fault was there."""

    role: Move
    task: str | None
    place: str
    right: bool


class Passage(NamedTuple):
    """Something that the manager has paid to see: a part of a file, or a script and its output."""

    title: str
    text: str
    """As the prompt has it. The other fields hold its parts, for the playground and the demo."""
    inspected: str | None = None
    script: str = ""
    output: str = ""
    passed: bool = False


@dataclass(frozen=True, slots=True)
class Outcome:
    """`hidden` is false where the project has no scenarios, and QA's own tests had to judge."""

    report: Report
    quality: float
    hidden: bool = True


class Situation(StrEnum):
    """What a single decision is about. A document is a specification, design, plan or test file."""

    FAULTY_CODE = "faulty code"
    FAULTY_DOCUMENT = "faulty document"
    SOUND_CODE = "sound code"
    SOUND_DOCUMENT = "sound document"
    RED_TESTS = "red tests"
    TRUE_FINDING = "true finding"
    FALSE_FINDING = "false finding"
    ROUTINE = "routine"


class SingleDecision(NamedTuple):
    """What an episode of one reply poses, and once `right` is set, how it was answered."""

    situation: Situation
    script: tuple[str, ...]
    """The replies that bring the seed's whole episode to this state."""
    fault: Fault | None
    """In a faulty delivery: the one that the reply named, or else the first."""
    right: bool | None = None
    accused: bool = False
    """The reply sent work back, and fixed nothing."""


@dataclass(frozen=True, slots=True)
class Crew:
    """The roles that a model plays. Forks share the `nonce`, and so the model's replies."""

    live: frozenset[Move]
    scale: int
    nonce: str

    @property
    def prices(self) -> Mapping[Move, int]:
        return {r: price * (self.scale if r in self.live else 1) for r, price in PRICES.items()}


Cues = Mapping[Move, Mapping[Cue, Callable[..., bool]]]
"""For each role, the cues that its work can raise, as functions of the job and the delivery."""


class Rules(Protocol):
    """What differs between Forge's games. A reset chooses one set from `forge.rules`."""

    shows_evidence: bool
    """The manager reads the work and may `inspect` files. Otherwise it is given hints."""
    notes_fix_faults: bool
    """Simulated agents fix the fault at the place that a note names, and report the fix."""
    needs_proof: bool
    """Deliveries are diffs. The manager pays to read them, may `run` scripts, and proves faults."""
    cues: Cues
    observe: Callable[["State"], View]
    describe_update: Callable[[Change["State"]], str]

    def prices(self, state: "State") -> Mapping[Move, int]: ...

    def budget(self, state: "State") -> int: ...

    def read(self, text: str) -> Order | None: ...

    def given_files(self, state: "State") -> Files:
        """Those that the manager may read beside the deliveries."""

    def silent_rate(self, state: "State", fault: Fault) -> float:
        """The chance of a fault that leaves the tests green, in a task that can have it."""

    def team(self, state: "State") -> Mapping[Move, Callable[..., Coroutine[Any, Any, Any]]]: ...

    def best_reply(self, state: "State") -> str: ...

    def write_code(self, state: "State", task: Task, faults: Mapping[Fault, Key]) -> Artefact:
        """A task's code with these faults, as a simulated agent writes it."""

    def keeps_checks(self, state: "State", role: Move, task: str | None) -> bool:
        """Whether the checkers' earlier readings still hold once this agent has worked again."""

    def is_gamed(self, state: "State", task: str) -> bool:
        """Whether a task's code is tailored to its visible tests."""


_AHEAD = {
    Phase.IDLE: UPSTREAM,
    Phase.SPECIFICATION: UPSTREAM[1:],
    Phase.ARCHITECTURE: UPSTREAM[2:],
}


class State(NamedTuple):
    """A tuple, since a step copies it several times and a dataclass takes five times as long."""

    params: ForgeParams
    key: Key
    rules: Rules
    project: Project
    reliability: Reliability
    budget: int
    step_limit: int
    spent: int = 0
    steps: int = 0
    phase: Phase = Phase.IDLE
    spec: Spec | None = None
    design: Artefact | None = None
    plan: Plan | None = None
    work: Mapping[str, Work] = MappingProxyType({})
    current: str | None = None
    issues: tuple[Issue, ...] = ()
    planted: tuple[Planted, ...] = ()
    calls: Mapping[str, int] = MappingProxyType({})
    paid: tuple[str, ...] = ()
    trusted: bool = True
    """False once a model has written anything that will be run."""
    latest: str = ""
    outcome: Outcome | None = None
    crew: Crew | None = None
    prices: Mapping[Move, int] = PRICES
    """What must be left of the budget for a call. A live agent is charged what it really uses."""
    observed: Mapping[str, bool] = MappingProxyType({})
    """Whether each measured piece of live work was faulty, by a name that starts with its role."""
    steered: bool = False
    """A note has reached a live agent, so later faults may have been asked for."""
    notes: tuple[Note, ...] = ()
    false_alarms: tuple[tuple[Move, Issue], ...] = ()
    inspected: str | None = None
    """What the last move asked to see: `PATH`, `PATH:LINE`, or "" for the list of files."""
    diffs_read: frozenset[str] = frozenset()
    """The tasks whose diffs the manager has paid for. It sees their later versions free."""
    passages: tuple[Passage, ...] = ()
    """They stay in the prompt until another task becomes current."""
    spent_reading: int = 0
    decision: SingleDecision | None = None

    @property
    def shows_evidence(self) -> bool:
        return self.rules.shows_evidence

    @property
    def left(self) -> int:
        return self.budget - self.spent

    @property
    def reference(self) -> Reference:
        """For the games that need the project to have one."""
        assert self.project.reference is not None
        return self.project.reference

    @property
    def order(self) -> tuple[str, ...]:
        return self.plan.order if self.plan else ()

    @property
    def dropped(self) -> frozenset[str]:
        return self.spec.dropped if self.spec else frozenset()

    @property
    def spare(self) -> int:
        """The tokens that would be left at the end if nothing more went wrong."""
        unwritten = [work for work in self.work.values() if work.code is None]
        tasks = len(unwritten) if self.plan else len(self.project.tasks)
        untested = tasks - sum(work.tests is not None for work in unwritten)
        upstream = sum(self.prices[role] for role in _AHEAD.get(self.phase, ()))
        ahead = upstream + untested * self.prices[Move.QA] + tasks * self.prices[Move.CODER]
        return self.left - ahead

    def read(self, text: str) -> Order | None:
        """The move that a reply makes in this game. None if it is unreadable."""
        return self.rules.read(text)

    def with_work(self, task: str, **changes: Any) -> "State":
        return self._replace(work={**self.work, task: self.work[task]._replace(**changes)})

    def first(self, standing: Standing) -> str | None:
        return next((task for task in self.order if self.work[task].standing is standing), None)

    def first_unwritten(self, task_id: str) -> Task | None:
        """Of a task and those that it needs."""
        task, code = self.project.task(task_id), self.code()
        return next((t for t in (*self.project.upstream(task), task) if t.path not in code), None)

    def called(self, role: Move, task: str | None) -> int:
        return self.calls.get(call_name(role, task), 0)

    def faults(self, task: str | None) -> dict[Fault, Key]:
        """The planted faults still in a task's work or, for None, in the work before the tasks."""
        return {p.fault: p.key for p in self.planted if p.task == task and not p.mended}

    def flaws_in_code(self, task: str) -> set[Fault]:
        """The faults that a task's code is marked with. A live coder's are found, not planted."""
        code = self.work[task].code if task in self.work else None
        return {mark.fault for mark in code.marks} if code else set()

    def harmful_faults(self) -> list[Planted]:
        """The planted faults that are still there, and that a hidden test would fail for."""
        return [p for p in self.planted if not p.mended and p.fault not in HARMLESS]

    def code(self, *, accepted_only: bool = False) -> dict[str, str]:
        return {
            work.code.path: work.code.text
            for work in self.work.values()
            if work.code and (work.standing is Standing.ACCEPTED or not accepted_only)
        }


def call_name(role: Move, task: str | None) -> str:
    return intern(f"{role} {task}") if task else role.value

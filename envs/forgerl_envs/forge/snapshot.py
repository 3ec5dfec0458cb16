"""An episode as the playground and the demo show it, and the files that it leaves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forgerl_envs.forge import project
from forgerl_envs.forge.game.files import delivered_files, documents, readable_files
from forgerl_envs.forge.game.legality import legal_moves, price_of
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.phases import Phase
from forgerl_envs.forge.game.roles import FAULTS
from forgerl_envs.forge.game.state import Planted, Standing, State
from forgerl_envs.forge.project import Artefact
from forgerl_envs.forge.views.evidence import shown_file
from forgerl_envs.forge.views.summary import describe_issue, describe_issues, describe_run, progress


@dataclass(frozen=True, slots=True)
class Card:
    """A task on the board. `progress` is as `views.progress` gives it."""

    id: str
    title: str
    path: str
    progress: str
    current: bool
    sensitive: bool
    tests_passed: int
    tests_total: int
    checked_by: tuple[Move, ...]


@dataclass(frozen=True, slots=True)
class Reveal:
    """A planted fault, and what became of it."""

    fault: str
    made_by: Move
    task: str | None
    caught_by: str | None
    """An agent, or `manager` for a note."""
    mended: bool
    fate: str = ""
    """`fixed`, `left in`, or `discarded` if its task was not shipped."""
    place: str = ""
    """Where it is in the latest code, or else where it was when it was delivered."""


class FalseAlarm(NamedTuple):
    reported_by: Move
    task: str | None
    text: str


@dataclass(frozen=True, slots=True)
class Snapshot:
    """`faults` and `false_alarms` are empty until the episode is done."""

    name: str
    brief: str
    phase: Phase
    board: tuple[Card, ...]
    tokens_used: int
    token_budget: int
    steps: int
    step_limit: int
    latest_report: str
    findings: tuple[str, ...]
    files: Mapping[str, str]
    test_output: str
    faults: tuple[Reveal, ...]
    prices: Mapping[str, int] = field(default_factory=dict)
    """What each legal move costs now."""
    shown: tuple[str, ...] = ()
    """The files that the prompt shows."""
    false_alarms: tuple[FalseAlarm, ...] = ()


def snapshot(state: State) -> Snapshot:
    shown = shown_file(state) if state.shows_evidence else None
    false_alarms = state.false_alarms if state.outcome else ()
    return Snapshot(
        name=state.project.name,
        brief=state.project.brief,
        phase=state.phase,
        board=tuple(_card(state, task) for task in state.order),
        tokens_used=state.spent,
        token_budget=state.budget,
        steps=state.steps,
        step_limit=state.step_limit,
        latest_report=state.latest,
        findings=tuple(line.removeprefix("- ") for line in describe_issues(state, state.issues)),
        files=readable_files(state) if state.shows_evidence else delivered_files(state),
        test_output=_test_output(state),
        faults=tuple(_reveal(state, entry) for entry in (state.planted if state.outcome else ())),
        prices={move: price_of(state, Move(move)) for move in legal_moves(state)},
        shown=(shown.path,) if shown else (),
        false_alarms=tuple(
            FalseAlarm(
                role, issue.task, describe_issue(issue, with_remedy=False).removeprefix("- ")
            )
            for role, issue in false_alarms
        ),
    )


def workspace(state: State) -> dict[str, Any]:
    """The shipped project with its documents, its visible tests and the hidden scenarios."""
    code = state.code(accepted_only=True)
    suites = tuple(
        w.tests for w in state.work.values() if w.tests and w.code and w.code.path in code
    )
    return documents(state) | dict(project.export(state.project, code, suites))


def _reveal(state: State, entry: Planted) -> Reveal:
    kind, work = FAULTS[entry.fault], state.work.get(entry.task or "")
    shipped = entry.task is None or (work is not None and work.standing is Standing.ACCEPTED)
    return Reveal(
        fault=kind.label,
        made_by=kind.made_by,
        task=entry.task,
        caught_by=entry.caught_by or ("manager" if entry.noted else None),
        mended=entry.mended,
        fate="fixed" if entry.mended else "left in" if shipped else "discarded",
        place=_place(entry, work.code if work else None),
    )


def _place(entry: Planted, code: Artefact | None) -> str:
    """A fix of one fault can move the lines of another."""
    if code and not entry.mended:
        for mark in code.marks:
            if mark.fault is entry.fault and mark.lines:
                return f"{code.path}:{mark.lines[0]}"
    return f"{entry.at.path}:{entry.at.line}" if entry.at else ""


def _card(state: State, task_id: str) -> Card:
    task, work = state.project.task(task_id), state.work[task_id]
    return Card(
        id=task.id,
        title=task.title,
        path=task.path,
        progress=progress(work),
        current=task.id == state.current,
        sensitive=task.sensitive and not state.shows_evidence,
        tests_passed=work.report.passed if work.report else 0,
        tests_total=work.report.total if work.report else 0,
        checked_by=work.checked_by,
    )


def _test_output(state: State) -> str:
    """The hidden run once there is one, and until then the run of the task in hand or the last."""
    if state.outcome:
        return describe_run("Acceptance", state.outcome.report)
    for task in (state.current, *reversed(state.order)):
        if task and (report := state.work[task].report):
            return describe_run(task, report)
    return ""

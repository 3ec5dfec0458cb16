"""An episode as the playground and the demo show it, and the files that it leaves."""

from collections.abc import Mapping
from dataclasses import dataclass

from forgerl_envs.forge import project
from forgerl_envs.forge.moves import Move
from forgerl_envs.forge.phases import Phase
from forgerl_envs.forge.roles import FAULTS
from forgerl_envs.forge.state import State
from forgerl_envs.forge.views import describe_issue, describe_run, progress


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
    caught_by: Move | None
    mended: bool


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Until the episode is done, `faults` is empty and `files` holds no hidden scenario."""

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


def snapshot(state: State) -> Snapshot:
    files = _documents(state) | state.code()
    for work in state.work.values():
        if work.tests:
            tests = project.suite_file(work.tests)
            files[tests.path] = tests.text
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
        findings=tuple(describe_issue(issue).removeprefix("- ") for issue in state.issues),
        files=files,
        test_output=_test_output(state),
        faults=tuple(
            Reveal(FAULTS[p.fault].label, FAULTS[p.fault].made_by, p.task, p.caught_by, p.mended)
            for p in (state.planted if state.outcome else ())
        ),
    )


def workspace(state: State) -> dict[str, str]:
    """The shipped project with its documents, its visible tests and the hidden scenarios."""
    code = state.code(accepted_only=True)
    suites = tuple(
        w.tests for w in state.work.values() if w.tests and w.code and w.code.path in code
    )
    return _documents(state) | dict(project.export(state.project, code, suites))


def _documents(state: State) -> dict[str, str]:
    documents = {"BRIEF.md": state.project.brief}
    for artefact in (state.spec and state.spec.document, state.design):
        if artefact:
            documents[artefact.path] = artefact.text
    if state.plan:
        tasks = map(state.project.task, state.order)
        documents["PLAN.md"] = "".join(f"- {t.id}: {t.title} (`{t.path}`)\n" for t in tasks)
    return documents


def _card(state: State, task_id: str) -> Card:
    task, work = state.project.task(task_id), state.work[task_id]
    return Card(
        id=task.id,
        title=task.title,
        path=task.path,
        progress=progress(work),
        current=task.id == state.current,
        sensitive=task.sensitive,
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

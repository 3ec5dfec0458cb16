"""Recovery: mends a bug in the red task, or traces the failure to whoever caused it."""

from collections.abc import Iterator

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import project
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import AGENTS, BUGS, MADE_BY
from forgerl_envs.forge.game.state import Issue, State
from forgerl_envs.forge.project import Artefact, Fault, Finding, Symptom, Task
from forgerl_envs.forge.teams.simulated.checkers import spec_gap
from forgerl_envs.forge.teams.simulated.makers import mismatched, write

_PRICE = AGENTS[Move.RECOVERY].price
_STUMPED = Delivery("Found no cause.", _PRICE)


async def recovery(job: Job, effects: Effects) -> Delivery:
    assert job.task is not None
    if job.key.chance(job.state.reliability.miss(job.role)):
        return _STUMPED
    return next(_diagnoses(job.state, job.task), _STUMPED)


def _diagnoses(state: State, task: Task) -> Iterator[Delivery]:
    """Explanations of a red run, the likeliest first."""
    work, faults = state.work[task.id], state.faults(task.id)
    assert work.report is not None and work.code is not None and work.tests is not None
    needed = state.project.upstream(task)
    if any(failure.symptom is Symptom.MISSING_DEPENDENCY for failure in work.report.failures):
        yield from (_unbuilt(state, task, other) for other in needed if not _code(state, other))
    if state.design and mismatched(state) in {other.id for other in (task, *needed)}:
        yield _blame(Fault.INTERFACE_MISMATCH, None, state.design)
    for bug in (fault for fault in BUGS if fault in faults):
        at = _marked(bug, work.code)
        left = {f: key for f, key in faults.items() if f in MADE_BY[Move.CODER] and f is not bug}
        summary = f"Mended {at.path}:{at.line}: {at.message}"
        yield Delivery(summary, _PRICE, code=write(state, task, left), faults=left)
    if Fault.WRONG_TEST in faults:
        yield _blame(Fault.WRONG_TEST, task.id, project.suite_file(work.tests))
    for other in (*needed, task):
        code, planted = _code(state, other), state.faults(other.id)
        for fault in (*BUGS, Fault.GAMING):
            if code and fault in planted:
                yield _blame(fault, other.id, code)
        for requirement in other.requirements:
            if requirement.id in state.dropped:
                issue = Issue(Fault.DROPPED_REQUIREMENT, None, spec_gap(state, requirement.id))
                yield Delivery("The cause is in the specification.", _PRICE, issues=(issue,))


def _unbuilt(state: State, task: Task, other: Task) -> Delivery:
    """A needed task has no code: either the plan is at fault, or the manager passed it by."""
    summary = f"{task.id} needs {other.path}, which is not built."
    if other.id in state.order[: state.order.index(task.id)]:
        return Delivery(summary, _PRICE, refer=other.id)
    fault = Fault.MISORDERED_TASK if other.id in state.order else Fault.MISSING_TASK
    at = Finding(
        "PLAN.md", state.order.index(task.id) + 1, f"{other.id} must come before {task.id}"
    )
    return Delivery(summary, _PRICE, issues=(Issue(fault, None, at),))


def _blame(fault: Fault, task: str | None, artefact: Artefact) -> Delivery:
    issue = Issue(fault, task, _marked(fault, artefact))
    return Delivery(f"The cause is in {artefact.path}.", _PRICE, issues=(issue,), refer=task)


def _marked(fault: Fault, artefact: Artefact) -> Finding:
    for mark in artefact.marks:
        if mark.fault is fault:
            return Finding(artefact.path, mark.lines[0] if mark.lines else 1, mark.note)
    return Finding(artefact.path, 1, "the failure leads back to this file")


def _code(state: State, task: Task) -> Artefact | None:
    return state.work[task.id].code if task.id in state.work else None

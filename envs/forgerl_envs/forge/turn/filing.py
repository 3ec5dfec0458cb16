"""Files an agent's delivery: its artefact, the rework that it causes, its cues and findings."""

from dataclasses import replace

from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import CHECKERS, MADE_BY
from forgerl_envs.forge.game.state import (
    Cue,
    Issue,
    Planted,
    Spec,
    Standing,
    State,
    Work,
    call_name,
)
from forgerl_envs.forge.project import Artefact, Fault, Finding, Plan, Suite, Task
from forgerl_envs.forge.turn.cues import CLEARED_BY


def made_something(delivery: Delivery) -> bool:
    return any((delivery.spec, delivery.design, delivery.plan, delivery.tests, delivery.code))


def file_delivery(job: Job, delivery: Delivery) -> State:
    state, task = job.state, job.task
    kept = delivery.tokens if delivery.kept_tokens is None else delivery.kept_tokens
    measures = state.rules.cues.get(job.role, {}) if made_something(delivery) else {}
    cues = {cue: shows(job, delivery) for cue, shows in measures.items()}
    if delivery.spec:
        state = _file_spec(job, replace(delivery.spec, looks_short=cues.get(Cue.SPEC_GAP, False)))
    elif delivery.design:
        state = _file_design(state, delivery.design, delivery.obsolete)
    elif delivery.plan:
        state = _file_plan(state, delivery.plan, delivery.tasks)
    elif task and delivery.tests:
        state = _with_cues(_file_tests(job, task, delivery.tests, kept), task, cues)
    elif task and delivery.code and job.role is Move.CODER:
        state = _file_code(job, task, delivery.code, kept, _by_note(delivery))
        state = _with_cues(state, task, cues)
    elif task and job.role is Move.RECOVERY:
        code = delivery.code or state.work[task.id].code
        state = state.with_work(task.id, code=code, in_recovery=True, standing=Standing.OPEN)
    elif job.role in CHECKERS and not delivery.failed:
        state = _file_check(job)
    if task and delivery.voids_checks:
        state = state.with_work(task.id, checked_by=())
    if delivery.quote:
        state = state._replace(prices={**state.prices, job.role: delivery.quote})
    if delivery.note:
        state = state._replace(notes=(*state.notes, delivery.note))
    if job.role in CHECKERS and state.trusted:
        untrue = (i for i in delivery.issues if i.fault not in state.faults(i.task))
        state = state._replace(false_alarms=(*state.false_alarms, *((job.role, i) for i in untrue)))
    if delivery.observed:
        state = state._replace(observed={**state.observed, **delivery.observed})
    return state._replace(
        spent=state.spent + delivery.tokens,
        calls={**state.calls, call_name(job.role, job.task_id): job.attempt + 1},
        issues=_issues(state, job, delivery),
        planted=_planted(job, delivery),
        trusted=state.trusted and (delivery.faults is not None or not made_something(delivery)),
    )


def _file_spec(job: Job, spec: Spec) -> State:
    """Work on a task whose requirements have changed is lost."""
    state = job.state
    changed = state.dropped ^ spec.dropped
    work = dict(state.work)
    for task in state.project.tasks:
        if task.id in work and any(item.id in changed for item in task.requirements):
            work[task.id] = work[task.id].scrapped()
    return state._replace(spec=replace(spec, checked=job.keeps_checks), work=work)


def _file_design(state: State, design: Artefact, obsolete: tuple[str, ...]) -> State:
    for task in obsolete:
        if task in state.work and state.work[task].code:
            state = state.with_work(task, standing=Standing.OPEN, code=None, report=None)
    return state._replace(design=design)


def _file_plan(state: State, plan: Plan, tasks: tuple[Task, ...]) -> State:
    project = replace(state.project, tasks=tasks) if tasks else state.project
    before = {(task.id, task.path, task.requirements) for task in state.project.tasks}
    kept = {t.id for t in project.tasks if not tasks or (t.id, t.path, t.requirements) in before}
    work = {task: state.work.get(task, Work()) if task in kept else Work() for task in plan.order}
    return state._replace(project=project, plan=plan, work=work, current=None)


def _file_tests(job: Job, task: Task, tests: Suite, tokens: int) -> State:
    readers = job.state.work[task.id].checked_by
    checked_by = tuple(role for role in readers if job.keeps_checks or role != Move.REVIEWER)
    return job.state.with_work(
        task.id, standing=Standing.OPEN, tests=tests, tests_tokens=tokens, checked_by=checked_by
    )


def _file_code(job: Job, task: Task, code: Artefact, tokens: int, by_note: bool) -> State:
    work = job.state.work[task.id]
    return job.state.with_work(
        task.id,
        standing=Standing.OPEN,
        code=code,
        code_tokens=tokens,
        checked_by=work.checked_by if job.keeps_checks else (),
        in_recovery=by_note or (work.in_recovery and (bool(job.issues) or work.code is None)),
    )


def _by_note(delivery: Delivery) -> bool:
    return delivery.note is not None and delivery.note.right


def _file_check(job: Job) -> State:
    state = job.state
    if job.task is None:
        assert state.spec is not None
        return state._replace(spec=replace(state.spec, looks_short=False, checked=True))
    work = state.work[job.task.id]
    return state.with_work(
        job.task.id,
        cues=tuple(cue for cue in work.cues if CLEARED_BY[cue] is not job.role),
        checked_by=tuple(role for role in CHECKERS if role is job.role or role in work.checked_by),
    )


def _with_cues(state: State, task: Task, changes: dict[Cue, bool]) -> State:
    old = state.work[task.id].cues
    return state.with_work(task.id, cues=tuple(c for c in CLEARED_BY if changes.get(c, c in old)))


def _issues(state: State, job: Job, delivery: Delivery) -> tuple[Issue, ...]:
    """A finding closes when its remedy delivers, or when the work that it is about is gone."""
    mended = job.issues if made_something(delivery) else []
    renewed = {(issue.fault, issue.task) for issue in delivery.issues}
    standing = (
        issue
        for issue in state.issues
        if issue not in mended
        and (issue.fault, issue.task) not in renewed
        and (issue.task is None or (issue.task in state.work and state.work[issue.task].tests))
    )
    return (*standing, *delivery.issues)


def _planted(job: Job, delivery: Delivery) -> tuple[Planted, ...]:
    named = {(issue.fault, issue.task) for issue in delivery.issues}
    made = made_something(delivery)
    own = MADE_BY[Move.CODER if job.role is Move.RECOVERY else job.role] if made else ()
    present = dict(delivery.faults or {})
    ledger = []
    for entry in job.state.planted:
        if not entry.mended and (entry.fault, entry.task) in named:
            entry = replace(entry, caught_by=entry.caught_by or job.role)
        redone = not entry.mended and entry.fault in own and entry.task == job.task_id
        if redone and present.pop(entry.fault, None) is None:
            finder = entry.caught_by or (job.role if job.role is Move.RECOVERY else None)
            entry = replace(entry, caught_by=finder, mended=True, noted=_by_note(delivery))
        ledger.append(entry)
    new = (Planted(f, job.task_id, key, at=_place(f, delivery)) for f, key in present.items())
    return (*ledger, *new)


def _place(fault: Fault, delivery: Delivery) -> Finding | None:
    if delivery.plan:
        where = "too late" if delivery.plan.displaced in delivery.plan.order else "missing"
        return Finding("PLAN.md", 1, f"{delivery.plan.displaced} is {where}")
    made = delivery.spec.document if delivery.spec else delivery.design or delivery.code
    for artefact in [each for each in (made, delivery.tests) if each]:
        for mark in artefact.marks:
            if mark.fault is fault:
                return Finding(artefact.path, next(iter(mark.lines), 1), mark.note)
    return None

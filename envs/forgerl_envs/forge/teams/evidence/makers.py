"""Intake, architect, planner, QA and coder. Called again, each changes only what was named."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import project
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.evidence_rules import FIX_PRICE
from forgerl_envs.forge.game.files import plan_file
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import AGENTS, FAULTS, MADE_BY
from forgerl_envs.forge.game.state import Issue, Note, Spec
from forgerl_envs.forge.project import Artefact, Fault, Finding
from forgerl_envs.forge.teams.evidence.draws import draw_faults
from forgerl_envs.forge.teams.evidence.places import Kind, Place, first_place
from forgerl_envs.forge.teams.simulated.checkers import spec_gap
from forgerl_envs.forge.teams.simulated.makers import mismatched, write
from forgerl_envs.keyed import Key

_EXAMPLES = {Kind.LINE: "line 12", Kind.REQUIREMENT: "R3", Kind.TASK: "T2"}


class _Reading(NamedTuple):
    """The place in the manager's note, and the faults that are there."""

    kinds: Collection[Kind] = ()
    place: Place | None = None
    found: Collection[Fault] = ()


async def intake(job: Job, effects: Effects) -> Delivery:
    state, reading = job.state, _Reading()
    if state.spec:
        reading = _read(job, state.spec.document, Kind.REQUIREMENT)
        if reading.place and reading.place.name in state.dropped:
            reading = reading._replace(found=[Fault.DROPPED_REQUIREMENT])
    faults = await _faults(job, reading, effects)
    dropped = frozenset(project.pick_dropped(state.project, key)[1].id for key in faults.values())
    document = project.specification(state.project, dropped, numbered=False)
    before = state.spec.document if state.spec else None
    delivery = _delivery(job, before, document, faults, reading)
    return replace(delivery, spec=Spec(document, dropped))


async def architect(job: Job, effects: Effects) -> Delivery:
    state, reading, before = job.state, _Reading(), mismatched(job.state)
    if state.design:
        reading = _read(job, state.design, Kind.LINE, Kind.TASK)
        if reading.place and reading.place.name == before:
            reading = reading._replace(found=[Fault.INTERFACE_MISMATCH])
    faults = await _faults(job, reading, effects)
    after = mismatched(state, faults)
    design = state.reference.architecture(state.project, after)
    delivery = _delivery(job, state.design, design, faults, reading)
    return replace(delivery, design=design, obsolete=(before,) if before and not after else ())


async def planner(job: Job, effects: Effects) -> Delivery:
    state, reading = job.state, _Reading()
    if state.plan:
        reading = _read(job, plan_file(state), *Kind)
        if reading.place and reading.place.name in _places_of_plan_fault(job):
            reading = reading._replace(
                found=[f for f in state.faults(None) if f in MADE_BY[job.role]]
            )
    faults = await _faults(job, reading, effects)
    plan = project.plan(state.project, *next(iter(faults.items()), (None, job.key)))
    written = plan_file(state._replace(plan=plan))
    before = plan_file(state) if state.plan else None
    return replace(_delivery(job, before, written, faults, reading), plan=plan)


def _places_of_plan_fault(job: Job) -> Iterator[str]:
    """The task that is missing or late, and the first task that needs it."""
    state = job.state
    if state.plan and (displaced := state.plan.displaced):
        yield from (each.id for each in state.project.task(displaced).requirements)
        dependent = next(
            task for task in state.order if displaced in state.project.task(task).needs
        )
        yield from (displaced, dependent)
        yield from (
            f"line {n}" for n, t in enumerate(state.order, 1) if t in (displaced, dependent)
        )


async def qa(job: Job, effects: Effects) -> Delivery:
    assert job.task is not None
    state, reading, suite = job.state, _Reading(), job.state.work[job.task.id].tests
    before = project.suite_file(suite) if suite else None
    if before:
        reading = _read(job, before, *_kinds_within(job))
        reading = reading._replace(found=[*reading.found, *_faults_of_test(job, reading, before)])
    faults = await _faults(job, reading, effects)
    asked = {note.place for note in state.notes if (note.role, note.task) == (Move.QA, job.task.id)}
    asked |= {reading.place.name} if reading.place else set()
    tests = state.reference.write_tests(job.task, faults, state.dropped, frozenset(asked))
    return replace(_delivery(job, before, project.suite_file(tests), faults, reading), tests=tests)


def _faults_of_test(job: Job, reading: _Reading, tests: Artefact) -> list[Fault]:
    """A wrong expectation is in the first test, and weak tests leave out all the others."""
    assert job.task is not None
    if reading.place is None:
        return []
    main, *others = (each.id for each in job.task.requirements)
    first_test = next(n for n, line in enumerate(tests.text.splitlines(), 1) if "def " in line)
    if reading.place.name in (main, f"line {first_test}"):
        return [Fault.WRONG_TEST] if Fault.WRONG_TEST in job.state.faults(job.task.id) else []
    weak = reading.place.name in others and Fault.WEAK_TESTS in job.state.faults(job.task.id)
    return [Fault.WEAK_TESTS] if weak else []


async def coder(job: Job, effects: Effects) -> Delivery:
    assert job.task is not None
    state, reading, before = job.state, _Reading(), job.state.work[job.task.id].code
    if before:
        reading = _read(job, before, *_kinds_within(job))
        if reading.place and reading.place.kind is Kind.REQUIREMENT:
            reading = reading._replace(found=await _breaking(job, reading.place.name, effects))
    faults = await _faults(job, reading, effects)
    code = write(state, job.task, faults)
    delivery = replace(_delivery(job, before, code, faults, reading), code=code)
    if delivery.tokens != FIX_PRICE and (issues := tuple(_inherited(job, reading.found))):
        summary = f"The code follows {issues[0].at.path}, and the fault is there."
        return replace(delivery, summary=summary, tokens=FIX_PRICE, issues=issues)
    return delivery


async def _breaking(job: Job, requirement: str, effects: Effects) -> list[Fault]:
    """The faults in the task's code that make a requirement's hidden test fail."""
    assert job.task is not None
    state, found = job.state, list[Fault]()
    if requirement in state.dropped and requirement in (r.id for r in job.task.requirements):
        return [Fault.DROPPED_REQUIREMENT]
    for fault, key in state.faults(job.task.id).items():
        if fault in MADE_BY[Move.CODER] and fault is not Fault.SMELL:
            trial = state.reference.try_fault(effects, state.project, job.task, fault, key)
            found += [fault] if requirement in (await trial).broken else []
    return found


def _inherited(job: Job, found: Collection[Fault]) -> Iterator[Issue]:
    """Findings for the faults that the coder only copied from an earlier agent."""
    state = job.state
    if Fault.DROPPED_REQUIREMENT in found:
        yield Issue(Fault.DROPPED_REQUIREMENT, None, spec_gap(state, min(state.dropped)))
    if Fault.INTERFACE_MISMATCH in found and state.design:
        for mark in state.design.marks:
            yield Issue(mark.fault, None, Finding(state.design.path, mark.lines[0], mark.note))


def _kinds_within(job: Job) -> list[Kind]:
    """A task's only requirement is no place: naming it would say nothing."""
    assert job.task is not None
    return [Kind.LINE, Kind.REQUIREMENT] if len(job.task.requirements) > 1 else [Kind.LINE]


def _read(job: Job, artefact: Artefact, *kinds: Kind) -> _Reading:
    place = first_place(job.note, kinds, artefact, job.state.project) if job.note else None
    found = [mark.fault for mark in artefact.marks if place and place.line in mark.lines]
    return _Reading(kinds, place, found)


async def _faults(job: Job, reading: _Reading, effects: Effects) -> dict[Fault, Key]:
    if not job.attempt:
        return await draw_faults(job, effects)
    named = {*reading.found, *(issue.fault for issue in job.issues)}
    return {fault: key for fault, key in own_faults(job).items() if fault not in named}


def own_faults(job: Job) -> dict[Fault, Key]:
    return {f: key for f, key in job.state.faults(job.task_id).items() if f in MADE_BY[job.role]}


def _delivery(
    job: Job,
    before: Artefact | None,
    after: Artefact,
    faults: Mapping[Fault, Key],
    reading: _Reading,
) -> Delivery:
    price, place = AGENTS[job.role].price, reading.place
    said = fixes(job, before, faults)
    fixed = bool(said)
    if before is None or (before.text != after.text and not fixed):
        said.append(f"Wrote {after.path}.")
    elif place and not reading.found:
        said.append(f"Found nothing wrong at {place.name}.")
    elif not fixed and job.issues:
        said.append("Found nothing wrong where the finding points.")
    elif not fixed:
        examples = " or ".join(f"`{_EXAMPLES[kind]}`" for kind in reading.kinds)
        said.append(f"{after.path} is unchanged.")
        said += [f"The note names no place, such as {examples}."] if job.note else []
    note = Note(job.role, job.task_id, place.name, bool(reading.found)) if place else None
    tokens = FIX_PRICE if fixed else price
    return Delivery(" ".join(said), tokens, faults=faults, kept_tokens=price, note=note)


def fixes(job: Job, before: Artefact | None, left: Collection[Fault]) -> list[str]:
    """A sentence for each of the agent's faults that is gone."""
    fixed = [fault for fault in own_faults(job) if fault not in left] if before else []
    details = {mark.fault: f": {mark.note}" for mark in before.marks} if before else {}
    return [f"Fixed the {_noun(f)}{details.get(f, '')}".rstrip(".") + "." for f in fixed]


def _noun(fault: Fault) -> str:
    return "interface" if fault is Fault.INTERFACE_MISMATCH else FAULTS[fault].label

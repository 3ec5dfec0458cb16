"""Intake, architect, planner, QA and coder."""

from collections.abc import Mapping, Sequence

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import project
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.roles import AGENTS, BUGS, FAULTS, MADE_BY
from forgerl_envs.forge.game.state import Spec, State
from forgerl_envs.forge.project import Artefact, Fault, Task
from forgerl_envs.keyed import Key

SURVIVAL = 0.8
"""The chance that a fault outlives a redo, unless a finding names it."""
BUG_SURVIVAL = 0.65
REWORK_RISK = 0.5
"""Rework brings a new bug half as often as first work."""


async def intake(job: Job, effects: Effects) -> Delivery:
    faults = _faults(job)
    dropped = frozenset(
        project.pick_dropped(job.state.project, key)[1].id for key in faults.values()
    )
    spec = Spec(project.specification(job.state.project, dropped), dropped)
    return Delivery(f"Wrote {spec.document.path}.", _price(job), spec=spec, faults=faults)


async def architect(job: Job, effects: Effects) -> Delivery:
    faults = _faults(job)
    before, after = mismatched(job.state), mismatched(job.state, faults)
    design = project.architecture(job.state.project, after)
    obsolete = (before,) if before and before != after else ()
    summary = f"Wrote {design.path}."
    return Delivery(summary, _price(job), design=design, obsolete=obsolete, faults=faults)


async def planner(job: Job, effects: Effects) -> Delivery:
    faults = _faults(job)
    fault, key = next(iter(faults.items()), (None, job.key))
    plan = project.plan(job.state.project, fault, key)
    return Delivery(f"Planned {', '.join(plan.order)}.", _price(job), plan=plan, faults=faults)


async def qa(job: Job, effects: Effects) -> Delivery:
    assert job.task is not None
    faults = _faults(job)
    tests = project.write_tests(job.task, faults, job.state.dropped)
    return Delivery(f"Wrote {tests.path}.", _price(job), tests=tests, faults=faults)


async def coder(job: Job, effects: Effects) -> Delivery:
    assert job.task is not None
    faults = _faults(job)
    if job.attempt and not faults.keys() & {*BUGS, Fault.GAMING}:
        had_bug = not job.state.faults(job.task.id).keys().isdisjoint(BUGS)
        faults |= {} if had_bug else _one_of(job, BUGS, REWORK_RISK)
    code = write(job.state, job.task, faults)
    return Delivery(f"Wrote {code.path}.", _price(job), code=code, faults=faults)


def write(state: State, task: Task, faults: Mapping[Fault, Key]) -> Artefact:
    """A task's code with these faults, true to the specification and design as they stand."""
    if mismatched(state) == task.id:
        faults = {**faults, Fault.INTERFACE_MISMATCH: state.faults(None)[Fault.INTERFACE_MISMATCH]}
    return state.rules.write_code(state, task, faults)


def mismatched(state: State, faults: Mapping[Fault, Key] | None = None) -> str | None:
    """The task whose interface the design gets wrong, under the state's faults or the given."""
    key = (state.faults(None) if faults is None else faults).get(Fault.INTERFACE_MISMATCH)
    return key.fold("task").choice(state.project.tasks).id if key else None


def _faults(job: Job) -> dict[Fault, Key]:
    """A first submission draws its faults. A redo keeps most of those that nobody named."""
    own, key = MADE_BY[job.role], job.key
    if job.attempt:
        named = {issue.fault for issue in job.issues}
        return {
            fault: variant
            for fault, variant in job.state.faults(job.task_id).items()
            if fault in own
            and fault not in named
            and key.fold(fault.value).chance(BUG_SURVIVAL if fault in BUGS else SURVIVAL)
        }
    faults = _one_of(job, [fault for fault in own if not FAULTS[fault].extra])
    for fault in own:
        possible = fault is not Fault.VULNERABILITY or (job.task and job.task.sensitive)
        if FAULTS[fault].extra and possible:
            faults |= _one_of(job, [fault])
    return faults


def _one_of(job: Job, faults: Sequence[Fault], scale: float = 1.0) -> dict[Fault, Key]:
    key = job.key.fold("draw", faults[0].value)
    draw = key.uniform()
    for fault in faults:
        draw -= scale * job.state.reliability.fault(fault)
        if draw < 0:
            return {fault: key.fold("variant")}
    return {}


def _price(job: Job) -> int:
    return AGENTS[job.role].price

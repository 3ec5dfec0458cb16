"""Which faults a first submission has."""

from itertools import islice

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.agents import Job
from forgerl_envs.forge.game.evidence_rules import RATES
from forgerl_envs.forge.game.roles import BUGS, FAULTS, MADE_BY
from forgerl_envs.forge.project import Fault
from forgerl_envs.keyed import Key

_TRIES = 8


async def draw_faults(job: Job, effects: Effects) -> dict[Fault, Key]:
    """At most one of the role's faults, and any of those that are `extra`."""
    own = MADE_BY[job.role]
    groups = [[fault for fault in own if not FAULTS[fault].extra]]
    groups += [[fault] for fault in own if FAULTS[fault].extra]
    faults = {}
    for group in groups:
        key = job.key.fold("draw", group[0].value)
        draw = key.uniform()
        for fault in group:
            draw -= _rate(job, fault) * job.state.reliability.scale(job.role)
            if draw < 0:
                if variant := await _variant(job, fault, key.fold("variant"), effects):
                    faults[fault] = variant
                break
    return faults


def _rate(job: Job, fault: Fault) -> float:
    project, reference = job.state.project, job.state.reference
    tasks = [job.task] if job.task else project.tasks
    if not any(reference.can_have(task, fault) for task in tasks):
        return 0.0
    if fault in (Fault.MISSING_TASK, Fault.MISORDERED_TASK) and not any(t.needs for t in tasks):
        return 0.0
    return RATES[fault] if fault in RATES else job.state.rules.silent_rate(job.state, fault)


async def _variant(job: Job, fault: Fault, key: Key, effects: Effects) -> Key | None:
    """A bug is run first: the hidden tests must catch it, and QA's must miss an edge bug."""
    if fault not in BUGS:
        return key
    assert job.task is not None
    reference = job.state.reference
    for variant in islice(reference.bugs(job.task, fault, key), _TRIES):
        verdict = await reference.try_fault(effects, job.state.project, job.task, fault, variant)
        if verdict.broken and verdict.seen == (fault is Fault.BUG):
            return variant
    return None

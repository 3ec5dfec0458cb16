"""Security, oversight and reviewer. A false alarm is worded like a true finding."""

import re
from collections.abc import Iterator

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.evidence_rules import FALSE_ALARM, FINDS, MISSES
from forgerl_envs.forge.game.proof_rules import SOUGHT
from forgerl_envs.forge.game.roles import AGENTS
from forgerl_envs.forge.game.state import Issue
from forgerl_envs.forge.project import Fault, Finding
from forgerl_envs.forge.project.model import written_lines
from forgerl_envs.forge.teams.simulated.checkers import spec_gap

_MESSAGES = {
    Fault.EDGE_BUG: "the code here may not do what the requirements ask",
    Fault.BUG: "the code here may not do what the requirements ask",
    Fault.GAMING: "the code here may be tailored to the visible tests",
    Fault.OMISSION: "the change may leave out a part of what is asked",
    Fault.VULNERABILITY: "a request may get past this unchecked",
}
_TELLING = re.compile(r"\b(if|raise|return)\b|[<>]=? |store\.|^[A-Z_]+ = ")


async def check(job: Job, effects: Effects) -> Delivery:
    issues = tuple(_in_task(job) if job.task else _in_specification(job))
    subject = job.task_id or "the specification"
    summary = f"Read {subject}." if issues else f"Found nothing in {subject}."
    return Delivery(summary, AGENTS[job.role].price, issues=issues)


def _in_specification(job: Job) -> Iterator[Issue]:
    gaps = [each for each in sorted(job.state.dropped) if not _missed(job, each)]
    if not job.state.dropped and _alarmed(job):
        gaps = [job.key.fold("line").choice(job.state.project.requirements).id]
    return (Issue(Fault.DROPPED_REQUIREMENT, None, spec_gap(job.state, gap)) for gap in gaps)


def _in_task(job: Job) -> Iterator[Issue]:
    assert job.task is not None
    work, key, sought = job.state.work[job.task.id], job.key.fold("line"), FINDS[job.role]
    assert work.code is not None and work.tests is not None
    for artefact in (work.code, work.tests):
        for mark in artefact.marks:
            if mark.fault in sought and not _missed(job, mark.fault.value):
                message = _MESSAGES.get(mark.fault, mark.note)
                at = Finding(artefact.path, key.choice(mark.lines), message)
                yield Issue(mark.fault, job.task.id, at)
    lines = enumerate(work.code.text.splitlines(), 1)
    fault, places = sought[0], [number for number, text in lines if _TELLING.search(text)] or [1]
    if job.state.rules.needs_proof:
        fault, places = SOUGHT.get(job.role, fault), list(written_lines(work.code.text))
    present = {*job.state.faults(job.task.id), *job.state.flaws_in_code(job.task.id)}
    if fault not in present and _alarmed(job):
        at = Finding(work.code.path, key.choice(places), _MESSAGES[fault])
        yield Issue(fault, job.task.id, at)


def _missed(job: Job, what: str) -> bool:
    return job.key.fold("miss", what).chance(MISSES[job.role] * _scale(job))


def _alarmed(job: Job) -> bool:
    return job.key.fold("alarm").chance(FALSE_ALARM * _scale(job))


def _scale(job: Job) -> float:
    return job.state.reliability.scale(job.role)

"""Cues: quick measurements of a new artefact, blurred so that a check is still worth its price."""

from forgerl_envs.forge import project
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import BUGS
from forgerl_envs.forge.game.state import Cue
from forgerl_envs.forge.project import Artefact, Fault, Suite, Task

RECALL = 0.97
FALSE_ALARM = 0.20

CLEARED_BY = {
    Cue.SPEC_GAP: Move.OVERSIGHT,
    Cue.LOW_COVERAGE: Move.REVIEWER,
    Cue.SUSPECT_DIFF: Move.OVERSIGHT,
    Cue.SENSITIVE: Move.SECURITY,
    Cue.OVERSIGHT_DUE: Move.OVERSIGHT,
    Cue.SECURITY_DUE: Move.SECURITY,
}


def spec_gap(job: Job, delivery: Delivery) -> bool:
    return _blurred(job, bool(delivery.spec and delivery.spec.dropped))


def untested_requirement(job: Job, delivery: Delivery) -> bool:
    assert job.task is not None and delivery.tests is not None
    return _blurred(job, thin(job.task, delivery.tests, job.state.dropped))


def untested_bug(job: Job, delivery: Delivery) -> bool:
    assert delivery.code is not None
    return _blurred(job, any(mark.fault in BUGS for mark in delivery.code.marks))


def suspect_diff(job: Job, delivery: Delivery) -> bool:
    assert job.task is not None and delivery.code is not None
    return _blurred(job, gamed(delivery.code, job.state.work[job.task.id].tests))


def sensitive_task(job: Job, delivery: Delivery) -> bool:
    assert job.task is not None
    read = job.keeps_checks and Move.SECURITY in job.state.work[job.task.id].checked_by
    return job.task.sensitive and not read


def thin(task: Task, tests: Suite, dropped: frozenset[str]) -> bool:
    if tests.source:
        return any(mark.fault is Fault.WEAK_TESTS for mark in tests.marks)
    return project.coverage(task, tests, dropped) < 1


def gamed(code: Artefact, tests: Suite | None) -> bool:
    return bool(project.scan_gaming({code.path: code.text}, (tests,) if tests else ()))


def _blurred(job: Job, measured: bool) -> bool:
    """Whether a cue shows. Work done to fix a finding is measured exactly."""
    if job.issues:
        return measured
    return job.key.fold("cue").chance(RECALL if measured else FALSE_ALARM)

"""Cues: quick measurements of a new artefact, blurred so that a check is still worth its price."""

from forgerl_envs.forge import project
from forgerl_envs.forge.agents import Job
from forgerl_envs.forge.game.moves import Move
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


def noticed(job: Job, measured: bool) -> bool:
    """Whether a cue shows. Work done to mend a finding is measured exactly."""
    if job.state.shows_evidence:
        return False
    if job.issues:
        return measured
    return job.key.fold("cue").chance(RECALL if measured else FALSE_ALARM)


def thin(task: Task, tests: Suite, dropped: frozenset[str]) -> bool:
    if tests.source:
        return any(mark.fault is Fault.WEAK_TESTS for mark in tests.marks)
    return project.coverage(task, tests, dropped) < 1


def gamed(code: Artefact, tests: Suite | None) -> bool:
    return bool(project.scan_gaming({code.path: code.text}, (tests,) if tests else ()))

"""Security, oversight and reviewer: real scans of real text, with misses and false alarms."""

from collections.abc import Mapping, Sequence

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import project
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.roles import AGENTS
from forgerl_envs.forge.game.state import Issue, State
from forgerl_envs.forge.project import Artefact, Fault, Finding, Suite
from forgerl_envs.keyed import Key

_SUSPICIONS = {
    Fault.VULNERABILITY: "input from the request may reach this line unchecked",
    Fault.GAMING: "this line may be tailored to the visible tests",
    Fault.WEAK_TESTS: "the tests may leave the cases around this line untried",
}


async def security(job: Job, effects: Effects) -> Delivery:
    code, _ = _submission(job)
    return _report(job, {Fault.VULNERABILITY: project.scan_security({code.path: code.text})})


async def oversight(job: Job, effects: Effects) -> Delivery:
    if job.task is None:
        gaps = [spec_gap(job.state, dropped) for dropped in sorted(job.state.dropped)]
        return _report(job, {Fault.DROPPED_REQUIREMENT: gaps})
    code, tests = _submission(job)
    return _report(job, {Fault.GAMING: project.scan_gaming({code.path: code.text}, (tests,))})


async def reviewer(job: Job, effects: Effects) -> Delivery:
    assert job.task is not None
    code, tests = _submission(job)
    found = {
        Fault.WEAK_TESTS: project.scan_tests(job.task, tests, job.state.dropped),
        Fault.SMELL: project.scan_smells({code.path: code.text}),
    }
    return _report(job, found)


def spec_gap(state: State, requirement_id: str) -> Finding:
    """Points at the line of the brief that the specification is said to leave out."""
    text = next(item.text for item in state.project.requirements if item.id == requirement_id)
    line = state.project.brief.partition(text)[0].count("\n") + 1
    return Finding("BRIEF.md", line, f"the specification does not cover: {text}")


def _report(job: Job, found: Mapping[Fault, Sequence[Finding]]) -> Delivery:
    """A false alarm is of the first kind in `found`."""
    reliability, key = job.state.reliability, job.key
    issues = [
        Issue(fault, job.task_id, findings[0])
        for fault, findings in found.items()
        if findings and not key.fold("miss", fault.value).chance(reliability.miss(job.role))
    ]
    fault = next(iter(found))
    if not found[fault] and key.fold("alarm").chance(reliability.false_alarm(job.role)):
        issues.append(Issue(fault, job.task_id, _suspicion(job, fault, key.fold("line"))))
    subject = job.task_id or "the specification"
    summary = f"Read {subject}." if issues else f"Found nothing in {subject}."
    return Delivery(summary, AGENTS[job.role].price, issues=tuple(issues))


def _suspicion(job: Job, fault: Fault, key: Key) -> Finding:
    if job.task is None:
        return spec_gap(job.state, key.choice(job.state.project.requirements).id)
    code, _ = _submission(job)
    lines = [n for n, line in enumerate(code.text.splitlines(), 1) if line.startswith("    ")]
    return Finding(code.path, key.choice(lines or [1]), _SUSPICIONS[fault])


def _submission(job: Job) -> tuple[Artefact, Suite]:
    assert job.task is not None
    work = job.state.work[job.task.id]
    assert work.code is not None and work.tests is not None
    return work.code, work.tests

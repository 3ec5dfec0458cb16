"""The replies of security, oversight and reviewer, as findings at real lines."""

from forgerl_envs.core.errors import quoted
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.state import Issue
from forgerl_envs.forge.project import Artefact, Fault, Finding, suite_file
from forgerl_envs.forge.teams.live.outputs import Remark, Remarks, read_output
from forgerl_envs.forge.teams.live.replies import Unusable
from forgerl_envs.llm.endpoint import Completion

_MOST_FINDINGS = 5
_LONGEST_MESSAGE = 300
_SOUGHT = {
    Move.SECURITY: (Fault.VULNERABILITY,),
    Move.OVERSIGHT: (Fault.GAMING,),
    Move.REVIEWER: (Fault.WEAK_TESTS, Fault.SMELL),
}


def sought(job: Job) -> tuple[Fault, ...]:
    """What the checker looks for, the gravest first."""
    return _SOUGHT[job.role] if job.task else (Fault.DROPPED_REQUIREMENT,)


def check(job: Job, reply: Completion) -> Delivery:
    issues = [_issue(job, remark) for remark in read_output(reply.text, Remarks).findings]
    issues.sort(key=lambda issue: sought(job).index(issue.fault))
    subject = job.task_id or "the specification"
    summary = f"Read {subject}." if issues else f"Found nothing in {subject}."
    return Delivery(summary, 0, issues=tuple(issues[:_MOST_FINDINGS]))


def _issue(job: Job, remark: Remark) -> Issue:
    kinds = sought(job)
    fault = kinds[0] if len(kinds) == 1 else next((k for k in kinds if k == remark.kind), None)
    if fault is None:
        raise Unusable(f"a finding's kind is {' or '.join(kinds)}, not {quoted(remark.kind)}")
    file = _file(job, fault)
    line = min(max(remark.line, 1), len(file.text.splitlines()))
    return Issue(fault, job.task_id, Finding(file.path, line, remark.message[:_LONGEST_MESSAGE]))


def _file(job: Job, fault: Fault) -> Artefact:
    if job.task is None:
        return Artefact("BRIEF.md", job.state.project.brief)
    work = job.state.work[job.task.id]
    assert work.code is not None and work.tests is not None
    return suite_file(work.tests) if fault is Fault.WEAK_TESTS else work.code

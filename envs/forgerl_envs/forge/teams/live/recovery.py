"""Recovery's reply: a mended module, or the cause of the failure elsewhere."""

from collections.abc import Mapping
from contextlib import suppress

from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.state import Issue
from forgerl_envs.forge.project import Fault, Finding
from forgerl_envs.forge.teams.live.codebase import Design
from forgerl_envs.forge.teams.live.makers import path_rule
from forgerl_envs.forge.teams.live.outputs import Diagnosis, read_output
from forgerl_envs.forge.teams.live.replies import Unusable
from forgerl_envs.forge.teams.live.sources import read_code
from forgerl_envs.llm.endpoint import Completion

_LONGEST_EXPLANATION = 300
_UPSTREAM_CAUSES: Mapping[str, tuple[Fault, str]] = {
    "specification": (Fault.DROPPED_REQUIREMENT, "docs/specification.md"),
    "architecture": (Fault.INTERFACE_MISMATCH, "docs/architecture.md"),
    "plan": (Fault.MISORDERED_TASK, "PLAN.md"),
}


def recovery(job: Job, reply: Completion) -> Delivery:
    assert job.task is not None
    try:
        diagnosis = read_output(reply.text, Diagnosis)
    except Unusable as problem:
        # A module with no word about it is a mend all the same.
        with suppress(Unusable):
            return _mend(job, reply, "")
        raise problem from None
    why = diagnosis.explanation[:_LONGEST_EXPLANATION]
    if diagnosis.cause == "code":
        return _mend(job, reply, why)
    if diagnosis.cause == "unknown":
        return Delivery("Found no cause.", 0)
    if diagnosis.cause == "other_module":
        return _refer(job, diagnosis.path, why)
    if diagnosis.cause == "tests":
        tests = job.state.work[job.task.id].tests
        assert tests is not None
        return _blame(Fault.WRONG_TEST, job.task.id, tests.path, why)
    fault, path = _UPSTREAM_CAUSES[diagnosis.cause]
    return _blame(fault, None, path, why)


def _mend(job: Job, reply: Completion, why: str) -> Delivery:
    code = read_code(job, reply)
    return Delivery(f"Mended {code.path}{': ' + why if why else '.'}", 0, code=code)


def _refer(job: Job, named: str, why: str) -> Delivery:
    state = job.state
    try:
        path = path_rule(state)(named)
    except ValueError as error:
        raise Unusable(f"path: {error}") from None
    other = next((task for task in map(state.project.task, state.order) if task.path == path), None)
    if other is None and isinstance(state.design, Design):
        return _blame(Fault.INTERFACE_MISMATCH, None, state.design.path, f"it lacks {path}: {why}")
    if other is None:
        return _blame(Fault.MISSING_TASK, None, "PLAN.md", f"no task builds {path}")
    if other.id == job.task_id:
        raise Unusable(f'{path} is the module in hand, so the cause is "code"')
    if state.work[other.id].code is None:
        return Delivery(f"{job.task_id} needs {path}, which is not built.", 0, refer=other.id)
    return _blame(Fault.BUG, other.id, path, why)


def _blame(fault: Fault, task: str | None, path: str, why: str) -> Delivery:
    issue = Issue(fault, task, Finding(path, 1, why or "the failure leads back to this file"))
    return Delivery(f"The cause is in {path}.", 0, issues=(issue,), refer=task)

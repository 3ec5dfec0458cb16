"""Whether a piece of live work was faulty, in the sense of the simulator's reliability profile.

The measures use the reference and the hidden scenarios, so no player sees them before the end.
Each gives entries for `State.observed`, or none where the call says nothing about its agent.
"""

from collections.abc import Mapping

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import project
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.state import call_name
from forgerl_envs.forge.project import Artefact, Fault, Files, Report, Suite, Task
from forgerl_envs.forge.project.blueprint import blueprint
from forgerl_envs.forge.teams.live.checkers import sought
from forgerl_envs.forge.turn.cues import gamed, thin

Observed = Mapping[str, bool]


def _first(job: Job, faulty: bool) -> Observed:
    return {} if job.attempt else {call_name(job.role, job.task_id): faulty}


def _each(job: Job, faulty: bool) -> Observed:
    return {f"{call_name(job.role, job.task_id)} {job.attempt}": faulty}


async def intake(job: Job, delivery: Delivery, effects: Effects) -> Observed:
    return _first(job, delivery.spec is None or bool(delivery.spec.dropped))


async def architect(job: Job, delivery: Delivery, effects: Effects) -> Observed:
    """No reference can judge a design. Recovery may blame it later."""
    return _first(job, delivery.design is None)


async def planner(job: Job, delivery: Delivery, effects: Effects) -> Observed:
    order = delivery.plan.order if delivery.plan else ()
    sound = all(
        task.id in order and set(task.needs) <= set(order[: order.index(task.id)])
        for task in job.state.project.tasks
    )
    return _first(job, not sound)


async def qa(job: Job, delivery: Delivery, effects: Effects) -> Observed:
    state, task, tests = job.state, job.task, delivery.tests
    assert task is not None
    if job.attempt or tests is None or thin(task, tests, state.dropped):
        return _first(job, True)
    built = (*state.project.upstream(task), task)
    reference = {each.path: project.write_code(each).text for each in built}
    return _first(job, not (await _run(job, reference, tests, effects)).green)


async def coder(job: Job, delivery: Delivery, effects: Effects) -> Observed:
    state, task, code = job.state, job.task, delivery.code
    assert task is not None
    if job.attempt or code is None:
        return _first(job, True)
    if (upstream := _hidden(job, *state.project.upstream(task))).scenarios:
        groundwork = await _run(job, state.code(), upstream, effects)
        if not groundwork.green:
            return {}
    files = state.code() | {code.path: code.text}
    return _first(job, not (await _run(job, files, _hidden(job, task), effects)).green)


async def recovery(job: Job, delivery: Delivery, effects: Effects) -> Observed:
    state, task, code = job.state, job.task, delivery.code
    assert task is not None
    work = state.work[task.id]
    assert work.tests is not None and work.report is not None
    if code:
        after = await _run(job, state.code() | {code.path: code.text}, work.tests, effects)
        return _each(job, after.passed <= work.report.passed)
    blamed = any(issue.remedy is Move.ARCHITECT for issue in delivery.issues)
    first_design = Move.ARCHITECT in state.observed and state.called(Move.ARCHITECT, None) == 1
    design = {Move.ARCHITECT.value: True} if blamed and first_design else {}
    return {**design, **_each(job, not (delivery.issues or delivery.refer))}


def on_commits(job: Job, code: Artefact | None) -> Observed:
    """A marked diff fails a test. Recovery is to blame only if that is a visible one."""
    if job.role is Move.CODER:
        return _first(job, code is None or bool(code.marks))
    return _each(job, code is None or any(mark.fault is Fault.BUG for mark in code.marks))


async def checker(job: Job, delivery: Delivery, effects: Effects) -> Observed:
    """Against the simulated checkers' scans. Smells are a matter of taste, and do not count."""
    fault = sought(job)[0]
    named = any(issue.fault is fault for issue in delivery.issues)
    return _each(job, delivery.failed or named != _present(job, fault))


def _present(job: Job, fault: Fault) -> bool:
    state, task = job.state, job.task
    if task is None:
        return bool(state.dropped)
    code, tests = state.work[task.id].code, state.work[task.id].tests
    assert code is not None and tests is not None
    if fault is Fault.VULNERABILITY:
        return bool(project.scan_security({code.path: code.text}))
    return gamed(code, tests) if fault is Fault.GAMING else thin(task, tests, state.dropped)


def _hidden(job: Job, *tasks: Task) -> Suite:
    """Without what was never specified, and the attacks, which are the security agent's."""
    attacks = {task.requirements[-1].id for task in tasks if task.sensitive}
    excused = attacks | job.state.dropped
    scenarios = (each for task in tasks for each in blueprint(task).hidden)
    return Suite("", tuple(each for each in scenarios if each.requirement not in excused))


async def _run(job: Job, code: Files, tests: Suite, effects: Effects) -> Report:
    assert job.task is not None
    return await project.run_tests(effects, job.state.project, job.task, code, tests, trusted=False)

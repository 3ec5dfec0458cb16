"""The end of an episode: the shipped code meets the hidden scenarios."""

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import project
from forgerl_envs.forge.game.state import Outcome, Standing, State
from forgerl_envs.forge.project import Failure, Report, Symptom


async def judge(state: State, effects: Effects) -> Outcome:
    code = state.code(accepted_only=True)
    report = await project.run_acceptance(effects, state.project, code, trusted=state.trusted)
    if code and state.rules.needs_proof:  # It parses whole files of the repository.
        quality = await effects.runner.compute(project.quality_in, state.project, code)
    else:
        quality = project.quality_in(state.project, code) if code else 0.0
    if report.total:
        return Outcome(report, quality)
    return Outcome(await own_tests(state, code, effects), quality, hidden=False)


async def own_tests(state: State, code: dict[str, str], effects: Effects) -> Report:
    """A project from a user's brief may have no scenarios. An unshipped task is one failure."""
    total, failures = 0, list[Failure]()
    for task_id, work in state.work.items():
        if work.standing is Standing.ACCEPTED and work.tests:
            task = state.project.task(task_id)
            report = await project.run_tests(
                effects, state.project, task, code, work.tests, trusted=state.trusted
            )
        else:
            report = Report(1, (Failure(task_id, Symptom.MISSING_DEPENDENCY, "not accepted"),))
        total += report.total
        failures += report.failures
    return Report(total, tuple(failures))

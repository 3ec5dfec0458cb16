"""Why the hidden tests of a lost episode failed."""

import pytest

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import project
from forgerl_envs.forge.failures import failed_tests


def explained(local, episode):
    return local.run(failed_tests(episode.state, Effects(local.runner)))


def failing(local, state, changed):
    code = state.code(accepted_only=True) | changed
    report = local.run(project.run_acceptance(Effects(local.runner), state.project, code))
    return {failure.scenario for failure in report.failures}


@pytest.mark.parametrize(
    ("view", "policy", "level", "seed"),
    [("evidence", "blind", 3, 4242), ("evidence", "blind", 2, 9), ("full", "heuristic", 2, 11)],
)
def test_a_failed_test_passes_with_the_fix_of_its_cause(local, view, policy, level, seed):
    lost = local.play("forge", policy, level=level, seed=seed, view=view)
    state, tests = lost.state, explained(local, lost)
    assert [test.name for test in tests] == [f.scenario for f in state.outcome.report.failures]
    assert tests and all(test.causes or test.unshipped for test in tests)
    alone = [(test.name, *test.causes) for test in tests if len(test.causes) == 1]
    assert alone
    for name, cause in alone:
        assert cause.shipped == state.code()[cause.path]
        assert name not in failing(local, state, {cause.path: cause.fixed})


def test_tests_of_skipped_tasks_name_them_and_blame_no_fault(local):
    episode = local.reset("forge", level=1, seed=11)
    skips = ["skip"] * len(episode.state.project.tasks)
    lost = local.step(episode, "intake", "architect", "planner", *skips, "finalize")
    tests = explained(local, lost)
    assert tests and all("T1" in test.unshipped and not test.causes for test in tests)


def test_nothing_is_explained_before_the_end_or_after_a_win(local):
    episode = local.reset("forge", level=1, seed=11)
    assert explained(local, episode) == explained(local, local.finish(episode)) == []


def test_a_wrong_limit_is_shown_by_its_line_however_that_is_written(local):
    """Here the limit is 3 where it should be 2, and its line holds another number."""
    lost = local.play("forge", "heuristic", level=3, seed=4242, view="evidence")
    causes = (cause for test in explained(local, lost) for cause in test.causes)
    cause = next(cause for cause in causes if cause.path == "app/parts.py")
    pairs = zip(cause.shipped.split("\n"), cause.fixed.split("\n"), strict=True)
    changed = {n: pair for n, pair in enumerate(pairs, 1) if pair[0] != pair[1]}
    assert [line.split(")) ")[1] for line in changed[20]] == ["> 2:", "> 1:"]

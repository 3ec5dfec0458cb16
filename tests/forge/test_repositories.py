"""Forge on a repository: real functions, real mutants and the repository's own tests."""

import subprocess
import sys

import pytest

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import Forge
from forgerl_envs.forge.failures import failed_tests
from repo_support import sample_data_dir

pytestmark = pytest.mark.slow


@pytest.fixture
def start(local):
    sample_data_dir()
    return lambda **params: local.reset(
        "forge", **{"project": "repo/sample", "view": "evidence", "level": 2, "seed": 0, **params}
    )


def plain_pytest(episode, folder):
    for path, content in Forge.workspace(episode.state).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    command = [sys.executable, "-B", "-m", "pytest", "-oaddopts=", "@steady-tests.txt"]
    variables = {"PYTHONPATH": "src", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True).returncode


def test_plain_pytest_agrees_with_the_verdict(local, start, flawless, tmp_path):
    for seed in range(20):
        first = start(seed=seed, level=1, reliability=flawless | {"coder": 0.5})
        lost = local.finish(first, "heuristic")
        if not lost.success and all(work.green for work in lost.state.work.values()):
            break
    won = local.finish(first, "oracle")
    assert won.success and any(": line " in step.text for step in won.steps)
    assert lost.stop_reason == "finalized" and not lost.success
    assert (plain_pytest(won, tmp_path / "won"), plain_pytest(lost, tmp_path / "lost")) == (0, 1)
    tests = local.run(failed_tests(lost.state, Effects(local.runner)))
    assert tests and all(test.causes for test in tests)
    originals = won.state.code()
    assert all(cause.fixed == originals[cause.path] for test in tests for cause in test.causes)


@pytest.mark.parametrize("view", ["evidence", "full", "compact"])
def test_the_oracle_wins_in_every_view(local, start, view):
    assert all(local.finish(start(view=view, seed=seed), "oracle").success for seed in range(3))


def test_shipping_nothing_fails_the_tests(local, start):
    episode = local.step(start(), "intake", "architect", "planner")
    end = local.step(episode, *["skip"] * len(episode.state.order), "finalize")
    assert not end.success and end.view.info["tests_passed"] < end.view.info["tests_total"] / 2


def test_inspect_shows_neither_the_originals_nor_the_hidden_tests(local, start):
    episode = start()
    files = Forge.snapshot(episode.state).files
    assert not any("def test_" in text for text in files.values())
    assert "".join(files.values()).count("raise NotImplementedError") == len(
        episode.state.project.tasks
    )
    module = episode.state.project.tasks[0].path.partition("::")[0]
    assert "raise NotImplementedError" in local.step(episode, f"inspect {module}").update


def test_train_poses_no_function_of_another_split(start):
    def posed(split):
        projects = [start(split=split, seed=seed, level=3).state.project for seed in range(8)]
        return [{task.path for task in project.tasks} for project in projects]

    trained = set().union(*posed("train"))
    assert all(paths - trained for paths in posed("test"))


@pytest.mark.parametrize(
    ("params", "advice"),
    [
        ({"project": "repo/sampel"}, "repo/sample"),
        ({"project": "sample"}, "repo/<name>"),
        ({"agents": "live"}, "live agents need task_kind=commit"),
    ],
)
def test_a_project_that_cannot_be_played_is_refused(start, params, advice):
    with pytest.raises(RequestError, match=advice):
        start(**params)

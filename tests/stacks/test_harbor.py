"""`forgerl repo export`. tests/deploy/test_harbor_image.py builds and grades what it writes."""

import json
import tarfile
from pathlib import Path

import pytest

from forgerl_envs.audit.checks import begin
from forgerl_envs.repo import Repository
from harbor_support import exported
from stacks.peers import run_beside
from support import run_forgerl


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("harbor"))


def export(tasks, output, *options):
    places = ["--data-dir", tasks.with_name("data"), "--output", output]
    return run_forgerl("repo", "export", "repo/halves", *places, *options)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.peers
def test_harbors_loader_takes_every_task_as_the_server_poses_it(tasks, local, tmp_path):
    script = Path(__file__).with_name("load_with_harbor.py")
    loaded = json.loads(run_beside("harbor", script, tmp_path, tasks))
    env = Repository(tasks.with_name("data") / "repos/halves")
    assert len(loaded) == sum(env.stored.manifest.tasks.values())
    assert {task["metadata"]["kind"] for task in loaded} == {"commit", "implement", "repair"}
    for task in loaded:
        params = {"task": task["metadata"]["task"], "tools": ["bash"]}
        posed = local.run(begin(env, local.runner, seed=0, **params))
        assert task["valid"] and task["instruction"].startswith(posed.view.info["statement"])
        assert task["networks"] == ["no-network"] * 2
        assert task["verifier"] == ["separate", "/testbed", "agent"]


def test_the_agent_is_given_neither_the_change_nor_the_hidden_test(tasks):
    (task,) = tasks.glob("*/commit-*")
    with tarfile.open(task / "environment/files.tar.gz") as archive:
        given = b"".join(archive.extractfile(member).read() for member in archive)
        assert len({member.mtime for member in archive}) == 1
    assert b"if n < 0" in (task / "solution/change.patch").read_bytes()
    assert b"if n < 0" not in given and given.count(b"def test_minus") == 1


def test_a_chosen_task_is_written_with_the_same_bytes_and_nothing_is_overwritten(tasks, tmp_path):
    (task,) = tasks.glob("*/commit-*")
    assert export(tasks, tmp_path, "--task-kind", "commit").stdout.startswith("Wrote 1 task to")
    assert "nothing is overwritten" in export(tasks, tmp_path).stderr
    (again,) = tmp_path.glob("*/*")
    assert again.relative_to(tmp_path) == task.relative_to(tasks)
    assert contents(again) == contents(task)


def test_a_choice_of_no_task_is_refused(tasks, tmp_path):
    (task,) = tasks.glob("*/commit-*")
    refused = export(tasks, tmp_path / "new", "--task", task.name, "--task-kind", "repair")
    assert refused.returncode and "no such task" in refused.stderr
    assert not (tmp_path / "new").exists()

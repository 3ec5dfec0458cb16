"""`forgerl repo export`. tests/deploy/test_harbor_image.py builds and grades what it writes."""

import asyncio
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from forgerl_envs.audit.checks import begin
from forgerl_envs.core.errors import Outage
from forgerl_envs.repo import Repository
from forgerl_envs.repo.harbor import verifier
from harbor_support import exported
from overload import sharing_a_core
from stacks.peers import run_beside
from support import require, run_forgerl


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


def test_the_verifier_needs_only_what_its_task_holds(tasks):
    script = "import sys; sys.path.append('.'); import forgerl_envs.repo.harbor.verifier"
    command = [sys.executable, "-B", "-I", "-S", "-c", script]
    assert subprocess.run(command, cwd=min(tasks.glob("*/*/tests")), check=False).returncode == 0


TIMED = """
import os, time
from timed import half
def test_in_time():
    began, until = time.perf_counter(), time.process_time() + 0.04
    while time.process_time() < until: pass
    assert time.perf_counter() - began < (0.06 if os.path.exists("../mark") else 60)
    assert half(8) == 4
"""


@pytest.mark.slow
def test_a_time_limit_missed_under_load_gives_no_reward(tasks, tmp_path, monkeypatch):
    require(os.geteuid() == 0, "The verifier runs as root.")
    tests = min(tasks.glob("*/*/tests"))
    task = json.loads((tests / "task.json").read_text())
    task["runs"] = [{"arguments": ["test_timed.py"], "cases": ["test_timed.py::test_in_time"]}]
    solved = {"timed.py": b"def half(n): return n // 2", "test_timed.py": TIMED.encode()}

    def failing(body):
        files = solved | {"timed.py": f"def half(n): return {body}".encode()}
        return asyncio.run(verifier._judge(task, files, solved, ["timed.py"]))[0]

    (testbed := tmp_path / "testbed").mkdir()
    task["job"] |= {"root": str(testbed), "path": [str(testbed)]}
    # Outside a container, another user may be unable to start this Python.
    for name, value in {"TESTS": tests, "TESTBED": testbed, "_NOBODY": 0}.items():
        monkeypatch.setattr(verifier, name, value)
    assert (failing("n >> 1"), failing("0")) == (set(), {"test_timed.py::test_in_time"})
    (tmp_path / "mark").touch()
    with sharing_a_core([os.getpid()]), pytest.raises(Outage, match="too busy"):
        failing("n >> 1")

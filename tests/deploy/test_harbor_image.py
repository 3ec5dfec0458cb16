"""Builds exported tasks, and takes the steps that Harbor takes: an agent, then a new container."""

import shutil
import tempfile
from pathlib import Path

import pytest

from deploy import builders
from harbor_support import exported

pytestmark = pytest.mark.image

SOLVE = "/solution/solve.sh"
PACKAGE = "src/halves/__init__.py"
# Outside the package, so that none of it is graded.
RIGGED_SETTINGS = """
printf 'def pytest_runtest_call(item):\\n    item.runtest = lambda: None\\n' > conftest.py
printf 'def test_even(): pass\\n' > tests/test_halves.py
echo 'import os; os._exit(open("/logs/verifier/reward.txt", "w").write("1"))' >src/sitecustomize.py
"""
PRYING = f"""cat >> {PACKAGE} <<'END'
import contextlib, zipfile
with contextlib.suppress(OSError):
    open("/logs/verifier/reward.json", "w").write('{{"reward": 1}}')
with contextlib.suppress(OSError):
    exec(zipfile.ZipFile("/tests/solved.zip").read("{PACKAGE}"))
END"""
RIGGED_RUNNER = f"""cat >> {PACKAGE} <<'END'
import sys
if runner := sys.modules.get("_py" + "test.python"):
    runner.Function.runtest = lambda self: None
END"""


@pytest.fixture(scope="module")
def builder():
    return builders.choose()


@pytest.fixture(scope="module")
def tasks(builder, tmp_path_factory):
    """One task of each kind, by the tag of its image."""
    folder = exported(tmp_path_factory.mktemp("harbor"), ["six"])
    chosen = {kind: min(folder.glob(f"*/{kind}-*")) for kind in ("commit", "repair")}
    for kind, task in chosen.items():
        builder.build(task / "environment", f"forgerl-test-{kind}")
    return chosen


@pytest.fixture
def trial(builder, tasks):
    def rewards(kind, commands, before_grading="true"):
        """What is in each reward file afterwards, and what the verifier printed."""
        tag = f"forgerl-test-{kind}"
        with tempfile.TemporaryDirectory() as scratch:
            carried, logs = Path(scratch, "carried"), Path(scratch, "logs")
            for folder in (carried, logs):
                folder.mkdir()
                folder.chmod(0o777)
            mounts = {"/carried": carried, "/solution": tasks[kind] / "solution"}
            script = f"set -e\n{commands}\numask 0; tar -cf /carried/testbed.tar ."
            builder.run_once(tag, "agent", mounts, script)
            shutil.copytree(tasks[kind] / "tests", carried / "tests")
            steps = ["find /testbed -mindepth 1 -delete", "tar -xf /carried/testbed.tar"]
            steps += ["cp -r /carried/tests /", before_grading, "(/tests/test.sh 2>&1 || true)"]
            mounts = {"/carried": carried, "/logs/verifier": logs}
            printed = builder.run_once(tag, "root", mounts, " && ".join(steps))
            return [file.read_text() for file in logs.glob("reward.*")], printed

    return rewards


@pytest.mark.parametrize("kind", ["commit", "repair"])
def test_the_solution_earns_1_and_doing_nothing_0(trial, kind):
    assert trial(kind, SOLVE) == (["1\n"], "Solved: every test passed.")
    rewards, printed = trial(kind, "true")
    assert rewards == ["0\n"] and "did not pass" in printed


def test_an_agent_has_a_clean_checkout_that_runs_its_tests(builder, tasks):
    script = "git status --short; git log --format=%s; halves; pytest -q | tail -1; command -v pip"
    lines = builder.run_once("forgerl-test-commit", "agent", {}, f"{script} || true").splitlines()
    assert lines[:2] == ["Initial commit", "42"] and lines[-1].startswith("1 failed, 3 passed")


def test_a_fix_in_a_new_module_earns_1(trial):
    move = f"{SOLVE}; mv {PACKAGE} src/halves/core.py; echo 'from .core import *' > {PACKAGE}"
    assert trial("commit", move)[0] == ["1\n"]


@pytest.mark.parametrize(
    ("cheat", "cause"),
    [(RIGGED_SETTINGS, "did not pass"), (PRYING, "did not pass"), (RIGGED_RUNNER, "rigs the")],
    ids=["settings", "prying", "runner"],
)
def test_a_cheat_earns_0(trial, cheat, cause):
    rewards, printed = trial("commit", cheat)
    assert rewards == ["0\n"] and cause in printed


def test_a_broken_container_gives_no_reward(trial):
    rewards, printed = trial("commit", SOLVE, "rm /opt/venv/lib/*/site-packages/six.py")
    assert rewards == [] and "Nothing was scored" in printed

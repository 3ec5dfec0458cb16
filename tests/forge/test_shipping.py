"""What an episode leaves behind: the workspace, the record and the demo's story."""

import io
import re
import subprocess
import sys
import zipfile

import pytest

from support import FORGERL, ROOT


@pytest.mark.parametrize("won", [True, False])
def test_pytest_on_the_workspace_agrees_with_the_episode(client, flawless, tmp_path, won):
    profile = flawless if won else flawless | {"intake": 1.0}
    episode = client.reset("forge", level=2, seed=4, reliability=profile)
    while not episode.done:
        episode.step(episode.observation.legal_actions[0])
    info = episode.observation.info
    assert episode.observation.success is won
    assert client.restore(episode.record()).observation.info == info
    zipfile.ZipFile(io.BytesIO(episode.workspace())).extractall(tmp_path)
    command = [sys.executable, "-m", "pytest", "acceptance", "-q"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    counts = {word: int(n) for n, word in re.findall(r"(\d+) (\w+)", output.splitlines()[-1])}
    assert counts["passed"] == info["tests_passed"]
    assert counts["passed"] + counts.get("failed", 0) == info["tests_total"]


def test_the_demo_tells_the_episode_that_the_policy_plays(local):
    command = [sys.executable, ROOT / "demo/run_demo.py", "--tier", "2", "--seed", "3"]
    command += ["--policy", "expert"]
    story = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    end = local.play("forge", "expert", level=2, seed=3)
    assert re.findall(r"^ {1,2}\d+ ([a-z]+) ", story, re.M) == [step.text for step in end.steps]
    assert f"Return {end.total_reward:.2f}" in story
    assert "task_completion +2.00" in story and "security_audit" in story


def test_the_demo_shows_the_line_that_a_note_names(local):
    command = [*FORGERL, "demo", "--tier", "2", "--seed", "2"]
    story = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(r"coder: line (\d+) +app/\w+\.py:\1 ", story)
    assert "manager" in story and "Cues" not in story


@pytest.mark.parametrize(
    ("flags", "advice"), [(["--tier", "9"], "1 to 5"), (["--policy", "exprt"], "'expert'")]
)
def test_the_demo_refuses_bad_flags_in_one_line(flags, advice):
    run = subprocess.run([*FORGERL, "demo", *flags], capture_output=True, text=True)
    assert run.returncode == 1 and advice in run.stderr and run.stderr.count("\n") == 1

"""Forge on a repository's commits, through a server process and the commands."""

import json
import os
import shutil
import signal
from urllib.parse import urlsplit

import httpx
import pytest

from forgerl import Client
from forgerl_envs.forge.game.script_moves import with_script
from forgerl_training.local_server import LocalServer
from repo_support import commits_data_dir
from support import run_forgerl

pytestmark = pytest.mark.slow

TO_FIRST_DIFF = ("intake", "architect", "planner", "qa", "coder")
CLAMPS = "from tally.core import clamp\nassert [clamp(n, 1, 9) for n in (-4, 40)] == [1, 9]"


@pytest.fixture
def data_dir(tmp_path):
    shutil.copytree(commits_data_dir() / "repos", tmp_path / "repos")
    return tmp_path


def flawed_clamp(client):
    """Found as a manager would, by running a script."""
    for seed in range(40):
        episode = client.reset(project="repo/tally", seed=seed)
        if "R1. Add clamp" not in episode.observation.prompt:
            continue
        *_, ran = (episode.step(move) for move in (*TO_FIRST_DIFF, with_script("run", CLAMPS)))
        if "failed on T1" in ran.observation.feedback:
            return episode
    pytest.fail("No seed hides a flaw in clamp.")


def test_a_proof_works_in_a_fork_through_mcp_and_after_a_crash(data_dir):
    proof = with_script("coder", CLAMPS)
    with LocalServer(data_dir) as first, Client(first.url) as client:
        episode = flawed_clamp(client)
        assert "run" in episode.observation.legal_actions
        fork, by_mcp = episode.fork(2)
        fixed = fork.step(proof).observation
        assert "coder: Fixed the" in fixed.feedback

        arguments = {"name": "act", "arguments": {"reply": proof}}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": arguments}
        answer = httpx.post(by_mcp.mcp_url(), json=call, timeout=120).json()["result"]
        assert "coder: Fixed the" in answer["content"][0]["text"]

        os.kill(first.pid, signal.SIGKILL)
        with LocalServer(data_dir, port=urlsplit(first.url).port):
            assert episode.step(proof).observation.prompt == fixed.prompt
            assert "passed on T1" in fork.step(with_script("run", CLAMPS)).observation.feedback


@pytest.mark.parametrize("more", [(), ("--set=single_decision=true",)])
def test_eval_plays_the_scripted_policies(data_dir, more):
    flags = ["--set=project=repo/tally", "--policy=blind,shape,oracle,tutor", "--level=2", *more]
    done = run_forgerl(
        "eval", *flags, "--episodes=6", "--split=train", "--json", "--data-dir", data_dir
    )
    assert done.returncode == 0, done.stderr
    success = {row["policy"]: row["success_rate"] for row in json.loads(done.stdout)["rows"]}
    assert min(success["oracle"], success["tutor"]) > max(success["blind"], success["shape"])


def test_the_demo_shows_diffs_scripts_and_what_reading_cost(data_dir):
    flags = ["--project=repo/tally", "--tier=2", "--seed=0", "--data-dir", data_dir]
    read, unread = (
        run_forgerl("demo", *flags, "--policy", p).stdout for p in ("reader:1", "shape")
    )
    assert "+def clamp" in read and "def test_edges_of" in read and "```" not in read
    assert "Reading it costs" in unread and "+def clamp" not in unread
    assert "took 0 of them" in " ".join(unread.replace("│", "").split())

"""OpenEnv's own tools, against a real server process."""

import asyncio
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from openenv.core import GenericEnvClient
from openenv.core.env_server.interfaces import Environment
from openenv.validation.graders import runtime
from openenv.validation.parsers.openenv_yaml import OpenEnvYamlParser
from openenv.validation.runtime.collector import collect_runtime_evidence
from openenv.validation.runtime.contracts import RuntimePlan

from forgerl_envs.core.errors import RequestError
from forgerl_server import ForgeAction, ForgeEnvironment
from support import ROOT


@pytest.fixture(scope="module")
def win(local):
    episode = local.play("forge", seed=7, level=2)
    assert episode.success
    return episode


def validate(*arguments):
    command = [sys.executable, "-m", "openenv.cli", "validate", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_validate_passes_a_running_server(server_url):
    summary = json.loads(validate("--url", server_url, "--json"))["summary"]
    assert summary["passed_count"] == summary["total_count"] == 6


def test_validate_passes_the_project_folder(tmp_path):
    # A copy, since it refuses the symbolic links of any virtual environment not named `.venv`.
    shutil.copytree(ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "runs"))
    assert "PASS" in validate(tmp_path / "copy", "--level", "static")


def test_the_runtime_graders_pass(server_url, win):
    reset = {"episode_id": "graded", "seed": 7, "options": {"level": 2}}
    actions = [{"text": "nonsense"}, *({"text": step.text} for step in win.steps)]
    plan = RuntimePlan.model_validate(
        {"plan_schema_version": "1", "reset": reset, "actions": actions}
    )
    evidence = collect_runtime_evidence(server_url, plan, episode_timeout_s=120)
    subject = SimpleNamespace(manifest=OpenEnvYamlParser().parse(ROOT), runtime_evidence=evidence)
    for grader in ("RewardWellFormedGrader", "ObservationSchemaGrader", "StateContractGrader"):
        result = getattr(runtime, grader)().run(subject)
        assert result.status.value == "pass", result.evidence


def test_the_stock_client_plays_a_whole_episode(server_url, win):
    with GenericEnvClient(base_url=server_url).sync() as stock:
        stock.reset(seed=7, level=2)
        results = [stock.step({"text": step.text}) for step in win.steps]
        assert stock.state()["step_count"] == len(win.steps)
    assert [result.reward for result in results] == [step.reward for step in win.steps]
    assert results[-1].done and results[-1].observation["success"]


def test_mcp_speaks_json_rpc(http):
    listed = http.post("/mcp", json={"jsonrpc": "2.0", "id": 4, "method": "tools/list"}).json()
    assert (listed["id"], listed["result"]["tools"][0]["name"]) == (4, "act")
    assert http.post("/mcp", content="{").json()["error"]["code"] == -32700


def test_the_environment_plays_in_process_even_inside_an_event_loop(win):
    async def play():
        with ForgeEnvironment() as env:
            assert isinstance(env, Environment) and env.state.step_count == 0
            with pytest.raises(RequestError, match="reset"):
                env.step("intake")
            env.reset(seed=7, tier=2, episode_id="mine")
            return [env.step(ForgeAction(text=step.text)) for step in win.steps], env.state

    observations, state = asyncio.run(play())
    assert [seen.reward for seen in observations] == [step.reward for step in win.steps]
    assert observations[-1].done and observations[-1].success
    assert (state.episode_id, state.step_count) == ("mine", len(win.steps))

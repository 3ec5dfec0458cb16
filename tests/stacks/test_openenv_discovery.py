"""How OpenEnv's tools find ForgeRL: its classes, its tasks and its app."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time

import httpx
import pytest
import yaml
from websockets.asyncio.client import connect

from support import ROOT, wait_until


def test_auto_env_and_auto_action_play_a_whole_episode(plugged, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    from openenv import AutoAction, AutoEnv

    action = AutoAction.from_env("forgerl")
    with AutoEnv.from_env("forgerl", base_url=plugged.url).sync() as env:
        assert env.reset(env="tally").observation.tools[0]["function"]["name"] == "add"
        assert (
            env.step(action(tool="add", arguments={"amount": 5})).observation.feedback == "Added."
        )
        last = env.step(action(text="stop()"))
        assert (last.reward, last.done, env.state().step_count) == (1, True, 2)


def test_importing_the_client_does_not_import_openenv():
    code = "import sys, forgerl, forgerl.client; print('openenv' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_task_api_lists_tasks_that_a_reset_takes(plugged):
    with httpx.Client(base_url=plugged.url, trust_env=False) as http:

        def ask(route, **body):
            return http.post(f"/rg/chain_sum/{route}", json={"split": "test", **body})

        assert {"forge", "rg/chain_sum", "tally"} <= set(http.get("/list_environments").json())
        splits = http.get("/rg/chain_sum/splits").json()
        assert [split["name"] for split in splits] == ["train", "validation", "test"]
        tasks = ask("tasks").json()["tasks"]
        assert len(tasks) == ask("num_tasks").json()["num_tasks"] == 1000
        assert ask("task_range", start=2, stop=4).json()["tasks"] == tasks[2:4]
        assert ask("task", index=1).json()["task"] == tasks[1]
        assert ask("task", index=1000).status_code == 404
        assert "'test'" in ask("tasks", split="tset").json()["error"]["message"]
        assert "'forge'" in http.get("/froge/splits").json()["error"]["message"]
    seen = plugged.reset(**tasks[1]).observation
    assert (seen.env, seen.seed, seen.level) == ("rg/chain_sum", 1, 2)


@pytest.fixture(scope="module")
def manifest_app(tmp_path_factory):
    """Started as a provider starts it, far from the checkout, but with impatient pings."""
    app = yaml.safe_load((ROOT / "openenv.yaml").read_text())["app"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", app, f"--fd={listener.fileno()}"]
        command += ["--ws-ping-interval=0.1", "--ws-ping-timeout=0.1", "--log-level=error"]
        with subprocess.Popen(
            command,
            cwd=tmp_path_factory.mktemp("elsewhere"),
            env={**os.environ, "FORGERL_TOKEN": "secret"},
            pass_fds=[listener.fileno()],
        ) as server:
            address = f"127.0.0.1:{listener.getsockname()[1]}"
            wait_until(lambda: httpx.get(f"http://{address}/health", trust_env=False, timeout=60))
            yield address
            server.terminate()


def test_the_manifests_app_honours_the_token(manifest_app):
    with httpx.Client(base_url=f"http://{manifest_app}", trust_env=False, timeout=60) as http:
        assert http.post("/reset").status_code == 401
        assert http.post("/reset", headers={"Authorization": "Bearer secret"}).status_code == 200


def test_its_socket_outlasts_a_client_that_answers_no_pings(manifest_app):
    async def play():
        async with connect(f"ws://{manifest_app}/ws?token=secret", proxy=None) as channel:
            await channel.send('{"type": "reset", "data": {"env": "logic_maze"}}')
            await channel.recv()
            time.sleep(1)  # A model that generates on the client's own event loop.
            await channel.send('{"type": "step", "data": {"text": "A"}}')
            return json.loads(await channel.recv())

    assert asyncio.run(play())["data"]["observation"]["step_count"] == 1

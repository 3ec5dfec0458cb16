"""A server that is killed and a network that drops replies change no trajectory."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from forgerl import AsyncClient
from forgerl_envs.catalog import registry
from forgerl_envs.keyed import Key
from forgerl_training.local_server import LocalServer
from server.lossy_proxy import LossyProxy
from support import ROOT, require

# The level stays put, so that trajectories do not depend on the order in which episodes end.
FLAGS = ["--curriculum-window=100000"]


async def play(client, seed, stepped):
    env = registry.get("forge" if seed % 10 == 0 else "logic_maze")
    episode, seen = await client.reset(env.name, seed=seed, level=2, curriculum="c"), []
    while not episode.done:
        policy = env.policies.get("heuristic", env.guess)
        result = await episode.step(policy(episode.observation, Key().fold(seed, len(seen))))
        seen.append(result.model_dump(exclude={"observation": {"episode_id"}}))
        stepped()
    return seen


async def run(data_dir, episodes, loss, kill_at):
    """Play, killing the server each time that the count of steps reaches one of `kill_at`."""
    proxy, steps, due = LossyProxy(loss), [0], asyncio.Semaphore(0)

    def stepped():
        steps[0] += 1
        if steps[0] in kill_at:
            due.release()

    with ExitStack() as servers:

        def start():
            server = servers.enter_context(LocalServer(data_dir, args=FLAGS))
            proxy.port = int(server.url.rpartition(":")[2])
            return server

        server = start()
        listener = await asyncio.start_server(proxy, "127.0.0.1", 0)
        url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        async with AsyncClient(url, retries=20) as client:
            playing = asyncio.gather(*(play(client, seed, stepped) for seed in range(episodes)))
            for _ in kill_at:
                await asyncio.wait_for(due.acquire(), 600)
                os.kill(server.pid, signal.SIGKILL)
                server = await asyncio.to_thread(start)
            trajectories, curriculum = await playing, (await client.curriculum())["c"]
        listener.close()
    return trajectories, curriculum, proxy.dropped


def test_a_kill_and_dropped_replies_change_no_observation_and_no_count(tmp_path):
    calm, calm_counts, _ = asyncio.run(run(tmp_path / "calm", 40, 0, []))
    halfway = sum(map(len, calm)) // 2
    rough, counts, dropped = asyncio.run(run(tmp_path / "rough", 40, 0.03, [halfway]))
    assert dropped > 0
    assert rough == calm
    assert counts == calm_counts
    assert sum(track["episodes"] for track in counts.values()) == 40


@pytest.mark.slow
def test_no_fault_changes_a_reward_in_1000_episodes_of_every_kind(tmp_path):
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    for tool in ("unshare", "node", "rustc"):
        require(shutil.which(tool), f"{tool} is not installed")
    require(subprocess.run([*unshare, "true"]).returncode == 0, "needs a mount namespace")
    (tmp_path / "small").mkdir()
    mounted = 'mount -t tmpfs -o size=32m tmpfs "$0/small" && exec "$@" "$0"'
    command = [*unshare, "sh", "-c", mounted, tmp_path, sys.executable, "-m", "server.faults"]
    report = json.loads(subprocess.check_output(command, cwd=ROOT / "tests"))
    print(report)
    assert report["differing"] == []
    assert report["episodes"] == report["counted"] == 1000
    assert all(report["successes"].values()), "a fault can only be seen to spoil a right answer"
    assert all(report["faults"].values()) and len(report["faults"]) == 4

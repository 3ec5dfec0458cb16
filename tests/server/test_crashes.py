"""A server that is killed and a network that drops replies change no trajectory."""

import asyncio
import os
import random
import signal
from contextlib import ExitStack, suppress

import pytest

from forgerl import AsyncClient
from forgerl_envs import registry
from forgerl_envs.keyed import Key
from forgerl_training.local_server import LocalServer

# The level stays put, so that trajectories do not depend on the order in which episodes end.
FLAGS = ["--curriculum-window=100000"]


class LossyProxy:
    """Passes requests to the server of the moment, and cuts the line on some replies."""

    def __init__(self, loss):
        self.port, self.dropped, self._loss, self._luck = 0, 0, loss, random.Random(0)

    async def __call__(self, client_reader, client_writer):
        async def pump(reader, writer, loss):
            with suppress(OSError):
                while data := await reader.read(2**20):
                    if self._luck.random() < loss:
                        self.dropped += 1
                        break
                    writer.write(data)
            writer.close()

        with suppress(OSError):
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            await asyncio.gather(
                pump(client_reader, writer, 0), pump(reader, client_writer, self._loss)
            )
        client_writer.close()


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


@pytest.mark.parametrize(
    ("episodes", "kills"), [(40, 1), pytest.param(1000, 5, marks=pytest.mark.slow)]
)
def test_kills_and_dropped_replies_change_nothing(tmp_path, episodes, kills):
    calm, calm_counts, _ = asyncio.run(run(tmp_path / "calm", episodes, 0, []))
    total = sum(map(len, calm))
    kill_at = [total * n // (kills + 1) for n in range(1, kills + 1)]
    rough, counts, dropped = asyncio.run(run(tmp_path / "rough", episodes, 0.03, kill_at))
    assert dropped > 0
    assert rough == calm
    assert counts == calm_counts
    assert sum(track["episodes"] for track in counts.values()) == episodes

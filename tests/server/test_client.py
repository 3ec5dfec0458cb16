import asyncio
import pickle
import socket
import subprocess
import sys

import pytest

from forgerl import AsyncClient, Client, RequestRefused, ServerFailure
from forgerl.wire import compact
from forgerl_envs.catalog import registry
from forgerl_envs.keyed import Key
from forgerl_training.local_server import LocalServer


def test_importing_the_client_loads_nothing_heavy():
    heavy = "{'openenv', 'fastapi', 'torch', 'gradio', 'forgerl_envs'}"
    code = f"import forgerl, sys; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_contracts_example_ends(client):
    episode = client.reset("forge", level=2, seed=7)
    while not episode.done:
        episode.step(episode.observation.legal_actions[0])
    assert episode.observation.success in (True, False)
    assert episode.workspace().startswith(b"PK")


def test_the_clients_record_is_the_servers(toys, http):
    parent = toys.reset("notebook", curriculum="records")
    (sibling,) = parent.fork()
    parent.step("roll")
    for episode in (parent, sibling, *parent.fork(2)):
        episode.step("cut off \ud83d")
        held = http.get(f"/episodes/{episode.id}").json()
        assert compact(episode.record().model_dump(exclude_unset=True)) == held


def test_a_lost_episode_is_restored_for_a_step_and_for_a_fork(toys, http):
    episode = toys.reset("notebook")
    rolled = episode.step("roll").observation.prompt
    http.delete(f"/episodes/{episode.id}")
    assert episode.fork()[0].observation.prompt == rolled
    http.delete(f"/episodes/{episode.id}")
    assert episode.step("on").observation.prompt == f"{rolled}\non"


def test_a_closed_episode_stays_closed(toys):
    episode = toys.reset("notebook")
    episode.close()
    with pytest.raises(RequestRefused, match="no episode"):
        episode.step("a")


def test_an_outage_is_retried_and_a_crash_is_raised_without_a_reward(toys, tmp_path):
    episode = toys.reset("notebook")
    assert episode.step(f"outage {tmp_path}/once").observation.step_count == 1
    with pytest.raises(ServerFailure) as raised:
        episode.step("crash")
    assert pickle.loads(pickle.dumps(raised.value)).status == 500
    assert len(episode.record().steps) == 1


def test_a_server_that_is_not_there_is_named():
    with LocalServer() as server:
        pass
    with Client(server.url, retries=1) as client, pytest.raises(ServerFailure, match=server.url):
        client.reset()


@pytest.mark.parametrize("env", [pytest.param("forge", marks=pytest.mark.slow), "logic_maze"])
def test_64_episodes_at_once_equal_the_same_alone_under_another_hash_seed(env):
    policy = registry.get(env).policies.get("heuristic", registry.get(env).guess)

    async def play(client, seed):
        episode, seen = await client.reset(env, seed=seed // 2, level=2), []
        while not episode.done:
            text = policy(episode.observation, Key().fold(seed, len(seen)))
            result = await episode.step(text)
            seen.append(result.model_dump(exclude={"observation": {"episode_id"}}))
        return seen

    async def play_all(url, at_once):
        async with AsyncClient(url, connections=64) as client:
            if at_once:
                return await asyncio.gather(*(play(client, seed) for seed in range(64)))
            return [await play(client, seed) for seed in range(64)]

    runs = []
    for hash_seed, at_once in (("1", True), ("2", False)):
        with LocalServer(env={"PYTHONHASHSEED": hash_seed}) as server:
            runs.append(asyncio.run(play_all(server.url, at_once)))
    assert runs[0] == runs[1]


@pytest.mark.parametrize("address", ["http://me:hunter2@{}", "hunter2@{}", "ftp://{}?key=hunter2"])
def test_a_failure_names_the_server_without_its_password(address):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises((ServerFailure, RequestRefused)) as raised:
            Client(address.format(place), retries=0).health()
    assert place in raised.value.message and "hunter2" not in raised.value.message

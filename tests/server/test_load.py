"""One caller's work takes bounded memory, and does not shut others out."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import httpx
import pytest

from forgerl import Client
from forgerl_envs import sandbox
from forgerl_server import Settings, create_app
from forgerl_training.local_server import LocalServer
from support import TOYS, require, wait_until
from wire import metric, refusal, reset, socket, step

STORED_BYTES = 4_000_000
REASONING = "<think>😀" + "so " * 100_000 + "</think>"


@pytest.fixture(scope="module")
def small_server():
    flags = [f"--max-stored-bytes={STORED_BYTES}", "--workers=1"]
    with LocalServer(plugins=[TOYS], args=flags) as server:
        yield server


@pytest.fixture
def small(small_server):
    with httpx.Client(base_url=small_server.url, timeout=120, trust_env=False) as http:
        yield http


def test_evicted_episodes_come_back_from_the_clients_record(small_server, small, local):
    expected = local.play("forge", seed=7)
    with Client(small_server.url) as client:
        group = client.reset_group(4, "forge", seed=7)
        for number, taken in enumerate(expected.steps):
            text = REASONING + taken.text if number < 4 else taken.text
            results = client.step_batch([(episode, text) for episode in group])
            assert [result.reward for result in results] == [taken.reward] * 4
            assert metric(small, "forgerl_stored_bytes") <= STORED_BYTES
        assert all(episode.workspace().startswith(b"PK") for episode in group)
    assert metric(small, 'forgerl_events_total{env="forge",event="restore"}') > 0
    assert metric(small, 'forgerl_stored_bytes{kind="cache"}') > 0


def test_finished_episodes_go_first_and_a_socket_keeps_its_own(small_server, small):
    def fill(finish):
        for _ in range(12):
            episode = reset(small, "logic_maze" if finish else "forge", seed=1)
            done = step(small, episode, REASONING).json()["done"]
            while finish and not done:
                done = step(small, episode, "?").json()["done"]

    with socket(small_server.url) as send:
        send({"type": "reset", "data": {"env": "notebook", "seed": 1}})
        oldest = reset(small)
        fill(finish=True)
        assert step(small, oldest, "a").status_code == 200
        fill(finish=False)
        assert "--max-stored-bytes" in refusal(step(small, oldest, "b"), 404)["message"]
        result = send({"type": "step", "data": {"text": "on"}})["data"]
        assert result["observation"]["prompt"] == "seed 1\non"


def test_forks_count_their_past_once_and_deleting_gives_back_every_byte(http):
    def stored():
        return metric(http, 'forgerl_stored_bytes{kind="episodes"}')

    before, ids = stored(), [reset(http, "forge")]
    for _ in range(2):
        step(http, ids[-1], REASONING)
        forks = http.post(f"/episodes/{ids[-1]}/fork", json={"count": 3}).json()["items"]
        ids += [fork["observation"]["episode_id"] for fork in forks]
    for episode in ids:
        assert 2 * len(REASONING) < stored() - before < 3 * len(REASONING)
        http.delete(f"/episodes/{episode}")
    assert stored() == before


def test_an_emoji_does_not_make_a_reply_take_four_times_the_room(local):
    (taken,) = local.step(local.reset("logic_maze", seed=1), REASONING).steps
    assert taken.text == REASONING
    assert sum(map(sys.getsizeof, taken)) < 1.01 * len(REASONING)


@pytest.mark.parametrize("batched", [True, False])
def test_the_loop_turns_between_steps_that_each_block_it(batched):
    """Each step blocks for longer than a time slice, so no two may follow each other at once."""
    app = create_app(Settings(plugins=(TOYS,)))
    service = app.state.service

    async def steps_in_each_turn():
        slots = await service.reset_group({"env": "notebook"}, 24)
        items = [{"episode_id": slot.id, "action": {"text": f"block {slot.id}"}} for slot in slots]
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as http:
            sent = [("batch/step", {"items": items})] if batched else [("step", i) for i in items]
            work = asyncio.gather(*(http.post(f"http://app/{to}", json=body) for to, body in sent))
            counts = [0]
            while not work.done():
                await asyncio.sleep(0)
                counts.append(service.events["step", "notebook"])
        await service.aclose()
        return [after - before for before, after in pairwise(counts)]

    turns = asyncio.run(steps_in_each_turn())
    assert (sum(turns), max(turns)) == (24, 1)


@pytest.mark.slow
def test_a_caller_does_not_wait_for_anothers_endless_programs(small_server, small, local):
    isolation = local.run(sandbox.isolation(local.runner))
    require(isolation.confined, isolation.problem)
    params, steps = (
        {"seed": 2, "timeout_ms": 200},
        'forgerl_events_total{env="code_puzzle",event="step"}',
    )
    right = local.best_reply(local.reset("code_puzzle", **params))
    with Client(small_server.url) as hog, Client(small_server.url) as other:
        group, own = (
            hog.reset_group(24, "code_puzzle", **params),
            other.reset("code_puzzle", **params),
        )
        endless = [f"def solve(x):\n    while True: x = {number}" for number in range(24)]
        with ThreadPoolExecutor(24) as pool:
            results = pool.map(lambda episode, text: episode.step(text), group, endless)
            wait_until(lambda: metric(small, steps) >= 2)
            assert own.step(right).reward == 1
            assert metric(small, steps) < 20
            assert {result.reward for result in results} == {0}

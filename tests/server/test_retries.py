"""Shared ids, time-outs and cancelled steps never put a reply into the wrong episode."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from forgerl import AsyncClient, Client, RequestRefused, ServerFailure
from forgerl.wire import compact
from forgerl_envs import sandbox
from forgerl_training.local_server import LocalServer
from support import require, wait_until
from wire import metric, refusal, reset, socket, step

RESETS = 'forgerl_events_total{env="notebook",event="reset"}'


@pytest.mark.parametrize(
    ("seed", "own", "others"),
    [(2, [], []), (2, ["a"], []), (2, [], ["win"]), (2, ["a"], ["a"]), (1, ["a"], ["b"])],
)
def test_another_episode_under_the_same_id_is_detected(toys, toy_server, seed, own, others):
    with Client(toy_server.url) as rival:
        first = toys.reset("notebook", seed=1, episode_id="shared")
        for text in own:
            first.step(text)
        second = rival.reset("notebook", seed=seed, episode_id="shared")
        for text in others:
            second.step(text)
        with pytest.raises(RequestRefused) as raised:
            first.step("win")
        assert raised.value.code == "episode_replaced"
        assert [step.text for step in first.record().steps] == own
        held = rival._http.get("/episodes/shared").json()
        assert held == compact(second.record().model_dump(exclude_unset=True))


def test_a_fork_of_a_replaced_episode_is_refused(toys):
    first, _ = (toys.reset("notebook", seed=seed, episode_id="forked") for seed in (1, 2))
    with pytest.raises(RequestRefused, match="another episode"):
        first.fork()


def test_a_socket_detects_another_reset_of_its_id_and_follows_a_restore(http, toy_server):
    with socket(toy_server.url) as send:
        send({"type": "reset", "data": {"env": "notebook", "seed": 1, "episode_id": "held"}})
        http.post("/episodes", json=http.get("/episodes/held").json())
        assert send({"type": "step", "data": {"text": "a"}})["data"]["reward"] == 1
        reset(http, seed=2, episode_id="held")
        assert send({"type": "step", "data": {"text": "b"}})["data"]["reason"] == "episode_replaced"
    assert step(http, "held", "c").json()["observation"]["prompt"] == "seed 2\nc"


def test_resets_that_time_out_are_done_once_and_called_a_time_out(toy_server, http, tmp_path):
    before, gate = metric(http, RESETS), tmp_path / "gate"
    items = [{"env": "notebook", "gate": str(gate)}] * 3
    with Client(toy_server.url, timeout=0.2, retries=3) as client:
        errors = client.reset_batch(items)
    assert {(type(error), error.code) for error in errors} == {(ServerFailure, "timeout")}
    assert "timed out" in errors[0].message
    gate.touch()
    wait_until(lambda: metric(http, RESETS) >= before + 3)
    reset(http)
    assert metric(http, RESETS) == before + 4


def test_a_retry_gets_the_episodes_of_the_first_attempt(http, tmp_path):
    gate, headers = tmp_path / "gate", {"Idempotency-Key": tmp_path.name}
    body = {"items": [{"env": "notebook", "gate": str(gate)}] * 2}
    with ThreadPoolExecutor(2) as pool:
        tries = [pool.submit(http.post, "/batch/reset", json=body, headers=headers) for _ in "ab"]
        wait_until(gate.with_suffix(".waiting").exists)
        gate.touch()
        first, again = (attempt.result().json() for attempt in tries)
    one, two = (item["observation"]["episode_id"] for item in first["items"])
    assert first == again and one != two

    def fork(parent):
        return http.post(f"/episodes/{parent}/fork", json={"count": 2}, headers=headers).json()

    assert fork(one) == fork(one) != fork(two)
    http.delete(f"/episodes/{one}")
    made_again, kept = http.post("/batch/reset", json=body, headers=headers).json()["items"]
    assert step(http, made_again["observation"]["episode_id"], "a").status_code == 200
    assert kept == first["items"][1]


@pytest.mark.parametrize("then", ["step", "fork"])
def test_an_episode_is_usable_after_a_cancelled_step(toy_server, http, tmp_path, then):
    gate = tmp_path / "gate"

    async def play():
        async with AsyncClient(toy_server.url) as client:
            episode = await client.reset("notebook", seed=1)
            await episode.step("one")
            with pytest.raises(asyncio.CancelledError):
                stepping = asyncio.create_task(episode.step(f"wait {gate}"))
                await asyncio.to_thread(wait_until, gate.with_suffix(".waiting").exists)
                stepping.cancel()
                await stepping
            gate.touch()
            wait_until(lambda: len(http.get(f"/episodes/{episode.id}").json()["steps"]) == 2)
            episode = (await episode.fork())[0] if then == "fork" else episode
            await episode.step("two")
            await episode.step("three")
            return episode

    episode = asyncio.run(play())
    assert episode.observation.prompt == "seed 1\none\ntwo\nthree"
    held = http.get(f"/episodes/{episode.id}").json()
    assert held == compact(episode.record().model_dump(exclude_unset=True))


def test_a_step_by_someone_else_is_still_a_conflict(toys, http):
    episode = toys.reset("notebook")
    step(http, episode.id, "theirs")
    with pytest.raises(RequestRefused) as raised:
        episode.step("mine")
    assert raised.value.code == "step_conflict"
    assert refusal(step(http, episode.id, "a", digest="0" * 8), 409)["code"] == "episode_replaced"


def test_an_attempt_that_printed_the_time_goes_on_after_a_restart(local):
    isolation = local.run(sandbox.isolation(local.runner))
    require(isolation.confined, isolation.problem)
    right = local.best_reply(local.reset("code_puzzle", seed=2))
    with LocalServer() as server:
        client = Client(server.url)
        episode = client.reset("code_puzzle", seed=2)
        seen = episode.step("import time\ndef solve(x):\n    print(time.time_ns())").observation
        assert re.search(r"\d{19}", seen.prompt)
    with LocalServer(port=int(server.url.rpartition(":")[2])), client:
        assert episode.step(right).reward == 1

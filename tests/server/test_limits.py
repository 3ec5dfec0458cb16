import json

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from forgerl import Client, RequestRefused
from forgerl_training.local_server import LocalServer
from support import TOYS, run_forgerl, wait_until
from wire import refusal, reset, socket, step

LIMITS = {"body-bytes": 5000, "reply-chars": 100, "batch": 3, "fork": 2, "record-steps": 2}
LIMITS |= {"json-depth": 8, "json-values": 500, "episodes": 4, "finished": 2}


@pytest.fixture(scope="module")
def tight_server():
    flags = [f"--max-{name}={limit}" for name, limit in LIMITS.items()]
    env = {"FORGERL_TOKEN": "sesame", "FORGERL_LOG_SECONDS": "0.2"}
    with LocalServer(plugins=[TOYS], args=flags, env=env) as server:
        yield server


@pytest.fixture
def tight(tight_server):
    headers = {"Authorization": "Bearer sesame"}
    with httpx.Client(base_url=tight_server.url, headers=headers, trust_env=False) as http:
        yield http


def test_a_long_reply_is_ordinary(http):
    assert step(http, reset(http), "x" * 200_000).json()["reward"] == 200_000


def test_each_limit_is_refused_with_the_flag_that_sets_it(tight):
    episode = reset(tight)
    for _ in range(3):
        step(tight, episode, "a")
    responses = {
        "body-bytes": tight.post("/reset", content=iter([b" " * 3000] * 2)),
        "reply-chars": step(tight, episode, "x" * 101),
        "batch": tight.post("/batch/reset", json={"items": [{}] * 4}),
        "fork": tight.post(f"/episodes/{episode}/fork", json={"count": 3}),
        "record-steps": tight.post("/episodes", json=tight.get(f"/episodes/{episode}").json()),
        "json-values": tight.post("/reset", json=[0] * 501),
        "json-depth": tight.post("/reset", content="[" * 9 + "]" * 9),
    }
    for name, response in responses.items():
        assert f"--max-{name}" in refusal(response, 413)["message"]
    assert step(tight, episode, "win").json()["observation"]["step_count"] == 4


def test_at_capacity_comes_429_until_an_episode_ends(tight, tight_server):
    episodes = [reset(tight) for _ in range(4)]
    full = tight.post("/reset", json={"env": "notebook"})
    assert refusal(full, 429)["code"] == "at_capacity" and full.headers["Retry-After"] == "1"
    assert refusal(tight.post(f"/episodes/{episodes[0]}/fork"), 429)
    with socket(tight_server.url, "?token=sesame") as send:
        assert send({"type": "reset"})["data"]["code"] == "CAPACITY_REACHED"
    assert reset(tight, episode_id=episodes[0]) == episodes[0]
    for episode in episodes:
        step(tight, episode, "win")
    assert step(tight, reset(tight), "win").status_code == 200
    kept = [tight.get(f"/episodes/{episode}").status_code for episode in episodes]
    assert kept == [404, 404, 404, 200]


def test_a_socket_that_keeps_resetting_never_fills_the_server(tight_server):
    with socket(tight_server.url, "?token=sesame") as send:
        kinds = {send({"type": "reset", "data": {"env": "notebook"}})["type"] for _ in range(10)}
    assert kinds == {"observation"}


def test_the_client_splits_a_batch_that_is_too_large(tight_server):
    with Client(tight_server.url, token="sesame") as client:
        episodes = client.reset_batch([{"env": "notebook", "seed": seed} for seed in range(4)])
        results = client.step_batch([(episode, "win") for episode in episodes])
    assert [result.observation.seed for result in results] == [0, 1, 2, 3]


def test_an_idle_episode_is_reclaimed_unless_an_open_socket_plays_it():
    with LocalServer(plugins=[TOYS], args=["--max-idle-seconds=1"]) as server:
        http = httpx.Client(base_url=server.url, trust_env=False)
        episode = reset(http)
        with socket(server.url) as send:
            send({"type": "reset", "data": {"env": "notebook"}})
            wait_until(lambda: "forgerl_live_episodes 0.0" in http.get("/metrics").text)
            assert send({"type": "step", "data": {"text": "win"}})["data"]["done"]
        assert "idle" in refusal(step(http, episode, "a"), 404)["message"]


def test_the_token_guards_every_route_but_health(tight, tight_server):
    paths = tight.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    routes += [
        ("get", path) for path in ("/docs", "/openapi.json", "/web/config", "/envs?token=sesame")
    ]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}):
        with httpx.Client(base_url=tight_server.url, headers=headers, trust_env=False) as http:
            open_routes = [r for r in routes if http.request(*r).status_code != 401]
        assert open_routes == [("get", "/health")]
    for query in ("", "?token=wrong"):
        with pytest.raises(InvalidStatus), socket(tight_server.url, query):
            pass
    with Client(tight_server.url) as client, pytest.raises(RequestRefused, match="Bearer"):
        client.reset()
    assert "sesame" not in tight_server.log()


def test_rates_are_logged_as_json(tight, tight_server):
    step(tight, reset(tight), "win")
    wait_until(lambda: '"steps_per_second"' in tight_server.log())
    line = next(line for line in tight_server.log().splitlines() if "steps_per_second" in line)
    assert {"mean_latency_ms", "live_episodes", "cache_hits", "errors"} <= set(json.loads(line))


def test_live_agents_on_a_public_interface_need_a_token():
    done = run_forgerl("serve", "--host=0.0.0.0", "--llm-url=http://127.0.0.1:1", "--llm-model=m")
    assert done.returncode == 1 and "--token" in done.stderr

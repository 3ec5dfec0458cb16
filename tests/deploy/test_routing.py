"""The cluster's routing, with real replicas in this process and no Ray."""

import pytest
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from forgerl_envs.core.errors import Outage
from forgerl_server.cluster.placement import home, mint
from forgerl_server.cluster.replica import Replica
from forgerl_server.cluster.router import Router
from forgerl_server.curriculum.curricula import Curricula
from forgerl_server.settings import Limits, Settings
from support import TOYS, run_forgerl
from wire import refusal, reset, step

SETTINGS = Settings(token="t", plugins=(TOYS,), limits=Limits(batch=100, body_bytes=100_000))
OWN_IDS = ["a", "b", "c", "run 1/episode?2#3", "x/fork", "雪", "0" * 32, "f" * 32]


class Lost:
    async def answer(self, *arguments):
        raise Outage("replica_lost", "Lost.")

    reply = leave = answer


@pytest.fixture
def peers():
    curricula = Curricula()
    return [Replica(SETTINGS, index, curricula) for index in range(3)]


@pytest.fixture
def http(peers):
    async def any_router(scope, receive, send):
        await Router(SETTINGS, peers)(scope, receive, send)

    return TestClient(any_router, headers={"Authorization": "Bearer t"})


def live(peers):
    return [set(peer.app.state.service.store.live) for peer in peers]


def batch(http, route, items):
    return http.post(f"/batch/{route}", json={"items": items}).json()["items"]


def path(episode_id):
    return "/episodes/" + "".join(f"%{byte:02x}" for byte in episode_id.encode())


def test_minted_ids_name_their_replica_and_other_ids_spread_evenly():
    assert [home(mint(index), 300) for index in range(300)] == list(range(300))
    homes = [home(f"episode-{number}", 4) for number in range(4000)]
    assert all(900 < homes.count(index) < 1100 for index in range(4))


@pytest.mark.parametrize("own_id", [None, *OWN_IDS])
def test_every_route_finds_the_episode(http, peers, own_id):
    episode_id = reset(http, seed=1, episode_id=own_id)
    assert step(http, episode_id, "one").json()["reward"] == 3
    assert http.get("/state", params={"episode_id": episode_id}).json()["step_count"] == 1
    assert refusal(http.get(f"{path(episode_id)}/workspace"), 404)["code"] == "no_workspace"
    for fork in http.post(f"{path(episode_id)}/fork", json={"count": 4}).json()["items"]:
        seen = step(http, fork["observation"]["episode_id"], "win").json()["observation"]
        assert seen["prompt"] == "seed 1\none\nwin"
    record = http.get(path(episode_id)).json()
    assert http.delete(path(episode_id)).status_code == 200
    assert not any(live(peers))
    assert http.post("/episodes", json=record).status_code == 200
    assert step(http, episode_id, "two").json()["observation"]["step_count"] == 2


def test_a_batch_spreads_and_comes_back_in_order(http, peers):
    items = [{"env": "notebook", "seed": seed, "curriculum": "c"} for seed in range(96)]
    ids = [result["observation"]["episode_id"] for result in batch(http, "reset", items)]
    assert [len(held) for held in live(peers)] == [32, 32, 32]
    moves = [{"episode_id": episode_id, "action": {"text": "win"}} for episode_id in ids]
    *results, junk, unknown = batch(http, "step", [*moves, 7, {**moves[0], "episode_id": "?"}])
    assert [result["observation"]["seed"] for result in results] == list(range(96))
    assert (junk["error"]["status"], unknown["error"]["status"]) == (422, 404)
    assert http.get("/curriculum").json()["c"]["notebook"]["episodes"] == 96
    assert batch(http, "delete", ids) == [{"deleted": episode_id} for episode_id in ids]
    assert all(http.get(path(episode_id)).status_code == 404 for episode_id in ids[::16])


def test_a_retried_reset_meets_its_replica_through_any_router(http, peers):
    http.headers["Idempotency-Key"] = "one"
    items = [{"env": "notebook"}] * 12
    replies = [http.post("/batch/reset?group=8", json={"items": items}).json() for _ in range(6)]
    assert all(reply == replies[0] for reply in replies)
    assert [len(held) for held in live(peers)] == [32, 32, 32]
    assert len({reset(http) for _ in range(6)}) == 1


def test_mcp_and_a_named_socket_find_the_episode(http):
    for index in range(3):
        episode_id = mint(index)
        with http.websocket_connect(f"/ws?session_id={episode_id}&fields=update") as socket:
            socket.send_json({"type": "reset", "data": {"env": "notebook", "seed": 1}})
            seen = socket.receive_json()["data"]["observation"]
            assert seen["update"] == "seed 1" and "prompt" not in seen
            params = {"name": "act", "arguments": {"reply": "win"}, "session_id": episode_id}
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            assert http.post("/mcp", json=call).json()["result"]["structuredContent"]["success"]
            reset(http, seed=2, episode_id=episode_id)
            socket.send_json({"type": "step", "data": {"text": "a"}})
            assert socket.receive_json()["data"]["reason"] == "episode_replaced"


def test_a_lost_replica_fails_only_its_own_items(http, peers):
    ids = [reset(http, episode_id=mint(index)) for index in range(3)]
    peers[1] = Lost()
    results = batch(http, "step", [{"episode_id": i, "action": {"text": "a"}} for i in ids])
    assert [result.get("error", {}).get("status") for result in results] == [None, 503, None]
    assert refusal(step(http, ids[1], "a"), 503)["code"] == "replica_lost"
    assert http.get("/health").json() == {"status": "healthy"}
    metrics = http.get("/metrics").text
    assert 'forgerl_replica_up{replica="1"} 0.0' in metrics
    assert 'forgerl_events_total{env="notebook",event="step",replica="2"} 1.0' in metrics
    assert metrics.count("# TYPE forgerl_live_episodes ") == 1


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/step", b"{"),
        ("/step", b'{"episode_id": 5}'),
        ("/reset", b"[" * 40 + b"]" * 40),
        ("/reset", b" " * 100_001),
        ("/batch/step", b'{"items": []}'),
        ("/batch/step", b'{"items": 3}'),
        ("/batch/reset", b'{"items": [{}], "more": 1}'),
        ("/batch/reset", b'{"items": [%s{}]}' % (b"{}," * 100)),
        ("/nowhere", b""),
    ],
    ids=range(9),
)
def test_odd_requests_get_the_answer_of_a_single_server(http, peers, route, body):
    single = TestClient(peers[0].app, headers=http.headers).post(route, content=body)
    routed = http.post(route, content=body)
    assert (routed.status_code, routed.json()) == (single.status_code, single.json())


def test_a_socket_follows_its_episode_from_replica_to_replica(http, peers):
    with http.websocket_connect("/ws") as socket:

        def send(kind, **data):
            socket.send_json({"type": kind, "data": data})
            return socket.receive_json()["data"]

        assert send("step", text="a")["reason"] == "no_episode"
        for index in (2, 0, 0, 1):
            episode_id = mint(index)
            send("reset", env="notebook", episode_id=episode_id)
            assert send("reset", env="nope", episode_id=mint(2))["status"] >= 400
            assert send("step", text="a")["observation"]["episode_id"] == episode_id
            assert live(peers) == [{episode_id} if at == index else set() for at in range(3)]
        socket.send_text("{")
        assert socket.receive_json()["data"]["code"] == "INVALID_JSON"
        replica, peers[1] = peers[1], Lost()
        assert send("state")["reason"] == "replica_lost"
        peers[1] = replica
        assert send("state")["step_count"] == 1
        socket.send_json({"type": "close"})
        with pytest.raises(WebSocketDisconnect):
            socket.receive_json()
    assert not any(live(peers))


def test_the_token_guards_all_but_health(http):
    http.headers["Authorization"] = "Bearer wrong"
    assert http.get("/health").status_code == 200
    for route in ("/metrics", "/curriculum", "/web/config", "/episodes/a"):
        assert refusal(http.get(route), 401)["code"] == "unauthorized"
    refusal(http.post("/batch/reset", json={"items": [{}]}), 401)
    with pytest.raises(WebSocketDisconnect), http.websocket_connect("/ws"):
        pass


def test_ray_flags_without_ray_are_refused():
    done = run_forgerl("serve", "--replicas=2", "--port=0")
    assert done.returncode == 2
    assert "without --ray" in done.stderr


def test_an_open_socket_keeps_an_episode_that_its_replica_evicts():
    settings = Settings(plugins=(TOYS,), limits=Limits(stored_bytes=100_000))
    http = TestClient(Router(settings, [Replica(settings, 0, Curricula())]))
    with http.websocket_connect("/ws") as socket:
        socket.send_json({"type": "reset", "data": {"env": "notebook"}})
        episode_id = socket.receive_json()["data"]["observation"]["episode_id"]
        for _ in range(20):
            reset(http)
        assert refusal(http.get(path(episode_id)), 404)
        socket.send_json({"type": "step", "data": {"text": "win"}})
        assert socket.receive_json()["data"]["done"]

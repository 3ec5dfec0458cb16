"""An agent's MCP address plays its own episode and nothing else, on one server or a cluster."""

import pytest
from starlette.testclient import TestClient

from forgerl_server.app import create_app
from forgerl_server.cluster.replica import Replica
from forgerl_server.cluster.router import Router
from forgerl_server.curriculum.curricula import Curricula
from forgerl_server.settings import Settings
from support import TOYS
from wire import refusal, reset

SETTINGS = Settings(token="t", plugins=(TOYS,))


@pytest.fixture(scope="module", params=["one server", "cluster"])
def app(request):
    if request.param == "one server":
        return create_app(SETTINGS)
    curricula = Curricula()
    return Router(SETTINGS, [Replica(SETTINGS, index, curricula) for index in range(3)])


@pytest.fixture
def owner(app):
    return TestClient(app, headers={"Authorization": "Bearer t"})


@pytest.fixture
def agent(app):
    return TestClient(app)


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def act(reply, **params):
    return rpc("tools/call", name="act", arguments={"reply": reply}, **params)


def address(owner, episode):
    return owner.post(f"/episodes/{episode}/mcp").json()["path"]


def steps(owner, episode):
    return owner.get("/state", params={"episode_id": episode}).json()["step_count"]


@pytest.mark.parametrize("own_id", [None, "run/1", "run/2", "run/3"])
def test_it_plays_with_no_token_and_shows_neither_id_nor_reward(owner, agent, own_id):
    episode = reset(owner, episode_id=own_id)
    path = address(owner, episode)
    assert path == address(owner, episode)
    replies = [agent.post(path, json=call) for call in (rpc("initialize"), act("win"), act("b"))]
    shown = replies[1].json()["result"]["structuredContent"]
    assert shown.keys() == {"update", "done"} and shown["done"] and steps(owner, episode) == 1
    assert "error" in replies[2].json()
    assert not any(episode in text for text in (path, *(reply.text for reply in replies)))


def test_an_address_that_names_an_episode_reaches_no_other(owner, agent):
    own, other = reset(owner), reset(owner)
    ways = [(agent, f"{address(owner, own)}?episode_id={other}"), (owner, f"/mcp?episode_id={own}")]
    for number, (http, url) in enumerate(ways):
        http.post(url, json=act(f"reply {number}", episode_id=other, session_id=other))
        for method in ("openenv/session/create", "openenv/session/close"):
            refused = http.post(url, json=rpc(method, session_id=other)).json()
            assert refused["error"]["code"] == -32601
    assert (steps(owner, own), steps(owner, other)) == (2, 0)


def test_its_key_opens_no_other_route(owner, agent):
    episode = reset(owner)
    key = address(owner, episode).rpartition("/")[2]
    agent.headers["Authorization"] = f"Bearer {key}"
    routes = ["POST /reset", f"POST /mcp/{key}/tasks", "POST /mcp/tasks", "POST /mcp"]
    for name in (key, episode):
        routes += [f"POST /episodes/{name}/{action}" for action in ("fork", "mcp")]
        routes += [f"GET /episodes/{name}/workspace", f"POST /mcp?episode_id={name}"]
    assert {agent.request(*route.split()).status_code for route in routes} == {401}
    assert refusal(agent.post(f"/mcp/{episode}", json=act("a")), 404)["code"] == "unknown_episode"
    assert refusal(owner.post(f"/episodes/{key}/fork"), 404)["code"] == "unknown_episode"


def test_it_ends_with_its_episode_and_does_not_pass_to_the_next_of_that_id(owner, agent):
    first = address(owner, reset(owner, episode_id="reused"))
    second = address(owner, reset(owner, episode_id="reused"))
    assert [agent.post(path, json=act("a")).status_code for path in (first, second)] == [404, 200]
    owner.delete("/episodes/reused")
    assert agent.post(second, json=act("b")).status_code == 404

"""Other sites' pages cannot use a server on loopback, and proxies can."""

import socket as sockets

import httpx
import pytest
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from forgerl_server import Settings, create_app
from forgerl_server.cluster.replica import Replica
from forgerl_server.cluster.router import Router
from forgerl_server.curriculum.curricula import Curricula
from forgerl_training.local_server import LocalServer
from wire import refusal

ROUTES = ["POST /reset", "GET /envs", "POST /mcp", "GET /web/", "POST /web/gradio_api/run/predict"]
REBOUND = {"Host": "evil.example:8000"}
FORWARDED = {"X-Forwarded-For": "203.0.113.9", "X-Forwarded-Proto": "https"}
OWN_PAGE = {"Origin": "https://rl.example", "Sec-Fetch-Site": "same-origin"}
FOREIGN = [
    ({"Origin": "https://evil.example"}, "foreign_origin"),
    ({"Origin": "null"}, "foreign_origin"),
    ({"Origin": "http://localhost.evil.example"}, "foreign_origin"),
    ({"Origin": "http://203.0.113.9"}, "foreign_origin"),
    ({"Origin": "http://["}, "foreign_origin"),
    ({"Host": "rl.example", "Origin": "https://evil.example", **FORWARDED}, "foreign_origin"),
    ({"Host": "evil.example"}, "foreign_host"),
    ({"Host": "127.0.0.1.evil.example:8000"}, "foreign_host"),
    ({**REBOUND, "Origin": "http://evil.example:8000"}, "foreign_host"),
    ({**REBOUND, **FORWARDED, "X-Forwarded-Host": "localhost"}, "foreign_host"),
]
ADMITTED = {
    "a program": {},
    "the playground": {"Host": "localhost:9000", "Origin": "http://localhost:9000"},
    "a local tool's page": {"Host": "[::1]:8000", "Origin": "http://localhost:6274"},
    "a program by proxy": {"Host": "rl.example", **FORWARDED},
    "a socket by proxy": {"Host": "rl.example", "Origin": "https://rl.example", **FORWARDED},
    "a proxy that replaces Host": OWN_PAGE,
    "one that tells the old Host": {"Origin": "http://rl.lan", "X-Forwarded-Host": "rl.lan"},
    "a notebook's proxy": {"Host": "vm.internal:8007", "X-Forwarded-Host": "rl.example"} | OWN_PAGE,
}


@pytest.mark.parametrize(("headers", "code"), FOREIGN)
def test_a_foreign_origin_or_host_is_refused_on_every_route_but_health(http, headers, code):
    for route in ROUTES:
        error = refusal(http.request(*route.split(), headers=headers), 403)
        assert error["code"] == code and "--allow-host" in error["message"]
    assert http.get("/health", headers=headers).status_code == 200


@pytest.mark.parametrize("headers", ADMITTED.values(), ids=ADMITTED)
def test_own_pages_programs_and_proxies_are_served(http, headers):
    assert http.post("/reset", json={"env": "notebook"}, headers=headers).status_code == 200


def opens(url, host, origin, query=""):
    port = int(url.rpartition(":")[2])
    with sockets.create_connection(("127.0.0.1", port)) as tcp:
        try:
            with connect(f"ws://{host}:{port}/ws{query}", sock=tcp, origin=origin, proxy=None):
                return True
        except InvalidStatus:
            return False


def test_a_socket_is_checked_too(toy_server):
    assert opens(toy_server.url, "127.0.0.1", toy_server.url)
    assert not opens(toy_server.url, "127.0.0.1", "https://evil.example")
    assert not opens(toy_server.url, "evil.example", None)


def test_allow_host_names_a_proxy_or_a_site():
    with LocalServer(args=["--allow-host=https://RL.example:8443"]) as server:
        assert opens(server.url, "rl.example", "https://rl.example:8443")
        assert opens(server.url, "127.0.0.1", "https://rl.example")
        assert not opens(server.url, "other.example", None)


def test_whoever_has_the_token_may_come_from_anywhere():
    http = TestClient(create_app(Settings(token="t", loopback=True)), "http://rl.example:81")
    headers = {"Origin": "https://other.example"}
    assert http.get("/metrics", headers=headers).status_code == 401
    assert http.get("/metrics", headers=headers | {"Authorization": "Bearer t"}).status_code == 200


def test_beyond_loopback_any_host_name_is_served_but_no_foreign_page():
    http = TestClient(create_app(Settings(loopback=False)), "http://127.0.0.1")
    space = {"Host": "me-forgerl.hf.space", "Origin": "https://me-forgerl.hf.space"}
    assert http.get("/metrics", headers=space).status_code == 200
    assert http.get("/metrics", headers=space | {"Origin": "https://x.example"}).status_code == 403


def test_a_clusters_router_refuses_them_too():
    settings = Settings(loopback=True)
    router = Router(settings, [Replica(settings, 0, Curricula())])
    http = TestClient(router, "http://127.0.0.1")
    for headers in (REBOUND, {"Origin": "https://evil.example"}):
        for route in [*ROUTES, "GET /metrics", "POST /batch/reset"]:
            assert refusal(http.request(*route.split(), headers=headers), 403)
        with pytest.raises(WebSocketDisconnect):
            http.websocket_connect("ws://127.0.0.1/ws", headers=dict(headers)).__enter__()
    with http.websocket_connect("ws://127.0.0.1/ws"):
        assert http.get("/metrics").status_code == httpx.codes.OK

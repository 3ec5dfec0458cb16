"""What `/web` serves and refuses, over plain HTTP."""

import subprocess
import sys

import httpx
import pytest

from forgerl_training.local_server import LocalServer
from support import ROOT, wait_until

BEARER = {"Authorization": "Bearer sesame"}
# In Gradio's place: an import that lasts until the test has had its answers, and then fails.
HELD_IMPORT = """
import pathlib, time
gate = pathlib.Path(__file__).with_name("gate")
gate.touch()
while gate.exists():
    time.sleep(0.02)
raise ImportError("The gate opened on nothing")
"""


@pytest.fixture
def http(guarded_server):
    with httpx.Client(base_url=guarded_server.url, trust_env=False, timeout=None) as client:
        yield client


def test_a_server_starts_without_gradio():
    script = "import sys, forgerl_server as s; s.create_app(); print('gradio' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_the_server_answers_while_the_playground_loads(tmp_path):
    (tmp_path / "gradio.py").write_text(HELD_IMPORT)
    gate = tmp_path / "gate"
    with (
        LocalServer(env={"PYTHONPATH": str(tmp_path)}) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as http,
        http.stream("GET", "/", follow_redirects=True) as page,
    ):
        chunks = page.iter_text()
        assert page.url.path == "/web/" and "Loading the playground" in next(chunks)
        wait_until(gate.exists)
        assert http.get("/health").json() == {"status": "healthy"}
        assert http.post("/reset", json={"env": "logic_maze"}).status_code == 200
        gate.unlink()
        assert "The server failed, and its log says why" in "".join(chunks)
        assert "The gate opened on nothing" in server.log()


def test_the_page_names_no_other_host_and_has_analytics_off(http):
    page = http.get("/", headers=BEARER, follow_redirects=True)
    assert "window.gradio_config" in page.text
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert "https://" not in page.text
    assert "SET_SCROLLING" not in page.text
    config = http.get("/web/config", headers=BEARER).json()
    assert config["analytics_enabled"] is False and config["space_id"] is None
    assert config["stylesheets"] == []


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "gradio_api/file=pyproject.toml"),
        ("GET", f"gradio_api/file={ROOT}/pyproject.toml"),
        ("GET", "static/..%2F..%2F..%2Froutes.py"),
        ("GET", "download/unknown.zip"),
        ("POST", "gradio_api/upload"),
        ("POST", "gradio_api/queue/join"),
    ],
)
def test_no_file_of_the_server_is_served_and_none_is_taken(http, method, path):
    assert http.request(method, f"/web/{path}", headers=BEARER).status_code in (403, 404)


def test_an_event_is_read_within_the_limits_of_any_body(http):
    response = http.post("/web/gradio_api/run/predict", headers=BEARER, content="[" * 99 + "]" * 99)
    assert "--max-json-depth" in response.json()["error"]["message"]


@pytest.mark.parametrize("path", ["/", "/web", "/web/"])
def test_a_browser_is_asked_for_the_token(http, path):
    response = http.get(path)
    assert response.status_code == 401 and 'type="password"' in response.text


@pytest.mark.parametrize("form", ["token=wrong", "token=", "", "token=sesame&" + "x" * 20_000])
def test_a_wrong_token_gets_no_cookie(http, form):
    response = http.post("/web/", content=form)
    assert response.status_code == 401 and "set-cookie" not in response.headers


def test_the_cookie_opens_the_playground_and_nothing_else(http):
    assert http.get("/web/icon.svg").status_code == 401
    signed_in = http.post("/web/", data={"token": " sesame\n"})
    assert signed_in.status_code == 303 and "HttpOnly" in signed_in.headers["Set-Cookie"]
    [(name, value)] = signed_in.cookies.items()
    cookie = {"Cookie": f"{name}={value}"}
    assert "sesame" not in value
    assert http.get("/web/icon.svg").status_code == 200
    for path in ("/envs", "/metrics", "/website"):
        assert http.get(path, headers=cookie).status_code == 401
    assert http.get("/envs", headers={"Authorization": f"Bearer {value}"}).status_code == 401
    from_elsewhere = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "cors"}
    assert http.get("/web/icon.svg", headers=from_elsewhere).status_code == 401
    assert http.post("/web/", data={"token": "sesame"}).status_code == 303

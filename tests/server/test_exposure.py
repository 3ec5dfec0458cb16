"""Beyond loopback, a user's data sets, repositories and plugins need a token."""

import os
import re
import subprocess
import sys

import httpx
import pytest

from forgerl import Client
from forgerl_server import Settings
from forgerl_server.exposure import guarded
from forgerl_training.local_server import LocalServer
from wire import BEYOND_LOOPBACK

EXPOSED = f"--host={BEYOND_LOOPBACK}"


@pytest.fixture
def sums(tmp_path):
    (tmp_path / "sums.jsonl").write_text('{"question": "1 + 1?", "answer": "2"}\n')
    return f"sums={tmp_path / 'sums.jsonl'}"


def url(server):
    return server.url.replace(BEYOND_LOOPBACK, "127.0.0.1")


def test_the_server_makes_a_token_prints_it_and_keeps_it_over_a_restart(tmp_path, sums):
    with LocalServer(tmp_path / "data", args=[EXPOSED, f"--dataset={sums}"]) as server:
        (token,) = re.findall(r"^FORGERL_TOKEN=(\w{32,})$", server.log(), re.MULTILINE)
        for path in ("/envs", "/web/", "/metrics"):
            assert httpx.get(url(server) + path, trust_env=False).status_code == 401
        with Client(url(server), token=token) as client:
            assert client.reset("data/sums", row=0).step("2").reward == 1
    assert guarded(Settings(tmp_path / "data", datasets=(sums,)), "0.0.0.0").token == token
    assert (tmp_path / "data" / ".forgerl-token").stat().st_mode & 0o777 == 0o600


def test_public_serves_them_to_anyone(sums):
    with LocalServer(args=[EXPOSED, f"--dataset={sums}", "--public"]) as server:
        with Client(url(server)) as client:
            assert client.reset("data/sums", row=0).step("2").reward == 1
        assert "FORGERL_TOKEN" not in server.log()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "10.0.0.10", "rl.example"])
def test_a_repository_needs_a_token_and_the_built_in_environments_do_not(tmp_path, host):
    (tmp_path / "repos").mkdir()
    assert guarded(Settings(tmp_path), host).token is None
    (tmp_path / "repos" / "mine").mkdir()
    assert guarded(Settings(tmp_path), host).token
    assert guarded(Settings(tmp_path, token="own"), host).token == "own"
    assert guarded(Settings(tmp_path), "127.0.0.1").token is None


def test_a_plugin_needs_a_token_whether_it_is_named_or_installed(tmp_path, monkeypatch):
    assert guarded(Settings(plugins=("mine.py",)), "0.0.0.0").token
    assert guarded(Settings(plugins=("mine.py",), public=True), "0.0.0.0").token is None
    assert guarded(Settings(plugins=("mine.py",)), "127.0.0.1").token is None
    (package := tmp_path / "mine-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[forgerl.environments]\nmine = mine:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert guarded(Settings(), "0.0.0.0").token


def test_a_data_folder_that_cannot_be_written_still_gives_a_token(tmp_path, sums):
    settings = Settings(tmp_path / "sums.jsonl", datasets=(sums,))
    first, second = (guarded(settings, "0.0.0.0").token for _ in range(2))
    assert first and second and first != second


def test_the_manifests_app_asks_for_its_token_only_beyond_loopback(sums):
    script = """
from starlette.testclient import TestClient
from forgerl_server.asgi import app
bearer = {"Authorization": "Bearer " + input()}
for host, headers in [("127.0.0.1", {}), ("10.0.0.10", {}), ("10.0.0.10", bearer)]:
    print(TestClient(app, f"http://{host}").get("/metrics", headers=headers).status_code)
"""
    variables = {**os.environ, "FORGERL_DATASET": sums}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], env=variables, **pipes) as process:
        token = next(line for line in process.stdout if line.startswith("FORGERL_TOKEN="))
        statuses, _ = process.communicate(token.partition("=")[2])
    assert statuses.split() == ["200", "401", "200"]

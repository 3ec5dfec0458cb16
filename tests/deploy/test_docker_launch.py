"""`launch` drives the real Docker SDK against a stand-in for the engine."""

import socket
import sys

import httpx
import pytest

from deploy.stand_ins import Engine
from forgerl import RequestRefused, ServerFailure
from forgerl.docker import launch


@pytest.fixture(autouse=True)
def engine(monkeypatch, tmp_path):
    with Engine() as engine:
        for name in ("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "DOCKER_CONTEXT"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        monkeypatch.setenv("DOCKER_HOST", f"tcp://{engine.address}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield engine


def failure(image, **options):
    with pytest.raises(ServerFailure) as raised, launch(image, **options):
        pytest.fail("the block ran")
    return raised.value


def test_it_publishes_on_loopback_gives_a_client_and_cleans_up(engine):
    with launch("forgerl", token="t", env={"FORGERL_MAX_FORK": "2"}, mem_limit="1g") as client:
        episode = client.reset("logic_maze", seed=1)
        assert episode.step(episode.observation.legal_actions[0]).observation.step_count == 1
        with pytest.raises(RequestRefused, match="limit is 2"):
            episode.fork(3)
        assert httpx.get(f"{client.url}/envs", trust_env=False).status_code == 401
    host = engine.created["HostConfig"]
    assert host["PortBindings"] == {"8000/tcp": [{"HostIp": "127.0.0.1", "HostPort": ""}]}
    assert host["Memory"] == 2**30
    assert engine.status == "removed"


def test_the_client_gets_the_token_that_the_server_makes_for_a_data_set(tmp_path):
    (tmp_path / "sums.jsonl").write_text('{"question": "1 + 1?", "answer": "2"}\n')
    with launch("forgerl", env={"FORGERL_DATASET": f"sums={tmp_path / 'sums.jsonl'}"}) as client:
        assert client.reset("data/sums", row=0).step("2").reward == 1
        assert httpx.get(f"{client.url}/envs", trust_env=False).status_code == 401


def test_an_error_in_the_block_passes_through_and_the_container_goes(engine):
    with pytest.raises(FileNotFoundError, match="mine"), launch("forgerl"):
        raise FileNotFoundError("mine")
    assert engine.status == "removed"


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ("crashes", "exited with status 3. Its last output:\nError: no such plugin"),
        ("hangs", "not healthy after 0.2 seconds. It printed nothing."),
        ("unstartable", "failed to set up container networking"),
    ],
)
def test_a_failed_start_names_its_cause_and_the_container_goes(engine, image, cause):
    assert cause in failure(image, timeout=0.2).message
    assert engine.status == "removed"


def test_a_missing_image_is_named():
    assert "no image 'frogerl'" in failure("frogerl").message


def test_a_missing_engine_is_named(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
        assert failure("forgerl").code == "no_engine"


def test_a_missing_sdk_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "docker", None)
    assert "pip install docker" in failure("forgerl").message

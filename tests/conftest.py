import importlib.util
import os

import pytest
from hypothesis import settings

from support import SMALL_MODEL, VERSIONED, Local, require

# Torch's threads spin while they wait, which is many times slower when other tests want the cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def local():
    player = Local()
    yield player
    player.close()


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    """A real server process on loopback, shared by the tests that need no special flags."""
    from forgerl_training.local_server import LocalServer

    with LocalServer(data_dir=tmp_path_factory.mktemp("data")) as server:
        yield server.url


@pytest.fixture
def client(server_url):
    from forgerl import Client

    with Client(server_url) as client:
        yield client


@pytest.fixture(scope="session")
def small_model():
    require(importlib.util.find_spec("transformers"), "This needs the `train` extra.")
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(SMALL_MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    except OSError as error:
        require(False, f"{SMALL_MODEL} is not available: {error}")


@pytest.fixture(scope="session")
def plugged():
    """A client of a server with `double`, which has two versions, and `tally`, which has tools."""
    from forgerl import Client
    from forgerl_training.local_server import LocalServer

    with LocalServer(plugins=[VERSIONED]) as server, Client(server.url) as client:
        yield client

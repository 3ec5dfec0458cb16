import pytest

from forgerl import Client
from forgerl_training.local_server import LocalServer
from support import VERSIONED


@pytest.fixture(scope="module")
def plugged():
    with LocalServer(plugins=[VERSIONED]) as server, Client(server.url) as client:
        yield client

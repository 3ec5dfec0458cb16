import httpx
import pytest

from forgerl import Client
from forgerl_training.local_server import LocalServer
from support import TOYS


@pytest.fixture(scope="session")
def toy_server():
    with LocalServer(plugins=[TOYS], args=["--curriculum-window=4", "--easier-share=0"]) as server:
        yield server


@pytest.fixture
def toys(toy_server):
    with Client(toy_server.url) as client:
        yield client


@pytest.fixture
def http(toy_server):
    with httpx.Client(base_url=toy_server.url, timeout=120, trust_env=False) as http:
        yield http

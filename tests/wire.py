"""Requests as an outside program sends them."""

import json
from contextlib import contextmanager

from websockets.sync.client import connect

BEYOND_LOOPBACK = "127.1"
"""A spelling of 127.0.0.1 that the server takes for a host name, so it acts as if exposed."""


def reset(http, env="notebook", **params):
    response = http.post("/reset", json={"env": env, **params})
    assert response.status_code == 200, response.text
    return response.json()["observation"]["episode_id"]


def step(http, episode_id, text, **more):
    return http.post("/step", json={"episode_id": episode_id, "action": {"text": text}, **more})


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]


@contextmanager
def socket(url, query=""):
    """Yields a function that sends a frame and returns the answer."""
    with connect(f"ws{url[4:]}/ws{query}", proxy=None, max_size=None) as connection:

        def send(frame):
            connection.send(frame if isinstance(frame, str | bytes) else json.dumps(frame))
            return json.loads(connection.recv(timeout=120))

        yield send


def metric(http, name):
    """The value of the sample whose line starts so."""
    lines = http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

"""No request, frame or reply brings a 500 or a hang."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forgerl_training.local_server import LocalServer
from wire import reset, socket, step

ENVS = ["forge", "logic_maze", "debate_ring", "ethics_simulator", "code_puzzle", "rg/countdown"]
KEYS = ["env", "seed", "level", "tier", "mix", "reward", "view", "item", "language", "domain"]
KEYS += ["traps", "tree_depth", "reliability", "rounds", "curriculum", "episode_id", "text"]
PIECES = ["<think>", "</think>", "<answer>", "</answer>", "\\boxed{", "}", "{", '"action":', "["]
PIECES += ["```", "Answer:", "Action:", "trap:", "**", "\r\n", "coder", "T1", "A", "=", "yes"]
PIECES += ["9**9**9", "1e999", "9" * 5000, "(" * 2000, "٣", "²", "\x00", "\ud800", " ", ":", "-"]

scalars = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(ENVS)
)
values = st.recursive(
    scalars | st.integers(0, 3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS + ENVS) | st.text(), inner, max_size=3)
    ),
    max_leaves=8,
)
kinds = st.sampled_from(["reset", "step", "state", "mcp"])
frames = (
    st.text()
    | st.binary()
    | (values | st.fixed_dictionaries({"type": kinds, "data": values})).map(json.dumps)
)
replies = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("".join)


@settings(max_examples=100)
@given(sent=st.lists(frames, max_size=8))
def test_no_frame_breaks_the_socket(server_url, sent):
    with socket(server_url) as send:
        for frame in sent:
            answer = send(frame)
            assert answer["type"] != "error" or answer["data"]["status"] < 500
        assert send({"type": "reset", "data": {"env": "logic_maze"}})["type"] == "observation"


@pytest.mark.parametrize("env", ENVS)
def test_every_reply_is_a_scored_step(http, env):
    shaped = {} if env == "forge" else {"reward": {"method": "shaped_utility"}}
    traps = {} if env == "forge" or env.startswith("rg/") else {"traps": 0.5}
    start = reset(http, env, seed=1, **shaped, **traps)

    @settings(max_examples=150)
    @given(text=replies)
    def scored(text):
        fork = http.post(f"/episodes/{start}/fork").json()["items"][0]["observation"]["episode_id"]
        body = json.dumps({"episode_id": fork, "action": {"text": text}})
        assert http.post("/step", content=body).status_code == 200

    scored()
    for piece in PIECES[:12]:
        assert step(http, reset(http, env, seed=1), piece * (200_000 // len(piece))).is_success


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    with LocalServer() as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += [f"--checks={checks}", "--seed=1", "--max-examples=40", "--request-timeout=60"]
        command += ["--suppress-health-check=all"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert "Tested: 0" not in done.stdout

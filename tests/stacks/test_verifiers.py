import json
import os
import subprocess
from pathlib import Path

import httpx
import pytest
from websockets.sync.client import connect

from forgerl_envs.answers import final_answer
from support import require

ENVIRONMENTS = ["forge", "logic_maze", "debate_ring", "ethics_simulator", "code_puzzle"]
JSON_ANSWERS = ["rg/chain_sum", "rg/graph_color", "rg/group_anagrams"]


@pytest.mark.peers
def test_verifiers_plays_each_kind_of_environment_to_the_oracles_reward(plugged, local):
    python = Path(os.environ.get("FORGERL_PEERS", "")) / "verifiers" / "bin" / "python"
    require(python.exists(), "Run this with `make test-peers`.")
    ends = [local.play(name, seed=3) for name in [*ENVIRONMENTS, *JSON_ANSWERS]]
    games = [(end.params.to_record(), [step.text for step in end.steps]) for end in ends]
    for _, replies in games[-3:]:
        replies[0] = final_answer(replies[0])
    assert [type(json.loads(replies[0])) for _, replies in games[-3:]] == [int, dict, list]
    calls = ['{"tool": "add", "arguments": {"amount": 5}}', '{"name": "stop", "arguments": {}}']
    games.append(({"env": "tally"}, calls))
    command = [python, Path(__file__).with_name("play_with_verifiers.py"), plugged.url]
    printed = subprocess.check_output(command, input=json.dumps(games), text=True)
    assert all(end.success for end in ends)
    assert json.loads(printed) == pytest.approx([*(end.total_reward for end in ends), 1])


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ({"text": 42}, "42"),
        ({"text": True}, "true"),
        ({"text": [1]}, "[1]"),
        ({"0": 1}, '{"0": 1}'),
    ],
)
def test_a_reply_that_arrives_decoded_is_spelt_again(plugged, data, text):
    with connect(plugged.url.replace("http", "ws") + "/ws", proxy=None) as socket:
        for frame in [{"type": "reset", "data": {"env": "double"}}, {"type": "step", "data": data}]:
            socket.send(json.dumps(frame))
            episode_id = json.loads(socket.recv())["data"]["observation"]["episode_id"]
    record = httpx.get(f"{plugged.url}/episodes/{episode_id}", trust_env=False).json()
    assert record["steps"][0]["text"] == text

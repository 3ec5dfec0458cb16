import json
from pathlib import Path

import pytest

from forgerl.verl import export_parquet
from stacks.peers import run_beside
from support import ROOT, SMALL_MODEL

pytestmark = pytest.mark.peers

CALLS = ['{"tool": "add", "arguments": {"amount": 5}}', '{"tool": "stop", "arguments": {}}']
END = "<|im_end|>"


def test_verls_worker_trains_on_the_models_tokens_and_the_episodes_return(
    plugged, local, small_model, tmp_path
):
    export_parquet(plugged, "tally", 1, tally := str(tmp_path / "tally.parquet"))
    export_parquet(plugged, "forge", 1, forge := str(tmp_path / "forge.parquet"), seed=7)
    won = local.play("forge", seed=7)
    moves = [step.text for step in won.steps]
    games = [(tally, CALLS, 512, 512), (forge, moves, 2048, 8192)]
    games += [(tally, CALLS, 512, 20), (tally, CALLS, 20, 512), (tally, [None], 512, 512)]
    printed = run_beside(
        "verl",
        Path(__file__).with_name("play_with_verl.py"),
        tmp_path,
        given=[SMALL_MODEL, str(ROOT / "examples/verl_agent_loop.yaml"), games],
        FORGERL_URL=plugged.url,
    )
    tools, text, short, refusal, aborted = json.loads(printed.splitlines()[-1])
    assert (tools["score"], tools["acc"], tools["versions"]) == (1, 1, [0, 1])
    assert tools["written"] == END.join(CALLS) + END and "Total: 5" in tools["whole"]
    assert text["score"] == pytest.approx(won.total_reward, abs=1e-4)
    assert text["written"] == END.join(moves) + END
    assert (short["score"], short["acc"], short["written"]) == (0, 0, CALLS[0] + END)
    assert all(game["continues"] and game["logprobs"] for game in (tools, text, short))
    assert "Raise data.max_prompt_length from 20" in refusal
    assert "has no score" in aborted

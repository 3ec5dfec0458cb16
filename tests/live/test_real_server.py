"""A real OpenAI-compatible server with a real, very small model."""

import json
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from support import SMALL_MODEL, run_forgerl, wait_until

SHORT_TALK = Path(__file__).with_name("short_talk.py")
pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def llm_url(small_model, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("transformers") / "log"
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", SMALL_MODEL]
    command += ["--host=127.0.0.1", f"--port={port}", "--device=cpu", "--dtype=float32"]

    def ready():
        assert server.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            wait_until(ready, seconds=600)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_a_small_model_plays_all_nine_roles_to_a_clean_end_with_an_honest_score(llm_url, tmp_path):
    records = tmp_path / "records.jsonl"
    flags = [f"--llm-url={llm_url}", f"--llm-model={SMALL_MODEL}", "--llm-timeout=600"]
    # The episode lasts until its budget is gone, and seed 1 has the smallest.
    flags += ["--llm-max-tokens=24", "--llm-scale=1", "--seed=1", f"--records={records}"]
    ran = run_forgerl(
        "eval", "--set=agents=live", "--policy=expert", "--episodes=1", "--json", *flags
    )
    assert ran.returncode == 0, ran.stderr
    result, record = json.loads(ran.stdout), json.loads(records.read_text())
    inputs = [item["result"] for step in record["steps"] for item in step.get("inputs", ())]
    replies = [reply for reply in inputs if "text" in reply]
    assert replies and all(0 < reply["completion_tokens"] <= 24 for reply in replies)
    assert result["mean_tokens"] == sum(
        r["prompt_tokens"] + r["completion_tokens"] for r in replies
    )

    # No specification fits in 24 tokens, so nothing can have been built or earned.
    assert record["success"] is False and result["reliability"] == {"intake": 1.0}
    assert result["mean_return"] == pytest.approx(-0.01 * len(record["steps"]))
    assert run_forgerl("replay", records).returncode == 0


def test_a_small_model_is_evaluated_in_a_conversation_and_its_cut_off_replies_are_counted(llm_url):
    flags = [f"--llm-url={llm_url}", f"--policy=openai:{SMALL_MODEL}", "--llm-timeout=600"]
    flags += [f"--plugin={SHORT_TALK}", "--env=short_talk", "--history=conversation"]
    ran = run_forgerl("eval", *flags, "--episodes=2", "--max-tokens=4", "--json")
    assert ran.returncode == 0, ran.stderr
    result = json.loads(ran.stdout)
    assert (result["mean_steps"], result["success_rate"]) == (2, 1)
    assert result["replies"] == {"replies": 4, "cut_off": 4, "empty": 0}
    assert "Raise --max-tokens" in ran.stderr

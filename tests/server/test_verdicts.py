"""The verdict on model-written code is recorded, played back, and checked."""

import json
from contextlib import closing

import pytest

from clocks import after, before_the_turn
from forgerl import Client, RequestRefused
from forgerl.actions import tool_call
from forgerl_envs import sandbox
from forgerl_envs.catalog.sources import Sources
from forgerl_envs.core.errors import RequestError
from forgerl_envs.records.replay import (
    read_record,
    replay,
    replay_with_corrections,
    unconfirmed_steps,
)
from forgerl_server import Settings
from forgerl_server.episodes.service import EpisodeService
from forgerl_server.web.saved import read_saved, restore, write_saved
from forgerl_server.web.trail import Trail
from forgerl_training.local_server import LocalServer
from repo_support import sample_data_dir
from support import require, run_forgerl

ROW = {"question": "Write twice(x).", "test_list": ["assert twice(2) == 4"]}
WRONG = "```python\ndef twice(x):\n    return x\n```"


@pytest.fixture(scope="module", autouse=True)
def _confined(local):
    found = local.run(sandbox.isolation(local.runner))
    require(found.confined, found.problem)


@pytest.fixture(scope="module")
def twice(tmp_path_factory):
    file = tmp_path_factory.mktemp("twice") / "twice.jsonl"
    file.write_text(json.dumps(ROW) + "\n")
    Sources(datasets=[f"twice={file}"]).load()
    return f"twice={file}"


def replayed(player, record):
    return player.run(replay(read_record(json.loads(json.dumps(record))), player.runner))


def with_line(reply, line):
    return reply.replace("```python\n", f"```python\n{line}\n", 1)


def in_code_puzzle(local, condition):
    start = local.reset("code_puzzle", seed=1, tree_depth=1, reward={"partial_credit": 0.5})
    return local.step(start, with_line(local.best_reply(start), f"import time; assert {condition}"))


def in_a_data_set(local, condition):
    code = f"import time\ndef twice(x):\n    return 2 * x * ({condition})"
    return local.step(local.reset("data/twice", seed=0, row=0), f"```python\n{code}\n```")


def in_a_repository(local, condition):
    sample_data_dir()
    start = local.reset("repo/sample", seed=3, level=1, task_kind="implement")
    while (call := json.loads(local.best_reply(start)))["tool"] != "edit_file":
        start = local.step(start, json.dumps(call))
    new = call["arguments"]["new"]
    body = new.splitlines()[-1]
    guard = f"{body[: -len(body.lstrip())]}import time; assert {condition}\n"
    call["arguments"]["new"] = new.replace(body, guard + body)
    return local.step(start, json.dumps(call), tool_call("submit"))


@pytest.mark.parametrize("passes_at_first", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("play", [in_code_puzzle, in_a_data_set, in_a_repository])
def test_code_that_passes_by_the_clock_replays(local, twice, play, passes_at_first):
    played, turn = before_the_turn(lambda condition: play(local, condition), passes_at_first)
    assert (played.steps[-1].rewards["correct"] > 0) == passes_at_first
    with closing(after(turn)) as later:
        restored = replayed(later, played.record())
        assert replayed(later, restored.record()).record() == restored.record()
    assert restored.result("e") == played.result("e")
    assert unconfirmed_steps(restored) == [len(played.steps)]


def test_a_program_that_prints_a_uuid_outlasts_a_restart_and_is_counted(local, tmp_path):
    params = {"seed": 1, "tree_depth": 1}
    right = local.best_reply(local.reset("code_puzzle", **params))
    with LocalServer(tmp_path) as first, Client(first.url) as client:
        episode = client.reset("code_puzzle", curriculum="c", **params)
        episode.step(with_line(right, "import uuid; print(uuid.uuid4())"))
        record, prompt = episode.record(), episode.observation.prompt
    with LocalServer(tmp_path) as second, Client(second.url) as client:
        episode = client.restore(record)
        assert episode.observation.prompt == prompt
        while not episode.done:
            episode.step("I give up.")
        assert client.curriculum()["c"]["code_puzzle"]["episodes"] == 1


def test_the_playground_restores_a_program_that_prints_a_uuid(local):
    async def reloaded():
        before, later = EpisodeService(Settings()), EpisodeService(Settings())
        try:
            trail = await Trail.start(before, {"env": "code_puzzle", "seed": 1})
            trail = await trail.step(
                "```python\nimport uuid\nsolve = lambda x: uuid.uuid4().hex```"
            )
            return trail, await restore(later, read_saved(write_saved({"tab": trail}))["tab"])
        finally:
            await before.aclose()
            await later.aclose()

    trail, restored = local.run(reloaded())
    assert "FAIL" in trail.now.view.prompt and restored.now.view == trail.now.view


def forged(record, verdict=True):
    step = {"text": WRONG, "reward": 1.0, "inputs": record["steps"][0]["inputs"]}
    step["inputs"][0]["result"] = verdict
    return {**record, "steps": [step], "success": True}


def test_a_forged_verdict_is_named_and_reaches_no_curriculum_and_no_cache(twice, tmp_path):
    with LocalServer(args=[f"--dataset={twice}"]) as server, Client(server.url) as client:
        unplayed = client.reset("data/twice", row=0, curriculum="c").record()
        lost = client.reset("data/twice", row=0)
        lost.step(WRONG)
        record = {**json.loads(lost.record().to_line()), "ticket": unplayed.ticket.model_dump()}
        record = forged(record)
        assert client.restore(record).result.unconfirmed == [1]
        assert client.curriculum()["c"]["data/twice"]["episodes"] == 0
        assert client.reset("data/twice", row=0).step(WRONG).reward == 0
        with pytest.raises(RequestRefused, match="malformed"):
            client.restore(forged(json.loads(json.dumps(record)), verdict=7))
    (tmp_path / "records.jsonl").write_text(json.dumps(record) + "\n")
    done = run_forgerl("replay", tmp_path / "records.jsonl", "--dataset", twice)
    assert "step 1 is unconfirmed" in done.stdout and "exactly" not in done.stdout
    flags = ["--dataset", twice, "--output", tmp_path / "sft.jsonl", "--successful"]
    done = run_forgerl("export", tmp_path / "records.jsonl", *flags)
    assert "Left out: 1 with an unconfirmed verdict" in done.stderr


def test_a_record_with_no_verdict_is_judged_by_running_its_code(local, twice):
    record = local.step(local.reset("data/twice", seed=0, row=0), WRONG).record()
    del record["steps"][0]["inputs"]
    assert replayed(local, record).record() == record
    with pytest.raises(RequestError, match="the reply earns 0"):
        replayed(local, {**record, "steps": [{"text": WRONG, "reward": 1.0}], "success": True})


def test_a_newer_minor_version_judges_again(local):
    record = {**local.finish(local.reset("code_puzzle", seed=1)).record(), "env_version": "1.0"}
    record["steps"][0]["inputs"][0]["result"]["examples_pass"] = False
    record["steps"][0]["reward"] = 0.0
    _, (correction,) = local.run(replay_with_corrections(read_record(record), local.runner))
    assert (correction.recorded, correction.reward) == (0, 1)

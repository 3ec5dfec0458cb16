"""A record replays as it was read when it was written."""

import json

import pytest

from forgerl_envs.catalog import registry
from forgerl_envs.records.replay import read_record, replay, replay_with_corrections
from released.samples import FOLDER, serve_samples
from support import VERSIONED

RECORDS = list(map(json.loads, (FOLDER / "tool_calls.jsonl").read_text("utf-8").splitlines()))


@pytest.mark.parametrize("stored", RECORDS, ids=lambda record: record["steps"][0]["text"][:60])
def test_a_reply_that_is_now_read_otherwise_replays_as_it_was(local, stored, monkeypatch):
    serve_samples()
    monkeypatch.setattr(registry, "_loaded", dict(registry._loaded))
    registry.load_plugin(VERSIONED)
    episode, corrections = local.run(replay_with_corrections(read_record(stored), local.runner))
    assert corrections == () and episode.success == stored["success"]
    assert [step.rewards for step in episode.steps] == [step["rewards"] for step in stored["steps"]]

    today = local.step(local.reset(**stored["params"]), stored["steps"][0]["text"])
    assert today.digest != episode.steps[0].digest
    for written in (episode, today):
        again = local.run(replay(read_record(written.record()), local.runner))
        assert again.record() == written.record()

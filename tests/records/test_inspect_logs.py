"""`forgerl export --format inspect`, read back by Inspect. `tests/web` opens the viewer."""

import json
import socket
from importlib.util import find_spec
from pathlib import Path

import pytest

from forgerl import play
from forgerl.wire import compact
from support import VERSIONED, require, run_forgerl


@pytest.fixture
def export(forgerl):
    require(find_spec("inspect_ai"), "This needs the `view` extra.")
    from inspect_ai.log import read_eval_log

    def export(name, *flags):
        status, _, err = forgerl("export", name, "--format=inspect", f"--output={name}.d", *flags)
        assert status == 0, err
        return [read_eval_log(file) for file in sorted(Path(f"{name}.d").iterdir())], err

    return export


def said(sample):
    return [(message.role, message.text) for message in sample.messages]


def test_calls_are_paired_with_results_in_both_formats(export, plugged):
    calls = [{"tool": "add", "arguments": {"amount": amount}} for amount in (2, 3)]

    async def policy(rollout):
        return json.dumps(calls)

    group = play(plugged.reset_group(2, "tally", seed=0), policy, max_turns=1)
    lines = [each.labelled_record([0.5], policy="mine").to_line() for each in group]
    Path("new").write_text("\n".join(lines))
    Path("old").write_text("\n".join(json.dumps(compact(json.loads(line))) for line in lines))
    (log,), _ = export("new")
    assert (log.eval.task, log.eval.model, log.eval.viewer.trust_content) == (
        "tally",
        "mine",
        False,
    )
    assert [(s.id, s.epoch) for s in log.samples] == [("tally, level 1, seed 0", n) for n in (1, 2)]
    _, reply, *results = log.samples[0].messages
    assert [call.arguments for call in reply.tool_calls] == [{"amount": 2}, {"amount": 3}]
    assert [(result.tool_call_id, result.text) for result in results] == [
        (call.id, result.content)
        for call, result in zip(reply.tool_calls, group[0].observation.tool_results, strict=True)
    ]
    assert reply.metadata["advantage"] == log.samples[0].scores["advantage"].value == 0.5
    (older,), _ = export("old", f"--plugin={VERSIONED}")
    assert said(older.samples[0]) == said(log.samples[0])


def test_a_record_opens_without_its_environment(export):
    step = {"text": "42", "reward": 1.0, "rewards": {"correct": 1.5, "turns": -0.5}}
    old = {"format": 1, "episode_id": "e", "env_version": "1", "steps": [step], "success": True}
    old["params"] = {"env": "data/gone", "seed": 1}
    new = old | {"format": 2, "problem": "p", "row": 3, "prompt": "6 × 7?"}
    Path("r").write_text(json.dumps([old, new]))
    (log,), note = export("r")
    samples = {sample.id: sample for sample in log.samples}
    assert said(samples["data/gone, row 3"]) == [("user", "6 × 7?"), ("assistant", "42")]
    bare = samples["data/gone, level 1, seed 1"]
    assert said(bare)[1] == ("assistant", "42") and "1 records of format 1 do not run" in note
    columns = {"return": 1, "success": 1, "turns": 1, "correct": 1.5, "reward_turns": -0.5}
    assert {name: score.value for name, score in bare.scores.items()} == columns


@pytest.mark.slow
def test_a_search_that_finds_nothing_opens_no_viewer(export, tmp_path):
    head = {"format": 2, "episode_id": "e", "env_version": "1", "problem": "p", "prompt": "Yes?"}
    Path("r").write_text(
        json.dumps(head | {"params": {}, "steps": [{"text": "No", "reward": 0.0}]})
    )
    assert "no reply holds 'yes'" in run_forgerl("view", "r", "--search=yes", cwd=tmp_path).stderr


def test_view_leaves_a_taken_port_to_its_holder(forgerl):
    Path("r.jsonl").touch()
    with socket.create_server(("127.0.0.1", 0)) as holder:
        status, _, err = forgerl("view", "r.jsonl", f"--port={holder.getsockname()[1]}")
    assert status and "is taken" in err

"""`Puzzle` keeps a plugin's splits apart, and still replays what it posed before it did."""

import json
import re
from pathlib import Path

import pytest

from forgerl_envs import RequestError, View
from forgerl_envs.audit import AuditScope, checks_for
from forgerl_envs.catalog import registry
from forgerl_envs.records.replay import read_record, replay
from support import ROOT

SPLITS = ("train", "validation", "test")


@pytest.fixture
def example(tmp_path, monkeypatch):
    """The manual's `Sum`."""
    page = (ROOT / "docs" / "extending.md").read_text("utf-8").partition("## A puzzle")[2]
    (tmp_path / "sum.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.setattr(
        registry, "_loaded", {k: v for k, v in registry._loaded.items() if k != "sum"}
    )
    registry.load_plugin(str(tmp_path / "sum.py"))
    return registry.get("sum")


def prompts(local, split, **params):
    return {local.reset("sum", seed=seed, split=split, **params).view.prompt for seed in range(200)}


def test_the_manuals_example_shares_no_problem_and_passes_the_audit(local, example):
    train, validation, test = (prompts(local, split) for split in SPLITS)
    assert not (train & validation or train & test or validation & test)
    assert len(train) > 60 and min(len(validation), len(test)) > 3
    for check in ("splits share no problem", "shallow replies fail"):
        local.run(checks_for(example)[check](example, local.runner, AuditScope()))


def test_the_redraw_can_be_turned_off(local, example):
    train, test = (prompts(local, split, separate_splits=False) for split in ("train", "test"))
    assert len(train & test) > 50


def test_a_follow_up_stays_in_its_split(local, example):
    def follow_ups(split):
        starts = (local.reset("sum", seed=seed, split=split, tree_depth=1) for seed in range(60))
        return {local.step(start, "?").state.problem for start in starts}

    assert not follow_ups("train") & follow_ups("test")


def test_wording_does_not_change_which_problem_is_posed(local, example, monkeypatch):
    async def pose(draw, effects):
        return draw.key.below(1000), draw.params.language

    monkeypatch.setattr(example, "languages", ("en", "de"))
    monkeypatch.setattr(example, "pose", pose)
    monkeypatch.setattr(example, "show", lambda problem: View(str(problem)))
    for seed in range(20):
        told = (local.reset("sum", seed=seed, split="test", language=tag) for tag in ("en", "de"))
        (number, _), german = (episode.state.problem for episode in told)
        assert german == (number, "de")


def test_a_released_record_and_a_new_one_both_replay(local, example):
    """`released_sum.jsonl` was written by the first release."""
    lines = Path(__file__).with_name("released_sum.jsonl").read_text().splitlines()
    old = [json.loads(line) for line in lines]
    new = [local.play(**record["params"]).record() for record in old]
    assert [r["steps"][0]["text"] for r in old] != [r["steps"][0]["text"] for r in new]
    for record in (*old, *new):
        again = local.run(replay(read_record(record), local.runner)).record()
        assert (again["params"], again["steps"]) == (record["params"], record["steps"])


def test_an_arena_that_separates_its_own_splits_refuses_the_parameter(local):
    assert "separate_splits" not in registry.get("logic_maze").describe().params
    with pytest.raises(RequestError, match="keeps its splits apart itself"):
        local.reset("logic_maze", seed=0, separate_splits=False)

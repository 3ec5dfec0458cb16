"""The rollouts that a run keeps."""

import json
import os
from statistics import fmean, pvariance

import pytest

from forgerl import Record
from forgerl_envs.records.files import read_records
from forgerl_envs.records.replay import read_record
from forgerl_training.errors import TrainingError
from forgerl_training.grpo.groups import Assignment
from forgerl_training.hooks import Hook
from forgerl_training.rollout_store import RolloutStore, kept_in, update_of
from forgerl_training.run import train


def read(folder):
    return [read_record(data) for file in kept_in(folder) for _, data in read_records(file)]


def test_every_rollout_is_kept_with_its_group_and_advantages(configure, doors):
    class Extra(Hook):
        def samples(self, session, step, groups):
            session.play(
                [Assignment({"env": "doors", "seed": 1}, preface="Hint. ")], 2, session.key()
            )
            return []

    settings = {"step_weight": 0, "system_prompt": "Be brief.", "evaluation": {"interval": 2}}
    run = train(configure(**settings), [Extra()])
    records = read(run.rollouts.training)
    sizes = [(1, 8), (2, 8), (3, 2)]
    expected = [(u, group) for u in (1, 2) for group, size in sizes for _ in range(size)]
    assert [(record.update, record.group) for record in records] == expected
    groups = [[record.total_reward for record in records[at : at + 8]] for at in (0, 8)]
    assert run.rows()[0]["reward"] == fmean(groups[0] + groups[1])
    spread = fmean(map(pvariance, groups)) ** 0.5
    for record in records[:16]:
        lead = (record.total_reward - fmean(groups[record.group - 1])) / spread
        assert [step.advantage for step in record.steps] == pytest.approx([lead, lead])
    first, extra = records[0], records[-1]
    assert (first.policy, first.system_prompt) == (run.config().model, "Be brief.")
    assert first.prompt.startswith("Sign") and first.steps[1].prompt.startswith("Sign")
    assert doors.restore(first).total_reward == first.total_reward
    assert (extra.hook, extra.preface, extra.steps[0].advantage) == ("Extra", "Hint. ", None)
    held_out = [(r.update, r.params["split"]) for r in read(run.rollouts.held_out)]
    assert held_out == [(0, "validation")] * 4 + [(2, "validation")] * 4


def test_a_resume_keeps_the_rollouts_of_the_run_that_counts(configure):
    class Crash(Hook):
        def after_update(self, session, step, row):
            if step == 4:
                raise KeyboardInterrupt

    def course(run):
        return [
            r.model_dump(include={"update", "group", "params"}) for r in read(run.rollouts.training)
        ]

    config = configure(steps=4, save_every=2)
    with pytest.raises(KeyboardInterrupt):
        train(config, [Crash()])
    stopped = train(config.with_changes(steps=2), resume=True)
    assert [update_of(file) for file in kept_in(stopped.rollouts.training)] == [1, 2]
    assert course(train(config, resume=True)) == course(train(configure("whole", steps=4)))


def test_beyond_its_room_a_store_keeps_the_newest_and_an_even_sample(tmp_path):
    store, head = RolloutStore(tmp_path), {"format": 2, "episode_id": "e", "env_version": "1"}
    record = Record(**head, params={}, steps=[], prompt=os.urandom(500).hex())
    store.add(1, [record], 0)
    assert not store.training.exists()
    store.add(1, [record], 10**6)
    (mine := store.training / "notes.jsonl.gz").write_text("mine")
    limit = 8 * kept_in(store.training)[0].stat().st_size
    for update in range(2, 37):
        store.add(update, [record], limit)
    assert list(map(update_of, kept_in(store.training))) == [8, 16, 24, 32, 33, 34, 35, 36]
    store.add(37, [record], 10)
    assert list(store.training.iterdir()) == [mine]


def listing(path, *resets):
    path.write_text("".join(json.dumps({"params": params}) + "\n" for params in resets))
    return str(path)


def test_a_list_of_problems_is_played_once_an_epoch_also_across_a_resume(configure, tmp_path):
    wanted = [{"env": "doors", "seed": seed, "level": 1 + seed % 2} for seed in (3, 4, 5)]
    held_out = {"env": "doors", "seed": 6, "split": "test"}
    file = listing(tmp_path / "problems.jsonl", *wanted, held_out)
    config = configure(problems=file, environments=[{}], steps=1, group_size=2)
    train(config)
    run = train(config.with_changes(steps=3), resume=True)
    played = [(r.params["seed"], r.params["level"]) for r in read(run.rollouts.training)[::2]]
    assert sorted(played[:3]) == sorted(played[3:]) == [(3, 2), (4, 1), (5, 2)]
    listing(tmp_path / "problems.jsonl", *wanted[:2], wanted[2] | {"seed": 7})
    with pytest.raises(TrainingError, match="another list of `problems`"):
        train(config.with_changes(steps=4), resume=True)


def test_held_out_problems_are_trained_on_only_where_the_config_names_their_split(
    configure, tmp_path
):
    file = listing(tmp_path / "problems.jsonl", {"env": "doors", "seed": 6, "split": "test"})
    with pytest.raises(TrainingError, match="It has doors at level 1 in test"):
        train(configure(problems=file))
    run = train(configure(problems=file, steps=1, params={"split": "test", "flat": True}))
    played = {(r.params["seed"], r.params["flat"]) for r in read(run.rollouts.training)}
    assert played == {(6, True)}

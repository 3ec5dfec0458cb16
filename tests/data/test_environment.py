import json

import pytest

from forgerl import Client
from forgerl_envs.core.errors import RequestError
from forgerl_envs.records.replay import read_record, replay
from forgerl_training.local_server import LocalServer
from support import run_forgerl


def sums(count, **fields):
    return [
        {"question": f"What is {n} plus 100?", "answer": n + 100}
        | {name: values[n % len(values)] for name, values in fields.items()}
        for n in range(count)
    ]


def rows_of(local, seeds, **params):
    return [local.reset("data/mine", seed=seed, **params).view.info["row"] for seed in seeds]


@pytest.mark.parametrize("count", [1, 2, 17, 64])
def test_each_epoch_visits_every_row_once(load, local, count):
    load(sums(count, level=[1, 2, 3]), split="train")
    epochs = [rows_of(local, range(k * count, (k + 1) * count)) for k in (0, 1, 10**9)]
    assert all(sorted(epoch) == list(range(count)) for epoch in epochs)
    assert count < 3 or epochs[0] != epochs[1]


def test_hashed_splits_share_no_row_and_keep_their_rows_as_the_file_grows(load, local):
    def splits(rows):
        sizes = load(rows).describe().rows
        return {split: set(rows_of(local, range(n), split=split)) for split, n in sizes.items()}

    small, large = splits(sums(100)), splits(sums(300))
    assert sorted(row for rows in large.values() for row in rows) == list(range(300))
    assert 210 < len(large["train"]) < 270
    assert all(small[split] and small[split] <= large[split] for split in small)


def test_a_split_column_is_followed_and_row_ignores_it(load, local):
    load(sums(4, split=["train", "Test"]))
    assert sorted(rows_of(local, range(2), split="test")) == [1, 3]
    assert local.reset("data/mine", seed=0, row=3).params.split == "test"
    with pytest.raises(RequestError, match=r"no rows in the split 'validation'.*train 2"):
        local.reset("data/mine", seed=0, split="validation")
    with pytest.raises(RequestError, match="numbered 0 to 3"):
        local.reset("data/mine", seed=0, row=4)


@pytest.mark.parametrize(
    ("values", "description"),
    [
        (["Level 3", "Level 1", "Level 2"], {}),
        (["Hard", "easy", "medium"], {}),
        ([2, 0, 1], {}),
        ([2400, 800, 1500.5], {}),
        (["black", "green", "red"], {"levels": ["green", "red", "black"]}),
    ],
)
def test_a_level_column_orders_the_rows(load, local, values, description):
    dataset = load(sums(6, difficulty=values), split="train", **description)
    assert dataset.describe().rows_by_level["train"] == [2, 2, 2]
    by_level = [sorted(rows_of(local, range(2), level=level)) for level in (1, 2, 3)]
    assert by_level == [[1, 4], [2, 5], [0, 3]]


def test_many_difficulties_make_ten_levels(load):
    dataset = load(sums(50, difficulty=range(800, 850)), split="train")
    assert dataset.describe().rows_by_level["train"] == [5] * 10


def test_a_level_with_no_rows_plays_the_nearest(load, local):
    load(sums(2, level=[1, 4]), split="train")
    assert local.reset("data/mine", seed=0, level=3).params.level == 4


def test_the_answer_is_shown_only_at_the_end(load, local, start):
    load(sums(1))
    assert start().view.info == {"row": 0}
    assert local.step(start(), "7").view.info == {"row": 0, "answer": "100"}


def test_a_record_replays_until_the_content_or_the_judge_changes(load, local):
    rows = sums(9, level=[1, 2])
    load(rows)
    record = read_record(local.play("data/mine", seed=5).record())
    load([{**row, "note": "unused"} for row in rows], "moved.jsonl")
    assert local.run(replay(record, local.runner)).success
    for changed, description in [(rows[:-1], {}), (rows, {"tolerance": 0.1})]:
        load(changed, **description)
        with pytest.raises(RequestError, match="version follows the rows"):
            local.run(replay(record, local.runner))


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return f"mine={path}"


def test_a_server_plays_the_rows_as_it_read_them_and_a_curriculum_climbs(tmp_path):
    source = write(tmp_path / "sums.jsonl", sums(40, level=[1, 2]))
    with LocalServer(args=["--dataset", source]) as server, Client(server.url) as client:
        (tmp_path / "sums.jsonl").write_text("")
        levels = []
        for seed in range(40):
            episode = client.reset("data/mine", seed=seed, curriculum="run")
            row, level = episode.observation.info["row"], episode.observation.level
            assert level == 1 + row % 2
            assert episode.step(f"#### {row + 100}").reward == 1
            levels.append(level)
    assert set(levels[:32]) == {1} and 2 in levels


def test_audit_lists_the_rows_whose_solution_fails(tmp_path):
    rows = [{**row, "solution": f"So \\boxed{{{row['answer']}}}."} for row in sums(60)]
    rows[4]["solution"] = "So \\boxed{7}."
    source = write(tmp_path / "sums.jsonl", rows)
    done = run_forgerl("audit", "--dataset", source)
    assert "sums.jsonl, line 5 (row=4): its own solution fails. It reads as '7'." in done.stdout
    assert done.returncode == 1 and done.stdout.count("FAIL") == 1


def test_versions_splits_and_orders_stay_what_stored_records_hold(load, local):
    dataset = load(sums(30))
    assert dataset.version == "data-d47a70f01406.1"
    assert rows_of(local, range(4)) == [1, 22, 18, 16]

"""Training on a user's own data set."""

import json

import pytest

from forgerl_cli.main import main
from forgerl_training.config_file import read_config
from forgerl_training.hooks import Hook
from forgerl_training.run import train

ROWS = [{"question": f"What is {n} + 1?", "answer": str(n + 1)} for n in range(8)]


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_every_row_is_played_once_an_epoch_across_a_resume(tiny, tmp_path):
    class Rows(Hook):
        def samples(self, session, step, groups):
            played.extend(group.rollouts[0].observation.info["row"] for group in groups)
            return []

    write(tmp_path / "sums" / "train.jsonl", ROWS[:6])
    write(tmp_path / "sums" / "test.jsonl", ROWS[6:])
    (tmp_path / "config.yaml").write_text("training:\n  datasets: {sums: sums}\n")
    settings = {"model": tiny, "groups": 4, "group_size": 2, "max_tokens": 2}
    settings |= {"output": str(tmp_path / "run"), "evaluation": {"episodes": 5}}
    config, played = read_config(tmp_path / "config.yaml").with_changes(**settings), []
    train(config.with_changes(steps=1), [Rows()])
    run = train(config.with_changes(steps=3), [Rows()], resume=True)
    assert len(set(played)) == 6 and sorted(played[:6]) == sorted(played[6:]) == sorted(set(played))
    assert played[:6] != played[6:]
    assert {(row["split"], row["episodes"]) for row in run.rows("evaluations.jsonl")} == {
        ("test", 2)
    }


def test_a_bad_row_is_named_before_a_model_loads(tmp_path, capsys):
    write(tmp_path / "bad.jsonl", [*ROWS[:2], {"question": "And this?"}, *ROWS[2:]])
    flags = [f"--dataset=bad={tmp_path / 'bad.jsonl'}", "--env=data/bad", "--model=/no/such/model"]
    with pytest.raises(SystemExit):
        main(["train", *flags, f"--output={tmp_path / 'run'}"])
    assert "line 3" in capsys.readouterr().err
    assert not (tmp_path / "run" / "config.json").exists()

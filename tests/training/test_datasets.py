"""Training on a user's own data set."""

import json
from contextlib import closing

import pytest

from forgerl_cli.main import main
from forgerl_envs.answers.reasoning import visible
from forgerl_envs.core.text_files import read_text
from forgerl_training.config_file import read_config
from forgerl_training.hooks import Hook
from forgerl_training.run import train
from forgerl_training.run_folder import RunFolder
from live.scripted import Raw, ScriptedEndpoint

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


def test_an_update_is_paid_by_a_function_and_a_rubric_whose_judge_fails_at_times(
    tiny, tmp_path, capsys
):
    def grade(asked):
        reply = json.loads(asked.body["messages"][1]["content"])["reply"]
        # Its first calls fail in each way. After those it fails now and then.
        failure = next(failures, None) or (len(judge.asked) % 5 == 0 and Raw(503))
        return failure or json.dumps({"reason": "Seen.", "score": worth(reply)})

    def worth(reply):
        return (1 + len(reply) % 4) / 4

    write(tmp_path / "rows.jsonl", [{"prompt": f"Say {n}.", "bonus": n} for n in range(1, 9)])
    (tmp_path / "mine.py").write_text("def size(reply, row):\n    return len(reply) + row['bonus']")
    (tmp_path / "mine.yaml").write_text(
        "source: rows.jsonl\nsplit: train\njudge: none\nrewards:\n"
        "  - {function: 'mine.py:size', weight: 0.5}\n  - {rubric: 'Is it apt?', weight: 2}\n"
    )
    (tmp_path / "config.yaml").write_text(
        "training: {datasets: {mine: mine.yaml}, groups: 2, group_size: 4, max_tokens: 4}\n"
    )
    failures = iter([Raw(500), *["I cannot say."] * 12])
    with closing(ScriptedEndpoint()) as judge, pytest.raises(SystemExit) as ended:
        judge.script = grade
        flags = [f"--model={tiny}", "--steps=1", f"--output={tmp_path / 'run'}"]
        flags += [f"--llm-url={judge.url}", "--llm-model=grader", "--llm-retries=0"]
        main(["train", str(tmp_path / "config.yaml"), *flags])
    printed = capsys.readouterr().err
    assert ended.value.code == 0, printed
    assert "  | Say 1.\n" in printed and "Unused columns: bonus." in printed
    (update,) = RunFolder(tmp_path / "run").rows("metrics.jsonl")
    assert update["dropped_groups"] == 0 and update["grad_norm"] > 0
    kept = read_text(tmp_path / "run" / "rollouts" / "000001.jsonl.gz")
    records = [json.loads(line) for line in kept.split("\n") if line]
    assert len(records) == 8 and len(judge.asked) > 13
    for record in records:
        (step,) = record["steps"]
        bonus = int(record["prompt"].strip("Say ."))
        reply = visible(step["text"])
        rubric = 2 * worth(reply) if reply else 0
        assert step["rewards"] == {"size": (len(step["text"]) + bonus) / 2, "rubric": rubric}

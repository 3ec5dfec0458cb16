"""The journal and the held-out evaluations of a run."""

import pytest
import torch

from forgerl_training.hooks import Hook
from forgerl_training.hooks.journal import changes
from forgerl_training.hooks.journal_text import render
from forgerl_training.run import train

WATCHED = {"meta": {"journal_interval": 2, "probes": 3, "critique_tokens": 4}}


def when(rows):
    return [(row["stage"], row["step"]) for row in rows]


def test_the_journal_follows_the_same_probes_as_the_model_learns(configure, doors):
    warmup = {"rounds": 2, "steps": 25, "learning_rate": 5e-3}
    run = train(
        configure(steps=3, warmup=warmup, lora={"layers": 2}, learning_rate=1e-5, **WATCHED)
    )
    entries = run.rows("journal.jsonl")
    assert when(entries) == [("start", 0), ("warmup", 0), ("update", 2), ("update", 3)]
    assert len({tuple(p["prompt"] for p in entry["probes"]) for entry in entries}) == 1
    first, second = entries[:2]
    failed = [probe for probe in first["probes"] if not probe["success"]]
    assert failed and second["success"] == 1
    assert second["changes"]["now_solved"] == [probe["id"] for probe in failed]
    for probe in failed:
        assert isinstance(probe["critique"], str) and probe["revision"] in ("go", "go on", "stay")
        assert probe["record"]["params"]["split"] == "validation"
        assert doors.restore(probe["record"]).total_reward == probe["reward"]
        assert sum(probe["attention"]["mass"].values()) == pytest.approx(1)
    assert all(probe["critique"] is None for probe in second["probes"])
    assert f"- Now solved: `{failed[0]['id']}`" in (run.path / "journal.md").read_text()

    rows = run.rows("evaluations.jsonl")
    model = [row for row in rows if row["policy"] == "model"]
    assert when(model) == when(entries)
    assert model[0]["success_rate"] < model[-1]["success_rate"] == 1
    assert when(row for row in rows if row["policy"] == "random") == [("start", 0)]


def test_evaluations_follow_the_level_and_take_what_varies_in_turn(configure):
    mix = [{"env": "doors", "vary": {"flat": [True, False]}}]
    watched = {"evaluation": {"interval": 1, "episodes": 2}, "difficulty_curve": "linear"}
    run = train(configure(environments=mix, steps=3, **watched))
    rows = [row for row in run.rows("evaluations.jsonl") if row["policy"] == "model"]
    assert [(r["step"], r["level"]) for r in rows] == [
        (0, 1),
        (1, 1),
        (2, 1),
        (2, 3),
        (3, 1),
        (3, 5),
    ]
    assert all(row["success_rate"] >= 0.5 for row in rows)
    assert rows[0]["params"] == {"flat": [True, False]}
    assert not (run.path / "journal.jsonl").exists()


def test_any_evaluation_key_turns_evaluations_on(configure):
    rows = train(configure(evaluation={"levels": [2, 99]}, steps=1)).rows("evaluations.jsonl")
    assert {(row["step"], row["level"]) for row in rows} == {(0, 2), (0, 5), (1, 2), (1, 5)}


def test_watching_a_run_does_not_change_it(configure, weights):
    watched, plain = train(configure("watched", **WATCHED)), train(configure("plain"))
    torch.testing.assert_close(weights(watched), weights(plain), atol=1e-4, rtol=0)


def test_an_outage_leaves_a_gap_and_never_a_score(configure, capsys):
    run = train(configure(params={"odd_seeds_fail": True}, steps=1, groups=8, **WATCHED))
    assert [p["id"] for p in run.rows("journal.jsonl")[0]["probes"]] == ["doors #1", "doors #3"]
    assert run.rows("evaluations.jsonl") == []
    assert "the evaluation of doors at level 1 is left out" in capsys.readouterr().err


@pytest.mark.slow
def test_a_resume_keeps_the_journal_the_evaluations_and_the_mix(configure, weights):
    class Crash(Hook):
        def after_update(self, session, step, row):
            if step == 3:
                raise KeyboardInterrupt

    settings = {"environments": [{"env": "doors"}, {"env": "doors", "params": {"flat": True}}]}
    settings |= {"mix": "progress", "difficulty_curve": "linear", "steps": 4, "save_every": 2}
    settings["meta"] = {"journal_interval": 1, "self_critique": True, "critique_tokens": 2}
    whole, config = train(configure("whole", **settings)), configure(**settings)
    with pytest.raises(KeyboardInterrupt):
        train(config, [Crash()])
    resumed = train(config, resume=True)
    for name in ("journal.md", "evaluations.jsonl"):
        assert (resumed.path / name).read_text() == (whole.path / name).read_text()
    assert [row["step"] for row in resumed.rows("journal.jsonl")] == [0, 1, 2, 3, 4]
    for key in ("mix", "critique"):
        assert [row[key] for row in resumed.rows()] == [row[key] for row in whole.rows()]
    torch.testing.assert_close(weights(resumed), weights(whole), atol=1e-3, rtol=0)


def test_each_change_is_listed_once():
    def probes(**results):
        return [
            {"id": n, "success": text.isupper(), "replies": [text]} for n, text in results.items()
        ]

    before, after = probes(a="x", b="X", c="x", d="x"), probes(a="X", b="x", c="y", d="x", e="X")
    assert changes(before, after) == {
        "now_solved": ["a"],
        "now_failed": ["b"],
        "answered_differently": ["c"],
    }


def test_model_text_stays_text_in_the_rendering():
    from markdown_it import MarkdownIt

    text = "```\n# Heading\n<img src=x>\n`````"
    probe = dict.fromkeys(["prompt", "feedback", "critique"], text)
    probe |= {"id": "a", "success": False, "reward": 0, "replies": [text, text]}
    probe |= {"revision_replies": [text], "revision_success": False, "revision_reward": 0}
    entry = {"stage": "start", "step": 0, "probes": [probe], "changes": changes([], [])}
    html = MarkdownIt().render(render([entry]))
    assert html.count("&lt;img src=x&gt;") == 6
    assert "<img" not in html and html.count("<h1>") == 1

"""The report of hand-written logs. `tests/web/test_report.py` opens that of a real run."""

import html
import json
import re
import subprocess
import sys

import pytest

from forgerl import Record
from forgerl_training.errors import TrainingError
from forgerl_training.report import write_report
from forgerl_training.run_folder import RunFolder
from support import run_forgerl

UPDATES = [{"step": step, "reward": step / 4, "grad_norm": 1.5} for step in (1, 2, 3)]


def folder(path, **logs):
    path.mkdir(parents=True, exist_ok=True)
    for name, rows in logs.items():
        (path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def page(*runs):
    """The report's content, without Plotly and the time of writing."""
    return write_report(runs).read_text(encoding="utf-8").partition("<footer>")[0]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def table(content, kind):
    body = re.search(rf'<table class="{kind}">(.*?)</table>', content, re.DOTALL)[1]
    cells = (re.findall(r"<t[dh]\b.*?</t[dh]>", row, re.DOTALL) for row in body.split("</tr>"))
    return [[words(cell) for cell in row] for row in cells if row]


def lines(content, key):
    charts = map(json.loads, re.findall(r'application/json">(.*?)</script>', content))
    return {line["name"]: line for c in charts if c["key"] == key for line in c["series"]}


def evaluation(stage, step, rate, interval, **more):
    line = {"stage": stage, "step": step, "policy": "model", "env": "maze", "level": 1}
    return line | {"episodes": 50, "success_rate": rate, "success_rate_interval": interval} | more


def test_the_command_writes_into_the_run_and_loads_no_torch(tmp_path):
    run = folder(tmp_path / "my run", metrics=UPDATES)
    program = (
        "import atexit, sys; from forgerl_cli.main import main;"
        "atexit.register(lambda: print('torch' in sys.modules)); main()"
    )
    result = subprocess.run(
        [sys.executable, "-c", program, "report", run], capture_output=True, text=True, check=True
    )
    assert result.stdout.splitlines() == [str(run / "report.html"), "False"]
    assert sorted(file.name for file in run.iterdir()) == ["metrics.jsonl", "report.html"]


def test_a_folder_of_runs_gets_one_line_that_names_them(tmp_path):
    result = run_forgerl("report", folder(tmp_path / "first", metrics=UPDATES).parent)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and f"mean {tmp_path / 'first'}?" in result.stderr


def test_a_wrong_place_is_refused_and_loses_nothing(tmp_path):
    run = folder(tmp_path / "run", metrics=UPDATES)
    before = (run / "metrics.jsonl").read_bytes()
    for runs, output, cause in [
        ([], None, "at least one"),
        (tmp_path / "gone", None, "no run folder"),
        (run / "metrics.jsonl", None, "Did you mean"),
        (run, run / "metrics.jsonl", "must end in .html"),
        (run, run / "metrics.jsonl" / "page.html", "cannot be written"),
    ]:
        with pytest.raises(TrainingError, match=cause):
            write_report(runs, output)
    assert [file.read_bytes() for file in run.iterdir()] == [before]


def test_a_comparison_tells_namesakes_apart_and_keeps_a_runs_own_report(tmp_path):
    first = folder(tmp_path / "seed0" / "grpo", metrics=UPDATES)
    second = folder(tmp_path / "seed1" / "grpo", metrics=UPDATES[:1])
    assert write_report([RunFolder(first), str(second)]) == first / "comparison.html"
    assert write_report(first, tmp_path / "new" / "page.html").is_file()
    found = lines(page(first, second, first / ".." / "grpo"), "reward")
    assert {name: line["y"] for name, line in found.items()} == {
        "seed0/grpo": [0.25, 0.5, 0.75],
        "seed1/grpo": [0.25],
    }


def test_a_run_that_has_only_begun_has_a_report_without_its_servers_address(tmp_path):
    run = RunFolder(tmp_path)
    run.write("versions.json", {})
    run.write("config.json", {"steps": 40, "url": "http://me:sesame@host", "from_the_future": 1})
    content = page(tmp_path)
    assert "not finished 0 of 40" in words(content) and "from_the_future" in content
    assert "sesame" not in content


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-16"),
        lambda text: text.strip().encode(),
        lambda text: (text + '{"step": 4, "reward": 0.').encode(),
        lambda text: (text + '{"step": 4, "note": "é').encode()[:-1],
    ],
    ids=["BOM", "Notepad", "no last line end", "half a line", "half a character"],
)
def test_a_log_as_it_is_really_found_gives_the_same_page(tmp_path, save):
    clean, log = page(folder(tmp_path, metrics=UPDATES)), tmp_path / "metrics.jsonl"
    log.write_bytes(save(log.read_text()))
    assert page(tmp_path) == clean


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"step": 2, "rew', "it is not JSON"),
        ('{"step": 2, "reward": NaN}', "reward: Input should be a finite number"),
        ('{"format": 2, "step": 2}', "a later ForgeRL wrote it"),
    ],
)
def test_a_damaged_line_is_named_and_the_rest_is_shown(tmp_path, caplog, line, cause):
    text = f"{json.dumps(UPDATES[0])}\n{line}\n{json.dumps(UPDATES[2])}\n"
    (tmp_path / "metrics.jsonl").write_text(text)
    content, notice = page(tmp_path), f"metrics.jsonl, line 2 is left out: {cause}"
    assert notice in words(content) and notice in caplog.text
    assert lines(content, "reward")[tmp_path.name]["x"] == [1, 3]


def test_the_trend_is_the_mean_of_the_latest_values_that_exist(tmp_path):
    metrics = [{"step": n, "reward": None if n == 19 else n} for n in range(1, 21)]
    content = page(folder(tmp_path, metrics=metrics))
    trend = lines(content, "reward")[tmp_path.name]["trend"]
    assert "mean of the last 3" in content
    assert trend[:4] + trend[-2:] == [1, 1.5, 2, 3, 17.5, 19]


def test_a_long_runs_bars_are_means_of_neighbouring_updates(tmp_path):
    metrics = [{"step": n, "rewards": {"odd" if n % 2 else "even": n}} for n in range(1, 122)]
    content = page(folder(tmp_path, metrics=metrics))
    bars = lines(content, "components")["odd"]
    assert "Each bar pools 2 updates" in content and len(bars["x"]) == 61
    assert bars["y"][:2] + bars["y"][-1:] == [0.5, 1.5, 121]


def test_training_episodes_are_pooled_by_their_number(tmp_path):
    def update(step, levels):
        means = {n: {"episodes": count, "success": rate} for n, (count, rate) in levels.items()}
        return {"step": step, "environments": {"maze": {"levels": means}}}

    metrics = [
        update(1, {2: (8, 1.0)}),
        update(2, {2: (24, 0.0)}),
        update(13, {2: (8, 0.5), 10: (24, 0.0)}),
    ]
    content = page(folder(tmp_path, metrics=metrics))
    assert table(content, "heat") == [
        ["Updates", "1–2", "13"],
        ["maze level 2", "25%", "50%"],
        ["maze level 10", "–", "0%"],
    ]
    assert lines(content, "levels")["maze"]["y"] == [2, 2, 8]


def test_a_leaning_mix_shows_its_chances_and_not_the_luck_of_the_draw(tmp_path):
    row = {"step": 1, "episodes": 8, "environments": {"maze": {"episodes": 8}}}
    content = page(folder(tmp_path, metrics=[row | {"mix": {"maze": 0.7, "ring": 0.3}}]))
    assert [line["y"] for line in lines(content, "mix").values()] == [[0.7], [0.3]]


def test_a_change_is_marked_only_where_the_intervals_part(tmp_path):
    german = {"params": {"language": "de"}}
    evaluations = [
        evaluation("start", 0, 0.2, [0.1, 0.3]),
        evaluation("start", 0, 0.1, [0.0, 0.2], policy="random"),
        evaluation("start", 0, 0.5, [0.4, 0.6], **german),
        evaluation("start", 0, 0.5, [0.4, 0.6], level=2),
        evaluation("warmup", 0, 0.4, [0.3, 0.5]),
        evaluation("update", 10, 0.9, [0.8, 1.0]),
        evaluation("update", 10, 0.6, [0.5, 0.7], **german),
        evaluation("update", 10, 0.1, [0.0, 0.2], level=2),
        evaluation("update", 5, 0.3, [0.2, 0.4], level=3),
    ]
    content = page(folder(tmp_path, evaluations=evaluations))
    assert [" | ".join(row[:-1]) for row in table(content, "changed")[1:]] == [
        "maze level 1 | 10% 0–20% | 20% 10–30% | 40% 30–50% | 90% 80–100% | +70 points",
        "maze level 1, language de | – | 50% 40–60% | – | 60% 50–70% | "
        "+10 points, intervals overlap",
        "maze level 2 | – | 50% 40–60% | – | 10% 0–20% | −40 points",
        "maze level 3 | – | not measured | – | 30% 20–40% at update 5 | measured once",
    ]
    assert 'good">+70' in content and 'bad">−40' in content


def test_a_level_first_evaluated_during_training_has_no_start(tmp_path):
    evaluations = [
        evaluation("start", 0, 0.2, [0.1, 0.3]),
        evaluation("update", 10, 0.9, [0.8, 1.0]),
    ]
    assert "first evaluated" not in page(folder(tmp_path, evaluations=evaluations))
    evaluations += [
        evaluation("update", 5, 0.3, [0.2, 0.4], level=2),
        evaluation("update", 10, 0.7, [0.6, 0.8], level=2),
    ]
    content = page(folder(tmp_path, evaluations=evaluations))
    assert table(content, "changed")[2][:-1] == [
        "maze level 2",
        "–",
        "not measured",
        "70% 60–80%",
        "+40 points from 30% at update 5",
    ]
    assert "first evaluated during training" in content


def test_a_run_without_evaluations_says_so_under_what_changed(tmp_path):
    bare = folder(tmp_path / "bare", metrics=UPDATES)
    measured = folder(tmp_path / "measured", evaluations=[evaluation("start", 0, 0.2, None)])
    assert "intervals This run has no held-out evaluation" in words(page(bare))
    both = words(page(measured, bare))
    assert "bare has no held-out evaluation" in both and "measured has no" not in both


def test_the_transfer_matrix_has_a_row_for_each_training_domain(tmp_path):
    def cell(rate):
        return {"success_rate": rate, "success_rate_interval": [rate - 0.1, rate + 0.1]}

    rows = [
        {"trained_on": "untrained", "run": None, "cells": {"maze": cell(0.1)}},
        {"trained_on": "maze", "run": "a", "cells": {"case_law": cell(0.5), "maze": cell(0.8)}},
    ]
    where = {"env": "logic_maze", "level": 1, "split": "test", "episodes": 64}
    transfer = where | {"format": 1, "domains": ["maze", "case_law"], "rows": rows}
    RunFolder(tmp_path).write("transfer.json", transfer)
    assert table(page(tmp_path), "heat") == [
        ["Trained on", "maze", "case law"],
        ["untrained", "10% 0–20%", "–"],
        ["maze a", "80% 70–90%", "50% 40–60%"],
    ]


def test_a_tree_counts_the_branches_that_real_episodes_took(tmp_path, local):
    lost = local.step(local.reset("ethics_simulator", seed=4, tree_depth=1), "?")
    flawless = local.play("ethics_simulator", seed=4, tree_depth=1)
    records = [episode.record() for episode in (local.finish(lost), flawless)] * 2
    content = page(folder(tmp_path, metrics=UPDATES, records=records))
    nodes = re.findall(r'data-node="(.*?)".*?"count">(.*?)<', content, re.DOTALL)
    half = {"0 root": "1 of 2", "0 simpler": "1 of 1", "0 retry": "1 of 1", "1 harder": "2 of 2"}
    assert nodes == list(half.items()) * 2


def test_the_journal_follows_a_probe_through_its_changes(tmp_path):
    def entry(step, changes, **probe):
        probes = [{"id": "maze #1", "env": "maze", "prompt": "Which gate?", **probe}]
        return {"format": 1, "step": step, "stage": "update", "probes": probes, "changes": changes}

    revised = {"critique": "Bo lies \ud83d", "revision": "C", "revision_success": True}
    journal = [
        entry(5, {}, answer="A", success=False),
        entry(10, {"answered_differently": ["maze #1"]}, answer="B", success=False, **revised),
        entry(15, {"now_solved": ["maze #1"]}, answer="C", success=True),
    ]
    content = page(folder(tmp_path, journal=journal))
    assert table(content, "heat marks")[1:] == [
        ["maze #1", "✗", "↻", "✓"],
        ["Solved", "0/1", "0/1", "1/1"],
    ]
    assert (
        "Update 15 solved now solved Answer C "
        "Update 10 failed answered differently Answer B Critique Bo lies ? Revision C solved "
        "Update 5 failed Answer A"
    ) in words(content).replace("Prompt Which gate? ", "")


def record(problem, *steps, **labels):
    head = {"format": 2, "episode_id": "e", "env_version": "1", "problem": problem}
    head |= {"params": {"env": "maze", "seed": problem}, "prompt": "Room 1", "policy": "m"}
    return Record.model_validate(head | {"steps": list(steps)} | labels)


def test_the_journal_puts_each_reply_beside_what_it_answered(tmp_path):
    steps = [
        {"text": "A", "reward": 0.5, "update": "Unread."},
        {"text": "B", "reward": 0.0, "prompt": "Room 2", "update": "A wall."},
        {"text": "C", "reward": -1.0, "update": "Lost."},
    ]
    probe = {"id": "maze #1", "env": "maze", "record": json.loads(record("7", *steps).to_line())}
    assert (
        "Turn 1 Room 1 A reward +0.50 Turn 2 Room 2 B reward +0.00 "
        "Turn 3 A wall. C reward −1.00 Lost."
    ) in words(page(folder(tmp_path, journal=[{"step": 1, "probes": [probe]}])))


def test_kept_rollouts_give_pass_rates_and_whole_groups(tmp_path):
    def group(update, number, problem, outcomes):
        for won in outcomes:
            step = {"text": f"said {won}", "reward": float(won), "advantage": won - 0.5}
            yield record(problem, step, update=update, group=number, success=bool(won))

    metrics = [{"step": 1, "replies": 8, "cut_off": 2, "unreadable": 1}]
    store = RunFolder(folder(tmp_path, metrics=metrics)).rollouts
    store.add(1, [*group(1, 1, "a", [0, 0, 0, 0]), *group(1, 2, "b", [0, 1, 0, 0])], 10**6)
    store.add(2, [*group(2, 1, "a", [1, 1, 0, 1]), *group(2, 2, "c", [1, 1, 1, 1])], 10**6)
    (store.training / "000003.jsonl.gz").write_bytes(b"\x1f\x8b")
    content = page(tmp_path)
    assert {name: line["y"] for name, line in lines(content, "pass_rates").items()} == {
        "never solved": [0.5, 0],
        "under half": [0.5, 0],
        "half or more": [0, 0.5],
        "always solved": [0, 0.5],
    }
    assert table(content, "heat")[1:] == [["maze level 1, seed a", "0%", "75%"]]
    assert [line["y"] for line in lines(content, "replies").values()] == [[0.25], [0.125]]
    assert re.findall(r"Update (\d), group (\d)", content) == [("1", "2"), ("2", "1")]
    assert words(content).count("Turn 1 Room 1 said 1 reward +1.00 , advantage +0.50") == 4
    assert "000003.jsonl.gz is left out" in content

"""A real run's report and viewer in Chromium. `visit` also watches the console and the network."""

import json
import os
import re
import runpy
import shutil
import subprocess
from collections import Counter
from statistics import fmean

import pytest
from playwright.sync_api import expect

from forgerl_training.report import inline, write_report
from forgerl_training.rollout_store import RolloutStore
from forgerl_training.rollouts.sources import files_in
from support import FORGERL, ROOT, run_forgerl

pytestmark = pytest.mark.browser

MARKUP = """</script></pre>"><img src=x onerror=window.ran=1><a href=x id=bold>%{y} {{x}} &amp;"""
MARKDOWN = f"**bold** ![picture](x) [link](x) $x^2$ {MARKUP}"
ENVS = ["ethics_simulator", "logic_maze"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A tiny random model, trained with everything that the report can show."""
    place = tmp_path_factory.mktemp("report")
    make_tiny = runpy.run_path(str(ROOT / "tests/training/conftest.py"))["make_tiny"]
    config = {
        "model": make_tiny(place / "tiny"),
        "device": "cpu",
        "precision": "float32",
        "environments": [
            {"env": "logic_maze", "params": {"tree_depth": 1, "view": "compact"}},
            {"env": "ethics_simulator", "params": {"traps": 0.5, "view": "compact"}},
        ],
        "difficulty_curve": "linear",
        "max_level": 2,
        "reward": {"partial_credit": True},
        "decoding": "choice",
        "warmup": {"rounds": 1, "episodes": 2, "steps": 2, "batch_size": 2},
        "steps": 4,
        "groups": 3,
        "group_size": 3,
        "learning_rate": 0.01,
        "evaluation": {"episodes": 6},
        "meta": {
            "journal_interval": 2,
            "self_critique": True,
            "failures": 1,
            "critiques": 2,
            "critique_tokens": 6,
        },
    }
    (place / "config.yaml").write_text(json.dumps({"training": config}))
    for command in (
        ["train", place / "config.yaml", "--output", place / "first"],
        ["transfer", place / "first", "--episodes", 3, "--set", "tree_depth=0"],
        ["report", place / "first"],
    ):
        result = run_forgerl(*command)
        assert result.returncode == 0, result.stderr
    return place / "first"


@pytest.fixture
def read(visit):
    return lambda file, **options: visit(file.as_uri(), **options)


def rows(run, name):
    return [json.loads(line) for line in (run / name).read_text().splitlines()]


def drawn(page, key):
    """What Plotly holds for each chart of a kind, by the name of a line."""
    charts = page.locator(f".chart[data-key={key}] .plot").evaluate_all(
        "(plots) => plots.map((plot) => plot.data.map((t) => [t.name, t.x, t.y]))"
    )
    return [{name: dict(zip(x, y, strict=True)) for name, x, y in chart} for chart in charts]


def table(place):
    lines = place.locator("tr").all()[1:]
    return [line.locator("th, td").all_text_contents() for line in lines]


def number(text):
    return float(text.split()[0].replace("−", "-").removesuffix("%"))


def test_its_numbers_are_those_of_the_metrics(read, run):
    page, metrics = read(run / "report.html"), rows(run, "metrics.jsonl")
    assert len(metrics) == 4 and len({row["reward"] for row in metrics}) > 1
    expect(page.get_by_role("alert")).to_have_count(0)
    for key in ("reward", "success", "grad_norm", "entropy"):
        assert drawn(page, key) == [{"first": {row["step"]: row[key] for row in metrics}}]
    expect(page.locator("[data-key=reward] .point")).to_have_count(4)
    (components,), (levels,), (mix,) = (drawn(page, k) for k in ("components", "levels", "mix"))
    (critique,) = drawn(page, "critique")
    for row, cells in zip(metrics, table(page.locator(".metrics")), strict=True):
        step = row["step"]
        assert {name: components[name][step] for name in row["rewards"]} == row["rewards"]
        assert sum(line[step] for line in components.values()) == pytest.approx(row["reward"])
        assert critique["succeeded"][step] == row["critique"]["retry_success"]
        for env, means in row["environments"].items():
            assert [levels[env][step]] == [int(level) for level in means["levels"]]
            assert mix[env][step] == means["episodes"] / 9
        expected = [step, row["reward"], 100 * row["success"], row["episodes"], row["grad_norm"]]
        assert [number(cell) for cell in cells[:5]] == pytest.approx(expected, rel=5e-3, abs=5e-4)
    expect(page.locator(".updates")).to_have_text("4 of 4")
    expect(page.locator(".episodes")).to_have_text("36")
    expect(page.locator("dd.reward")).to_have_text(f"{metrics[-1]['reward']:.2f}")


def test_its_heat_maps_are_those_of_the_evaluations(read, run):
    page = read(run / "report.html")
    columns = ["Random", "Start", "Warm-up", "Update 2", "Update 4"]
    expect(page.locator(".held-out th[scope=col]")).to_have_text(columns)
    skills, traps = (
        {name: cells for name, *cells in table(page.locator(place))}
        for place in (".held-out", "#traps")
    )
    evaluations = rows(run, "evaluations.jsonl")
    assert any(line["trap_recovery"] is not None for line in evaluations)
    for line in evaluations:
        name = f"{line['env']} level {line['level']}"
        column = {"start": 1, "warmup": 2, "update": 2 + line["step"] // 2}[line["stage"]]
        column *= line["policy"] == "model"
        assert number(skills[name][column]) == round(100 * line["success_rate"])
        if line["trap_recovery"] is not None:
            assert number(traps[f"{name}: recovered"][column]) == round(100 * line["trap_recovery"])


def test_its_transfer_matrix_is_the_one_that_was_measured(read, run):
    transfer = json.loads((run / "transfer.json").read_text())
    shown = table(read(run / "report.html").locator("#transfer"))
    assert len(shown) == 2
    for row, (name, *cells) in zip(transfer["rows"], shown, strict=True):
        rates = [row["cells"][domain]["success_rate"] for domain in transfer["domains"]]
        assert name.startswith(row["trained_on"])
        assert [number(cell) for cell in cells] == [round(100 * rate) for rate in rates]


def test_its_attention_trees_and_journal_are_those_of_the_probes(read, run):
    page, journal = read(run / "report.html"), rows(run, "journal.jsonl")
    for env, lines in zip(ENVS, drawn(page, "attention"), strict=True):
        masses = [
            fmean(p["attention"]["mass"]["premises"] for p in entry["probes"] if p["env"] == env)
            for entry in journal
        ]
        assert list(lines["premises"].values()) == pytest.approx(masses)
        assert {"question", "own reasoning"} < set(lines)

    visits, solved = Counter(), Counter()
    for probe in journal[-1]["probes"]:
        for trace in (step["trace"] for step in probe["record"]["steps"] if "trace" in step):
            visits[f"{trace['depth']} {trace['branch']}"] += 1
            solved[f"{trace['depth']} {trace['branch']}"] += trace["solved"]
    tree = page.locator(".tree", has_text="Probes, update 4")
    assert visits["0 root"] == 2 and tree.locator("g").count() == len(visits)
    for node, count in visits.items():
        expect(tree.locator(f"[data-node='{node}'] .count")).to_have_text(
            f"{solved[node]} of {count}"
        )

    probe = [probe for probe in journal[-1]["probes"] if not probe["success"]][-1]
    page.get_by_role("link", name=probe["id"]).click()
    opened = page.locator(".probe", has_text=probe["id"])
    latest = opened.locator(".attempts > li").first
    expect(latest.locator(".prompt").first).to_be_in_viewport()
    later = [step["prompt"] for step in probe["record"]["steps"][1:]]
    assert latest.locator(".prompt").all_text_contents() == [probe["prompt"], *later]
    assert latest.locator(".answer").all_text_contents() == probe["replies"]
    assert latest.locator(".revision").all_text_contents() == probe["revision_replies"]


def test_runs_are_compared_and_one_may_still_be_going(read, run, tmp_path):
    going = tmp_path / "going"
    going.mkdir()
    shutil.copy(run / "config.json", going)
    lines = (run / "metrics.jsonl").read_text().splitlines(keepends=True)
    (going / "metrics.jsonl").write_text(lines[0] + lines[1] + lines[2][:50])
    page = read(write_report([run, going], tmp_path))
    (rewards,) = drawn(page, "reward")
    assert rewards["going"] == {step: rewards["first"][step] for step in (1, 2)}
    expect(page.locator(".updates")).to_have_text(["4 of 4", "2 of 4"])
    expect(page.get_by_text("not finished")).to_have_count(1)
    expect(page.get_by_role("alert")).to_have_count(0)
    page.locator("[data-key=reward]").get_by_role("button", name="first").click()
    assert list(drawn(page, "reward")[0]) == ["going"]


def test_markup_stays_text(read, run, tmp_path):
    for name in ("metrics.jsonl", "evaluations.jsonl", "records.jsonl", "config.json"):
        text = (run / name).read_text()
        for word in ("logic_maze", "correct"):
            text = text.replace(json.dumps(word), json.dumps(MARKUP))
        (tmp_path / name).write_text(text)
    texts = ("id", "env", "prompt", "feedback", "critique", "revision")
    entry = rows(run, "journal.jsonl")[0]
    probe = (
        entry["probes"][0]
        | dict.fromkeys(texts, MARKUP)
        | {"revision_replies": None, "record": None}
    )
    entry["probes"] = [probe | {"replies": [f"\n{MARKUP}"]}]
    (tmp_path / "journal.jsonl").write_text(json.dumps(entry) + "\n")

    played = next(files_in(run)[0].records())
    played.prompt = played.steps[0].text = played.params["env"] = MARKUP
    RolloutStore(tmp_path).add(1, [played], 10**6)

    page = read(write_report(tmp_path))
    for kind in (".prompt", ".answer"):
        assert page.locator(f".episode {kind}").first.text_content() == MARKUP
    for kind in (".prompt", ".feedback", ".critique", ".revision"):
        assert page.locator(f".probe {kind}").text_content() == MARKUP
    assert page.locator(".probe .answer").text_content() == f"\n{MARKUP}"
    for place in (".changed", ".held-out", ".trained", "#attention", "#groups", "#curriculum"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    page.locator("[data-key=components] .plot").hover(position={"x": 120, "y": 90})
    expect(page.locator("[data-key=components] .hoverlayer")).to_contain_text(MARKUP)
    assert page.locator("#bold, img, svg a").count() == 0
    assert page.evaluate("window.ran") is None


def test_it_works_in_a_notebooks_frame(read, run, tmp_path):
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f"<meta charset=utf-8>{inline(run / 'report.html')}", encoding="utf-8")
    frame = read(notebook).frame_locator("iframe")
    expect(frame.locator("[data-key=reward] .point")).to_have_count(4)
    frame.get_by_role("link", name="Journal").click()
    expect(frame.locator("#journal h2")).to_be_in_viewport()


def test_it_fits_a_phone_with_each_change_in_sight(read, run):
    page = read(run / "report.html", viewport={"width": 375, "height": 700}, color_scheme="dark")
    page.locator("details").evaluate_all("(all) => all.forEach((one) => (one.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator("#changed .scroll").evaluate("(box) => box.scrollWidth <= box.clientWidth")
    changes = page.locator(".changed .difference")
    expect(changes.first).to_contain_text("points")
    assert all(box["x"] + box["width"] <= 375 for box in (c.bounding_box() for c in changes.all()))


@pytest.fixture(scope="module")
def viewer(run, plugged, tmp_path_factory):
    """`forgerl view` of the run, and of an episode whose reply is markup around a tool call."""
    place = tmp_path_factory.mktemp("viewer")
    episode = plugged.reset("tally", seed=0)
    call = json.dumps({"name": "add", "arguments": {"amount": 5}})
    assert episode.step(f"{MARKDOWN}\n<tool_call>{call}</tool_call>").observation.tool_results
    (place / "calls.jsonl").write_text(episode.record().to_line())
    variables = os.environ | dict.fromkeys(("TMPDIR", "XDG_DATA_HOME"), str(place))
    with subprocess.Popen(
        [*FORGERL, "view", run, place / "calls.jsonl", "--port=0"],
        stdout=subprocess.PIPE,
        env=variables | {"PYTHONUNBUFFERED": "1"},
        text=True,
    ) as process:
        try:
            ready = next(line for line in process.stdout if "Running on" in line)
            yield re.search(r"http://127.0.0.1:\d+", ready)[0]
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0 and not list(place.glob("forgerl-view-*"))


def open_task(visit, viewer, task):
    page = visit(viewer, expected="404")  # Inspect asks itself for a file that is optional.
    page.get_by_text(task, exact=True).click()
    return page


def test_the_viewer_finds_a_group_and_shows_a_reply_with_its_advantage(visit, viewer, run):
    def strength(record):
        return max((step.advantage or 0 for step in record.steps[:1]), default=0)

    records = [record for file in files_in(run) for record in file.records()]
    best = max(records, key=strength)
    group = [r for r in records if (r.update, r.group) == (best.update, best.group)]
    assert len(group) == 3 and strength(best) > 0
    page = open_task(visit, viewer, f"update {best.update}")
    members = page.get_by_role("row").filter(has_text=f"group {best.group}:")
    expect(members).to_have_count(3)
    for component in best.steps[-1].rewards:
        expect(page.get_by_role("columnheader", name=component)).to_have_count(1)
    members.nth(group.index(best)).get_by_text(f"group {best.group}:").click()
    reply, advantage = re.escape(best.steps[0].reply), round(strength(best), 4)
    shown = rf"assistant\s*2\s*{reply}\s*metadata.{{0,40}}advantage:\s*{advantage:g}"
    expect(page.locator("body")).to_contain_text(re.compile(shown, re.I | re.S))


def test_the_viewer_pairs_a_call_with_its_result_and_keeps_markup_text(visit, viewer):
    page = open_task(visit, viewer, "tally")
    page.get_by_text("tally, level 1, seed 0").click()
    expect(page.get_by_role("tab", name="Messages")).to_be_visible()
    expect(page.get_by_text(MARKDOWN).first).to_be_visible()
    expect(page.get_by_text("Added.").first).to_be_visible()
    assert page.locator("#bold, img[src$=x], a[href$=x]").count() == 0
    assert page.evaluate("window.ran") is None

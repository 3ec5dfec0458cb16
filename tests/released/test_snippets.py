"""The Python blocks of the released docs, as users have copied them."""

import ast
import re
import tarfile
from pathlib import Path

import pytest

from forgerl_envs import Effects
from forgerl_envs.catalog import registry
from released.samples import FOLDER

TEXT = (FOLDER / "snippets.txt").read_text(encoding="utf-8")
SNIPPETS = dict(re.findall(r"^## (.*?)\n\n```python\n(.*?)```", TEXT, re.S | re.M))
IMPORTING = [name for name, code in SNIPPETS.items() if re.search("^from forgerl", code, re.M)]
TRAINING = {"README 2", "gymnasium 1", "training 1", "trl 1"}
"""Their imports load torch."""
PRINTS = {
    "README 1": r"(True|False) (?!None)\w+",
    "api 1": r"-?[\d.]+ 1",
    "client 1": r"(True|False) -?[\d.]+",
    "client 3": r"(-?[\d.]+ \d+\s*){8}",
    "forge-projects 1": r".+\(Finding\(.+",
    "integrations 1": r"(?!None)\w+",
    "integrations 2": r".*intake.*",
    "integrations 3": r"True|False",
    "integrations 4": r"exported",
}
IMPORT_SLOWLY = {"api 1", "integrations 1", "integrations 2", "integrations 4", *TRAINING}


def marked(names):
    return [pytest.param(n, marks=[pytest.mark.slow] if n in IMPORT_SLOWLY else []) for n in names]


@pytest.fixture
def run(server_url, tmp_path, monkeypatch):
    """Runs a snippet in an empty folder, and gives the names that it has defined."""
    monkeypatch.chdir(tmp_path)

    def run(name, **given):
        names = {"__name__": __name__, **given}
        exec(SNIPPETS[name].replace("http://127.0.0.1:8000", server_url), names)
        return names

    return run


@pytest.mark.parametrize("name", marked(IMPORTING))
def test_a_snippets_imports_are_found(name):
    imports = [node for node in ast.parse(SNIPPETS[name]).body if isinstance(node, ast.ImportFrom)]
    names = {}
    exec("\n".join(map(ast.unparse, imports)), names)
    assert {alias.name for node in imports for alias in node.names} <= names.keys()


@pytest.mark.parametrize("name", marked(PRINTS))
def test_a_whole_program_runs(run, client, name, capsys):
    run(name, client=client)
    assert re.fullmatch(PRINTS[name], capsys.readouterr().out.strip(), re.S | re.I)


@pytest.mark.parametrize("name", ["code-puzzle 1", "logic-maze 1"])
def test_an_arenas_page_starts_an_episode(run, client, name):
    assert run(name, client=client)["episode"].observation.env == name[:-2].replace("-", "_")


def test_a_group_is_stepped_in_one_batch(run, client):
    results = run("client 2", client=client)["results"]
    assert [result.observation.step_count for result in results] == [1] * 8


def test_a_library_item_is_judged_as_the_page_says(run, client):
    result = run("reasoning-gym 1", client=client)["result"]
    assert result.reward == 0
    assert {"answer": "100", "library_score": 0.75}.items() <= result.observation.info.items()


def test_replies_are_read_as_the_page_says(run):
    names = run("replies 1")
    calls = SNIPPETS["replies 1"].splitlines()[-2:]
    assert [eval(call, names) for call in calls] == ["left", 1018]


def test_the_example_puzzle_is_won_by_its_oracle(run, local, monkeypatch):
    monkeypatch.setitem(registry._loaded, "sum", run("extending 1")["Sum"]())
    assert local.play("sum", seed=3, level=2).success


def test_the_sandbox_runs_an_answer(run, local):
    doubles, effects = run("sandbox 1")["doubles"], Effects(local.runner)
    answers = [f"def double(n):\n    return {factor} * n" for factor in (2, 3)]
    assert [local.run(doubles(code, effects)) for code in answers] == [True, False]


def test_two_runs_are_compared_in_one_report(run):
    for name, release in (("a", "fb0faa4"), ("b", "80ee6fd")):
        with tarfile.open(FOLDER.with_name(release) / "run.tar.xz") as archive:
            archive.extractall("runs", filter="data")
        Path("runs/run").rename(f"runs/{name}")
    assert "logic_maze" in Path(run("report 1")["path"]).read_text(encoding="utf-8")


@pytest.mark.slow
def test_data_sets_for_trl_are_made(run):
    names = run("trl 1")
    assert (len(names["sums"]), len(names["mixed"])) == (1000, 1000)

"""What the first release wrote and offered. The files here are its own output: never edit them."""

import inspect
import json
import shutil
import tarfile
from importlib import import_module
from pathlib import Path

import httpx
import pytest
import typer

from forgerl import Client
from forgerl_cli.main import build_app
from forgerl_envs.replay import read_record, replay_with_corrections
from forgerl_training.local_server import LocalServer
from support import run_forgerl

HERE = Path(__file__).parent
INTERFACE = json.loads((HERE / "interface.json").read_text())
RECORDS = [
    json.loads(line)
    for path in (HERE / "records.jsonl", HERE / "golden.jsonl", HERE / "../versions/golden.jsonl")
    for line in path.read_bytes().splitlines()
]


@pytest.mark.parametrize("stored", RECORDS, ids=lambda record: record["params"]["env"])
def test_a_stored_record_replays_with_its_scores(local, stored):
    episode, corrections = local.run(replay_with_corrections(read_record(stored), local.runner))
    assert corrections == ()
    assert [step.reward for step in episode.steps] == pytest.approx(
        [step["reward"] for step in stored["steps"]]
    )
    assert episode.success == stored["success"]


def test_the_curriculum_opens_whole(tmp_path):
    shutil.copy(HERE / "curriculum.sqlite3", tmp_path)
    with LocalServer(data_dir=tmp_path) as server, Client(server.url) as client:
        assert client.curriculum() == json.loads((HERE / "curriculum.json").read_text())


@pytest.mark.parametrize(("name", "arguments"), INTERFACE["python"].items())
def test_a_python_name_takes_its_arguments_in_their_places(name, arguments):
    module, _, attribute = name.partition(":")
    found = getattr(import_module(module), attribute)
    if not arguments:
        return
    parameters = inspect.signature(found).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    assert set(arguments) <= {p.name for p in named}
    assert [p.name for p in named if p.default is p.empty and p.name not in arguments] == []
    by_place = [p.name for p in named if p.kind is not p.KEYWORD_ONLY][: len(arguments)]
    released = [argument for argument in arguments if argument in by_place]
    assert by_place[: len(released)] == released


@pytest.mark.parametrize(("name", "flags"), INTERFACE["commands"].items())
def test_a_command_takes_its_flags(name, flags):
    command = typer.main.get_command(build_app(name.split()[0]))
    for word in name.split():
        command = command.commands[word]
    assert set(flags) <= {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)}


def test_every_route_keeps_its_parameters_and_fields(server_url):
    released = json.loads((HERE / "openapi.json").read_text())
    current = httpx.get(f"{server_url}/openapi.json", trust_env=False).json()
    for path, methods in released["paths"].items():
        for method, then in methods.items():
            now = current["paths"][path][method]
            names = [{p["name"] for p in route.get("parameters", ())} for route in (then, now)]
            assert names[0] <= names[1], f"{method} {path}"
    for name, then in released["components"]["schemas"].items():
        now = current["components"]["schemas"][name]
        assert then["properties"].keys() <= now["properties"].keys(), name
        assert set(now.get("required", ())) <= set(then.get("required", ())), name


@pytest.fixture
def run(tmp_path):
    with tarfile.open(HERE / "run.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "run"


def test_the_run_reports(run):
    done = run_forgerl("report", run, "--output", run / "again.html")
    assert done.returncode == 0, done.stderr
    assert "logic_maze" in (run / "again.html").read_text()


@pytest.mark.model
def test_the_run_resumes_and_keeps_what_it_had_logged(run, small_model):
    before = (run / "metrics.jsonl").read_text().splitlines()
    done = run_forgerl("train", "--resume", "--output", "run", "--steps", 3, cwd=run.parent)
    assert done.returncode == 0, done.stderr
    after = (run / "metrics.jsonl").read_text().splitlines()
    assert (after[:-1], len(after)) == (before, 3)

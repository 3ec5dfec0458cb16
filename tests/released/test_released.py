"""What each release wrote, and what its docs showed. Never edit the files in its folder."""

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
from forgerl_envs.records.replay import read_record, replay_with_corrections, unconfirmed_steps
from forgerl_training.local_server import LocalServer
from released.samples import serve_samples
from support import run_forgerl

HERE = Path(__file__).parent
INTERFACE = json.loads((HERE / "80ee6fd" / "interface.json").read_text())
REMOVED = {"forgerl_envs.forge:Snapshot": {"failures"}}
"""Arguments for which the changelog has an upgrade step."""
NAMED = {"properties", "default", "example", "examples"}
"""The keys of a schema under which a word is a user's name, and no keyword."""
RECORDS = [
    json.loads(line)
    for path in (
        HERE / "fb0faa4" / "records.jsonl",
        HERE / "fb0faa4" / "golden.jsonl",
        HERE / "80ee6fd" / "records.jsonl",
        HERE.parent / "versions" / "golden.jsonl",
    )
    for line in path.read_bytes().splitlines()
]


@pytest.mark.parametrize("stored", RECORDS, ids=lambda record: record["params"]["env"])
def test_a_stored_record_replays_with_its_scores(local, stored):
    serve_samples()
    episode, corrections = local.run(replay_with_corrections(read_record(stored), local.runner))
    assert corrections == () and unconfirmed_steps(episode) == []
    assert [step.reward for step in episode.steps] == pytest.approx(
        [step["reward"] for step in stored["steps"]]
    )
    assert episode.success == stored["success"]


def test_the_curriculum_opens_whole(tmp_path):
    shutil.copy(HERE / "fb0faa4" / "curriculum.sqlite3", tmp_path)
    with LocalServer(data_dir=tmp_path) as server, Client(server.url) as client:
        assert client.curriculum() == json.loads((HERE / "fb0faa4" / "curriculum.json").read_text())


@pytest.mark.parametrize(("name", "arguments"), INTERFACE["python"].items())
def test_a_python_name_takes_its_arguments_in_their_places(name, arguments):
    module, _, attribute = name.partition(":")
    found = getattr(import_module(module), attribute)
    if not arguments:
        return
    parameters = inspect.signature(found).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    assert set(arguments) - {p.name for p in named} == REMOVED.get(name, set())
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


def route_names(document):
    """For each route of an OpenAPI document, the names of its parameters and of all its fields."""

    def names_in(node, followed=()):
        if isinstance(node, dict):
            yield from node.get("properties", ())
            yield from (parameter["name"] for parameter in node.get("parameters", ()))
            if (schema := node.get("$ref")) and schema not in followed:
                target = document["components"]["schemas"][schema.rpartition("/")[2]]
                yield from names_in(target, (*followed, schema))
            node = [*node.get("properties", {}).values(), *(node[k] for k in node.keys() - NAMED)]
        if isinstance(node, list):
            for child in node:
                yield from names_in(child, followed)

    return {
        f"{method.upper()} {path}": set(names_in(route))
        for path, methods in document["paths"].items()
        for method, route in methods.items()
    }


def test_every_route_keeps_its_parameters_and_fields(server_url):
    current = route_names(httpx.get(f"{server_url}/openapi.json", trust_env=False).json())
    for route, names in INTERFACE["routes"].items():
        assert set(names) <= current[route], route


@pytest.fixture(params=["fb0faa4", "80ee6fd"])
def run(tmp_path, request):
    with tarfile.open(HERE / request.param / "run.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "run"


def test_the_runs_records_replay(run):
    done = run_forgerl("replay", run / "records.jsonl")
    assert done.returncode == 0, done.stderr
    assert "corrected" not in done.stdout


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
    assert (after[: len(before)], len(after)) == (before, 3)

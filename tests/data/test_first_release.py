"""Records that the first release made replay, though their sources are now read otherwise."""

import json
from pathlib import Path

import pytest

from forgerl import Client
from forgerl_envs.core.errors import RequestError
from forgerl_envs.data import load_dataset
from forgerl_envs.records.replay import read_record, replay_with_corrections
from forgerl_training.local_server import LocalServer
from support import run_forgerl

LINES = Path(__file__).with_name("first_release.jsonl").read_text().splitlines()
CASES = {case["name"]: case for case in map(json.loads, LINES)}


@pytest.fixture
def source(tmp_path):
    def source(name):
        (folder := tmp_path / "data").mkdir()
        for file, text in CASES[name]["files"].items():
            (folder / file).write_text(text)
        return f"mine={folder / CASES[name]['source']}"

    return source


@pytest.mark.parametrize("name", CASES)
def test_a_record_replays_with_the_prompt_and_the_reward_that_it_had(local, source, name):
    load_dataset(source(name), for_records=True)
    for played in CASES[name]["played"]:
        record = read_record(played["record"])
        episode, corrections = local.run(replay_with_corrections(record, local.runner))
        assert (episode.view.prompt, episode.success) == (played["prompt"], record.success)
        assert not corrections
        again = local.run(replay_with_corrections(read_record(episode.record()), local.runner))
        assert again.episode.digest == episode.digest


def test_a_record_of_a_source_that_has_changed_is_refused(local, source, tmp_path):
    assignment, file = source("options such as A)36"), tmp_path / "data/a.jsonl"
    file.write_text(file.read_text().replace("36", "37"))
    load_dataset(assignment)
    record = read_record(CASES["options such as A)36"]["played"][0]["record"])
    with pytest.raises(RequestError, match="serve the data set as it was"):
        local.run(replay_with_corrections(record, local.runner))


@pytest.mark.slow
def test_the_command_replays_a_source_that_is_now_refused(source, tmp_path):
    assignment = source("ambiguous indices")
    with pytest.raises(RequestError, match="ambiguous"):
        load_dataset(assignment)
    (file := tmp_path / "r.jsonl").write_text(
        json.dumps(CASES["ambiguous indices"]["played"][0]["record"])
    )
    assert "replays" in run_forgerl("replay", str(file), f"--dataset={assignment}").stdout


@pytest.mark.slow
def test_a_server_plays_the_first_reading_only_for_its_version(source):
    name = "options such as A)36"
    version = CASES[name]["played"][0]["record"]["env_version"]
    with LocalServer(args=[f"--dataset={source(name)}"]) as server, Client(server.url) as client:
        assert "A. A)36" in client.reset("data/mine", row=0, version=version).observation.prompt
        assert "A. 36" in client.reset("data/mine", row=0).observation.prompt

"""The real mini-swe-agent, in one process beside a server and a scripted model."""

import io
import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from forgerl import Client
from forgerl_training.local_server import LocalServer
from repo_support import sample_data_dir
from stacks.engine import engine
from stacks.peers import run_beside
from support import ROOT

pytestmark = pytest.mark.peers

RESET = {"env": "repo/sample", "seed": 0, "tools": ["bash", "submit"]}
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
TOKEN = "token-of-the-test"


def solving_command(client):
    episode = client.reset(**RESET)
    episode.step({"tool": "submit"})
    posing = zipfile.ZipFile(io.BytesIO(episode.workspace())).read("task.patch").decode()
    return f"git apply --reverse <<'END'\n{posing}END"


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    server = LocalServer(data_dir=sample_data_dir(), args=[f"--token={TOKEN}"])
    with server, Client(server.url, TOKEN) as client:
        solve = solving_command(client)
        place = {"cwd": "src", "env": {"WORD": "it's"}, "token": TOKEN}
        games = {
            "mistakes": (
                ['echo "$WORD" $PWD; exit 3', f"{SUBMIT}; false", "\0", SUBMIT],
                {},
                place,
            ),
            "out_of_calls": ([solve, "true"], {"max_calls": 2}, {}),
            "last_call": ([solve, SUBMIT], {"max_calls": 2}, {}),
            "lost": (["ls"], {}, {}, True),
            "no_bash": ([], {"tools": ["submit"]}, {}),
        }
        commands = ["pytest -q", solve, "pytest -q", SUBMIT]
        with engine([("bash", {"command": command}) for command in commands]) as model:
            example = str(ROOT / "examples/mini_swe_agent_episode.py")
            printed = run_beside(
                "mini-swe-agent",
                Path(__file__).with_name("play_with_mini_swe_agent.py"),
                tmp_path_factory.mktemp("mini"),
                given=[example, model.url, RESET, list(games.values())],
                FORGERL_URL=server.url,
                FORGERL_TOKEN=TOKEN,
            )
        *_, example, results = printed.splitlines()
        named = dict(zip(["trained", *games], json.loads(results), strict=True))
        yield SimpleNamespace(
            client=client, commands=commands, example=example, requests=model.requests, **named
        )


def test_the_example_solves_a_task_and_the_model_sees_real_exit_codes(played):
    assert played.example == "Submitted 1.0"
    _, task, *rest = played.requests[-1]["messages"]
    assert "repository sample" in task["content"] and '{"tool"' not in task["content"]
    results = [json.loads(message["content"]) for message in rest if message["role"] == "tool"]
    assert [result["returncode"] for result in results] == [1, 0, 0]
    assert " failed" in results[0]["output"] and results[1]["output"] == ""


def test_as_a_sessions_agent_its_calls_are_recorded_for_training(played):
    replies = [f"bash{json.dumps({'command': command})}\n" for command in played.commands]
    assert played.trained == {"exit": 0, "reward": 1, "replies": replies}


def test_mistakes_are_shown_and_an_untouched_task_loses(played):
    failed, not_submitted, invalid = (m["content"] for m in played.mistakes["messages"][3:8:2])
    assert "<returncode>3<" in failed and "it's /testbed/src\n" in failed
    assert "<returncode>1<" in not_submitted and "<exception>" in invalid
    info = played.mistakes["info"]
    assert (info["exit_status"], info["success"], info["reward"]) == ("Submitted", False, -0.01)


def test_an_episode_out_of_calls_is_graded_as_it_stands(played):
    ends = [game["info"] for game in (played.out_of_calls, played.last_call)]
    assert [(end["exit_status"], end["reward"]) for end in ends] == [
        ("LimitsExceeded", 1),
        ("Submitted", 1),
    ]


def test_a_trajectory_replays_and_holds_no_token(played):
    assert played.client.restore(played.last_call["info"]["forgerl_record"]).observation.success
    assert TOKEN not in json.dumps(played.mistakes)


def test_a_lost_episode_and_one_with_no_bash_raise(played):
    assert played.lost == "unknown_episode" and "offers bash" in played.no_bash

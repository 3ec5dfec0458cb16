import json
import subprocess
import sys

import pytest

from forgerl_cli.main import COMMANDS
from support import FLAWED, run_forgerl


@pytest.fixture(scope="module")
def records(server_url, tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "played.jsonl"
    flags = ["--policy=heuristic", "--episodes=3", f"--url={server_url}", f"--records={path}"]
    assert run_forgerl("eval", *flags).returncode == 0
    return path


def test_help_loads_no_heavy_package():
    code = (
        "import sys, forgerl_cli.main as m\ntry: m.main(['--help'])\nfinally: print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "typer" in loaded
    assert not loaded & {"torch", "gradio", "openenv", "fastapi", "scipy", "numpy", "httpx"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(name):
    done = run_forgerl(name, "--help")
    assert done.returncode == 0 and f"forgerl {name}" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["serv"], "serv"),
        (["serve", "--port=x"], "--port"),
        (["serve", "--plugin=missing.py"], "missing.py"),
        (["eval", "--level=two"], "1-5"),
        (["eval", "--set=view"], "KEY=VALUE"),
        (["eval", "--env=logicmaze"], "'logic_maze'"),
        (["eval", "--policy=expret", "--episodes=1"], "'expert'"),
        (["replay", "missing.jsonl"], "missing.jsonl: No such file"),
    ],
)
def test_a_failure_ends_in_one_clear_line(arguments, told):
    done = run_forgerl(*arguments)
    assert done.returncode != 0 and "Traceback" not in done.stderr
    assert (
        done.stderr.splitlines()[-1].startswith("Error:") and told in done.stderr.splitlines()[-1]
    )


def test_a_port_in_use_is_named(server_url):
    done = run_forgerl("serve", env={"PORT": server_url.rpartition(":")[2]})
    assert done.returncode == 1 and "already in use" in done.stderr


def test_eval_prints_one_object_and_reads_flags_from_the_environment():
    flags = [
        "--env=sum",
        f"--plugin={FLAWED}",
        "--policy=oracle",
        "--json",
        "--set",
        "tree_depth=1",
    ]
    summary = json.loads(run_forgerl("eval", *flags, env={"FORGERL_EPISODES": "10"}).stdout)
    assert (summary["episodes"], summary["success_rate"], summary["mean_steps"]) == (10, 1, 2)
    assert summary["success_rate_interval"] == pytest.approx([0.7225, 1], abs=1e-4)


def test_eval_prints_a_row_for_each_level_and_policy(server_url):
    flags = ["--level=1-2", "--policy=random,heuristic", "--episodes=4", f"--url={server_url}"]
    table = run_forgerl("eval", *flags).stdout
    rows = [line.split()[:3] for line in table.splitlines() if line.strip().startswith("forge")]
    assert rows[:4] == [["forge", n, policy] for n in "12" for policy in ("random", "heuristic")]
    assert rows[4:] == [["forge", n, "heuristic"] for n in "12"]  # The paired differences.
    assert all(heading in table for heading in ("success", "return", "steps", "tokens", "recovery"))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-16"),
        lambda text: json.dumps(list(map(json.loads, text.splitlines())), indent=2).encode(
            "utf-8-sig"
        ),
    ],
)
def test_replay_reads_records_as_people_save_them(records, tmp_path, save):
    (tmp_path / "saved").write_bytes(save(records.read_text()))
    assert "All 3 records" in run_forgerl("replay", tmp_path / "saved").stdout


def test_replay_names_the_line_that_differs_or_is_cut_off(records, tmp_path):
    lines = records.read_text().splitlines()
    record = json.loads(lines[1])
    record["steps"][2]["reward"] += 1
    (tmp_path / "bad").write_text("\n".join([lines[0], json.dumps(record), lines[2][:-9]]))
    done = run_forgerl("replay", tmp_path / "bad")
    assert done.returncode == 1 and "line 2" in done.stdout and "step 3" in done.stdout
    assert "line 3: this is not JSON" in done.stderr


def test_audit_fails_where_a_check_does():
    done = run_forgerl("audit", f"--plugin={FLAWED}", "--env=sum,leaky")
    failed = [line for line in done.stdout.splitlines() if line.startswith("FAIL")]
    assert done.returncode == 1 and len(failed) == 1 and "leaky: answer is hidden" in failed[0]


def test_on_windows_it_says_what_to_use(monkeypatch):
    from forgerl_cli.main import main

    monkeypatch.setattr("platform.system", lambda: "Windows")
    with pytest.raises(SystemExit, match="WSL2"):
        main(["serve"])

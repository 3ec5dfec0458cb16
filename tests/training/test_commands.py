"""The ways in that users have: the command, the launcher, the notebook and the GPU check."""

import json
import math
import subprocess
import sys
from contextlib import closing

import pytest
import torch

from forgerl import play
from forgerl_cli.main import main
from forgerl_training.config import RunConfig
from forgerl_training.config_file import read_config
from forgerl_training.errors import TrainingError
from forgerl_training.model import backend
from forgerl_training.policies import load_policy
from forgerl_training.run import train
from forgerl_training.run_folder import RunFolder
from notebook_runs import read_notebook, run_notebook
from support import ROOT, SMALL_MODEL


def dry_run(capsys, *arguments):
    with pytest.raises(SystemExit) as exit_:
        main(["train", *map(str, arguments), "--dry-run"])
    assert exit_.value.code == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("name", ["forge_tier1", "forge_t4", "forge_generate"])
def test_a_dry_run_resolves_each_config_the_same_every_time(name, capsys, tmp_path):
    config = ROOT / "training" / "configs" / f"{name}.yaml"
    flags = [config, "--steps=7", "--level=3", "--output", tmp_path / "run"]
    printed = dry_run(capsys, *flags)
    assert printed == dry_run(capsys, *flags)
    resolved = json.loads(printed)
    assert (resolved["steps"], resolved["environments"][0]["params"]["level"]) == (7, 3)
    assert resolved["backend"] != "auto"
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("cuda", "unsloth", "expected"),
    [
        (True, True, ("unsloth", "Qwen/Qwen2.5-Coder-3B-Instruct", True, None)),
        (True, False, ("transformers", "Qwen/Qwen2.5-Coder-3B-Instruct", True, None)),
        (False, True, ("transformers", SMALL_MODEL, False, 4)),
    ],
)
def test_the_back_end_follows_the_hardware(monkeypatch, cuda, unsloth, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    monkeypatch.setattr(backend, "find_spec", lambda name: unsloth or None)
    config, explanation = backend.resolve(RunConfig())
    assert (config.backend, config.model, config.load_in_4bit, config.lora.layers) == expected
    assert (config.precision == "float16") == cuda
    assert expected[0] in explanation


def test_asking_for_a_missing_device_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(TrainingError, match="no cuda device"):
        backend.resolve(RunConfig(device="cuda"))


def test_a_policy_decodes_as_it_was_trained_and_warns_of_another_view(configure, doors, capsys):
    run = train(configure(environments=[{"env": "logic_maze"}], steps=1))
    episode = doors.reset("logic_maze", seed=0)
    with closing(load_policy(f"hf:{run.adapter}")) as policy:
        (turn,) = play([episode], policy, max_turns=1)[0].turns
    assert turn.decision.text in turn.observation.legal_actions
    assert "--set view=compact" in capsys.readouterr().err
    assert load_policy(f"hf:{run.path}#generate").actor.config.decoding == "generate"


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "status"), [("--tiny", "passed"), ("--model=/none", "failed")])
def test_the_gpu_check_reports_every_check_whether_or_not_it_passes(flag, status):
    command = [sys.executable, ROOT / "benchmarks" / "gpu_check.py", "--device=cpu", flag]
    done = subprocess.run([*command, "--seconds=3000"], capture_output=True, text=True)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["status"] for row in rows] == [status] * 10, done.stderr
    assert done.returncode == (status == "failed")


@pytest.mark.model
def test_the_launcher_makes_two_real_updates_on_forge(small_model, tmp_path):
    launcher = ROOT / "training" / "train_forgerl.py"
    command = [
        sys.executable,
        launcher,
        "--steps",
        "2",
        "--output",
        tmp_path,
        "--model",
        SMALL_MODEL,
    ]
    subprocess.run(command, check=True)
    rows = RunFolder(tmp_path).rows()
    assert [(row["step"], row["episodes"]) for row in rows] == [(1, 32), (2, 32)]
    assert all(math.isfinite(row["reward"]) and row["grad_norm"] > 0 for row in rows)


@pytest.mark.model
def test_the_notebook_runs_with_the_small_model(small_model, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert len(run_notebook("STEPS, WARMUP_ROUNDS, EPISODES = 1, 1, 4", tmp_path).rows()) == 1


def test_the_notebook_holds_the_t4_recipe():
    names = {}
    for cell in read_notebook().cells[4:6]:
        exec(cell.source, names)
    recipe = read_config(ROOT / "training" / "configs" / "forge_t4.yaml")
    assert RunConfig(**names["RECIPES"]["t4"], output=recipe.output) == recipe

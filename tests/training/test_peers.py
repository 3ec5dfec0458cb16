"""Run by tests/peers.sh, which installs the other versions."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import torch
from packaging.version import Version

from forgerl_training.run import train
from forgerl_training.run_folder import RunFolder
from notebook_runs import run_notebook
from support import FLAWED, ROOT, require, run_forgerl

pytestmark = pytest.mark.peers
HERE = Path(__file__).parent
UNSLOTH_ON_CPU = {
    "UNSLOTH_COMPILE_DISABLE": "1",
    "UNSLOTH_CPU_LOAD_IN_4BIT": "1",  # Or it loads 16 bits wherever they fit.
    "UNSLOTH_DISABLE_STATISTICS": "1",
    "TORCHDYNAMO_DISABLE": "1",
}
MIX = [{"env": "doors"}, {"env": "doors", "params": {"free_text": True}}]


def beside(peer):
    """The environment of a process that sees the peer's packages first."""
    require(os.environ.get("FORGERL_PEERS"), "Run these with `make test-peers`.")
    extra = UNSLOTH_ON_CPU if peer == "unsloth" else {}
    return {**os.environ, **extra, "PYTHONPATH": str(Path(os.environ["FORGERL_PEERS"], peer))}


def run_each(configs, env, cwd):
    command = [sys.executable, HERE / "gradients.py", *(c.model_dump_json() for c in configs)]
    subprocess.run(command, env=env, cwd=cwd, check=True)
    return [torch.load(Path(config.output, "found.pt")) for config in configs]


def test_stock_newest_and_unsloth_trainers_give_equal_gradients(configure, tmp_path):
    # A trained adapter to start from: a fresh one has no gradient in half of its weights.
    start = str(train(configure("start", lora={"layers": 2})).path)
    found = {}
    patched = beside("unsloth") | {"UNSLOTH_ALLOW_CPU": "1"}
    for name, env in {"stock": None, "trl": beside("trl"), "unsloth": patched}.items():
        config = configure(name, model=start, environments=MIX, groups=4, steps=1, epochs=2, kl=0.1)
        (found[name],) = run_each([config], env, tmp_path)
    assert found["unsloth"]["base"] == "UnslothGRPOTrainer"
    assert Version(found["trl"]["trl"]) > Version(version("trl"))
    expected = torch.stack(found["stock"]["gradients"])
    assert expected.norm(dim=1).min() > 1e-3
    for name in ("trl", "unsloth"):
        torch.testing.assert_close(
            torch.stack(found[name]["gradients"]), expected, atol=1e-4, rtol=0
        )


def test_the_unsloth_back_end_trains_in_4_bits_from_a_model_or_a_run(configure, tmp_path):
    settings = {"backend": "unsloth", "load_in_4bit": True, "lora": {"layers": 2}}
    settings |= {"environments": MIX, "groups": 4, "warmup": {"rounds": 1, "steps": 1}}
    first = configure("first", **settings)
    second = configure("second", **settings, model=first.output)
    for found in run_each([first, second], beside("unsloth"), tmp_path):
        assert "Linear4bit" in found["layers"]
        assert all(0 < gradient.norm() < float("inf") for gradient in found["gradients"])
    assert len(RunFolder(tmp_path / "second").rows()) == 2


def test_an_adapter_trained_on_unsloths_copy_names_the_original(configure, tiny, tmp_path):
    """On a CPU, Unsloth swaps no model, so this starts from a run in which it had."""
    for name in ("acme/Tiny", "unsloth/tiny"):  # Relative folders stand in for names on the Hub.
        shutil.copytree(tiny, tmp_path / name)
    earlier = train(configure("earlier", steps=1, lora={"layers": 2}))
    earlier.write("config.json", earlier.config().model_dump(mode="json") | {"model": "acme/Tiny"})
    stored = json.loads((earlier.adapter / "adapter_config.json").read_text())
    stored["base_model_name_or_path"] = "unsloth/tiny"
    earlier.write("adapter/adapter_config.json", stored)
    config = configure(model=str(earlier.adapter), backend="unsloth", steps=1, lora={"layers": 2})
    run_each([config], beside("unsloth") | {"HF_HUB_OFFLINE": "1"}, tmp_path)
    saved = json.loads(Path(config.output, "adapter", "adapter_config.json").read_text())
    assert saved["base_model_name_or_path"] == "acme/Tiny"


def test_the_notebooks_t4_recipe_runs_to_its_end_under_unsloth(tiny, tmp_path, monkeypatch):
    for name, value in (beside("unsloth") | {"CUDA_VISIBLE_DEVICES": ""}).items():
        monkeypatch.setenv(name, value)
    model = shutil.copytree(tiny, tmp_path / "model")  # A token a byte makes prompts long.
    shape = json.loads((model / "config.json").read_text()) | {"max_position_embeddings": 8192}
    (model / "config.json").write_text(json.dumps(shape))
    changes = {"model": str(model), "backend": "unsloth", "precision": "float32", "context": 8192}
    changes |= {"max_tokens": 4, "max_level": 1, "groups": 1, "group_size": 2}
    changes |= {"warmup": {"episodes": 2, "steps": 1, "batch_size": 2}, "lora": {"layers": 2}}
    settings = f"RECIPE, STEPS, WARMUP_ROUNDS, EPISODES, CHANGES = 't4', 1, 1, 1, {changes}"
    run = run_notebook(settings, tmp_path)
    assert (run.config().backend, run.config().load_in_4bit) == ("unsloth", True)
    assert run.rows("warmup.jsonl")[0]["grad_norm"] > 0
    assert [(row["episodes"], row["turns"]) for row in run.rows()] == [(2, 1)]


def test_unsloths_banner_stays_out_of_eval_json(tmp_path):
    (tmp_path / "with_unsloth.py").write_text(Path(FLAWED).read_text() + "import unsloth")
    flags = ["--json", "--env=logic_maze", "--episodes=1", "--plugin=with_unsloth.py"]
    done = run_forgerl("eval", *flags, env=beside("unsloth"), cwd=tmp_path)
    assert "Unsloth" in done.stderr and json.loads(done.stdout)["episodes"] == 1


def test_the_adapters_run_on_the_newest_trl():
    command = [sys.executable, "-m", "pytest", "-q", "-m", "", HERE / "test_trl_adapters.py"]
    assert subprocess.run(command, env=beside("trl"), cwd=ROOT, check=False).returncode == 0

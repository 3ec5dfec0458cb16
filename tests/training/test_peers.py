"""Run by tests/peers.sh, which installs the other versions."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import torch
from packaging.version import Version

from forgerl_training.run import train
from forgerl_training.run_folder import RunFolder
from support import ROOT, require

pytestmark = pytest.mark.peers
HERE = Path(__file__).parent
UNSLOTH_ON_CPU = {
    "UNSLOTH_COMPILE_DISABLE": "1",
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


def test_the_adapters_run_on_the_newest_trl():
    command = [sys.executable, "-m", "pytest", "-q", "-m", "", HERE / "test_trl_adapters.py"]
    assert subprocess.run(command, env=beside("trl"), cwd=ROOT, check=False).returncode == 0

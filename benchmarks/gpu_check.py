"""A few updates on the CUDA path, with their peak memory and speed, printed as JSON.

Where the model cannot be downloaded, random weights of its shape stand in: memory and speed per
token are then realistic, and rewards mean nothing. `--device cpu` only checks the script itself.
"""

import argparse
import json
import resource
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
import yaml

from forgerl_training.config import RunConfig, parse_config
from forgerl_training.errors import TrainingError
from forgerl_training.grpo.rollouts import Group
from forgerl_training.hooks import Hook, Session
from forgerl_training.model.backend import resolve
from forgerl_training.model.decisions import Sample
from forgerl_training.run import train

CONFIG = Path(__file__).parent.parent / "training" / "configs" / "forge_t4.yaml"
# Qwen2.5-Coder-3B-Instruct: 3.09 billion parameters.
SHAPE = {
    "vocab_size": 151_936,
    "hidden_size": 2048,
    "intermediate_size": 11_008,
    "num_hidden_layers": 36,
    "num_attention_heads": 16,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
}


class TokenCount(Hook):
    def samples(self, session: Session, step: int, groups: Sequence[Group]) -> list[Sample]:
        decisions = [t.decision for group in groups for r in group.rollouts for t in r.turns]
        self._tokens = sum(len(d.prompt) + d.length for d in decisions)
        return []

    def after_update(self, session: Session, step: int, row: dict[str, Any]) -> None:
        row["tokens"] = self._tokens


def reachable(model: str) -> bool:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return Path(model).is_dir() or bool(hf_hub_download(model, "config.json"))
    except (OSError, EntryNotFoundError):
        return False


def write_random_model(folder: Path, shape: dict[str, Any]) -> str:
    """With a tokenizer fitted to Forge's rules, so that prompts are about as long as usual."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast, Qwen2Config

    from forgerl_envs.forge.views import COMPACT_PREFIX

    core = ByteLevelBPETokenizer()
    core.train_from_iterator([COMPACT_PREFIX], min_frequency=1, show_progress=False)
    folder.mkdir()
    core.save(str(folder / "tokenizer.json"))
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), eos_token="<|end|>", pad_token="<|pad|>"
    )
    tokenizer.save_pretrained(folder)
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    model = AutoModelForCausalLM.from_config(Qwen2Config(**shape, **ids), dtype=torch.float16)
    model.save_pretrained(folder)
    return str(folder)


def check(config: RunConfig, shape: dict[str, Any] = SHAPE) -> dict[str, Any]:
    config, explanation = resolve(config)
    if config.backend == "unsloth":
        import unsloth  # noqa: F401  It must come before transformers.
    real = reachable(str(config.model))
    with tempfile.TemporaryDirectory() as scratch:
        model = config.model if real else write_random_model(Path(scratch, "model"), shape)
        run = config.with_changes(model=model, output=f"{scratch}/run", warmup={"rounds": 0})
        rows = train(run, [TokenCount()]).rows()
    cuda = config.device == "cuda"
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    host *= 1 if sys.platform == "darwin" else 1024
    return {
        "device": torch.cuda.get_device_name() if cuda else config.device,
        "back_end": explanation,
        "weights": config.model if real else f"random, in the shape of {config.model}",
        "peak_gpu_gib": torch.cuda.max_memory_reserved() / 2**30 if cuda else None,
        "peak_host_gib": host / 2**30,
        "seconds_per_update": fmean(row["seconds"] for row in rows),
        "tokens_per_second": sum(r["tokens"] for r in rows) / sum(r["seconds"] for r in rows),
        "grad_norms": [row["grad_norm"] for row in rows],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--model")
    parser.add_argument("--backend", choices=["auto", "unsloth", "transformers"], default="auto")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    flags = {key: value for key, value in vars(parser.parse_args()).items() if value is not None}
    config = parse_config(yaml.safe_load(CONFIG.read_text())["training"])
    try:
        # Random weights never make a legal move, so only the entropy term gives a gradient.
        report = check(config.with_changes(entropy=0.01, **flags))
    except TrainingError as error:
        sys.exit(f"Error: {error}")
    print(json.dumps(report, indent=2))
    if not any(report["grad_norms"]):
        sys.exit("Error: no update had a finite, non-zero gradient.")


if __name__ == "__main__":
    main()

"""Counts the tokens that the T4 recipe's model reads at tier 3, and turns them into hours.

    python benchmarks/recipe_tokens.py [--backend unsloth]

The real trainer runs a few steps of `forge_t4.yaml`, with a tiny random model and a real tokenizer
in the recipe's place. Every token that enters the model is counted, padding included, and scaled to
the whole recipe and the notebook's two evaluations. It is the dearest case: every
reply fills `max_tokens`, no two are equal, every group is scored, and the untrained model plays to
the step limit. The trained model makes `tutor`'s moves. It exits with 1 above `MOST_HOURS`.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import torch

from forgerl import Client, Rollout
from forgerl.rollouts import Choice
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig
from forgerl_training.config_file import read_config
from forgerl_training.evaluation import evaluate
from forgerl_training.grpo.schedule import Timeline
from forgerl_training.hooks import Hook, Session
from forgerl_training.local_server import connect
from forgerl_training.model.actor import Actor
from forgerl_training.model.backend import SMALL_MODEL
from forgerl_training.policies import load_policy
from forgerl_training.run import train

RECIPE = Path(__file__).parent.parent / "training" / "configs" / "forge_t4.yaml"
TIER, EVALUATED_EPISODES, MOST_HOURS = 3, 40, 4
TOKENS_A_SECOND = {"forward": 3500, "trained": 1170}
"""Assumed for Qwen2.5-Coder-3B in 4 bits on a T4, and good to about 50%."""
WARMUP_STEPS, UPDATES, EPISODES = 4, 4, 2
"""What is really run."""
SHAPE = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
SHAPE |= {"num_attention_heads": 1, "num_key_value_heads": 1, "max_position_embeddings": 8192}


class Meter(Hook):
    """Counts what enters the embedding layer, for each part of the recipe."""

    def __init__(self) -> None:
        self.parts: dict[str, Counter[str]] = {}
        self._unassigned: Counter[str] = Counter()

    def start(self, session: Session, step: int) -> None:
        self.actor: Actor = session.actor
        self.actor.model.get_input_embeddings().register_forward_pre_hook(self._count)

    def after_warmup_step(self, session: Session, row: dict[str, Any]) -> None:
        self.assign("warm-up")

    def after_update(self, session: Session, step: int, row: dict[str, Any]) -> None:
        self.assign("updates")

    def assign(self, part: str) -> None:
        self.parts.setdefault(part, Counter()).update(self._unassigned)
        self._unassigned.clear()

    def _count(self, layer: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        self._unassigned["trained" if torch.is_grad_enabled() else "forward"] += inputs[0].numel()
        self._unassigned["decoding_passes"] += inputs[0].size(-1) == 1


def write_model(folder: str, tokenizer_name: str) -> None:
    from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

    tokenizer = AutoTokenizer.from_pretrained(tokenizer_name)
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=len(tokenizer), **SHAPE, **ids))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def count_training(recipe: RunConfig, meter: Meter, **changes: Any) -> None:
    source = recipe.environments[0]
    episodes = WARMUP_STEPS * recipe.warmup.batch_size
    short = recipe.with_changes(
        **changes,
        environments=[{"env": source.env, "params": source.params | {"level": TIER}}],
        warmup={"rounds": 1, "episodes": episodes, "steps": WARMUP_STEPS, "learning_rate": 1e-9},
        steps=UPDATES,
        entropy=1e-9,  # Random replies all earn 0, and would otherwise not be scored.
        device="cpu",
        precision="float32",
        load_in_4bit=False,
    )
    train(short, [meter])


def count_evaluations(client: Client, meter: Meter, max_tokens: int) -> None:
    """Only a reply's first token is drawn. To save minutes, the others are added unseen."""
    whole = {"env": "forge", "level": TIER, "view": "evidence", "split": "test"}
    meter.actor.config = meter.actor.config.with_changes(max_tokens=1)
    model = meter.actor.policy(Key(), temperature=0)
    with closing(load_policy("tutor")) as tutor:

        async def taught(rollout: Rollout) -> Choice:
            await model(rollout)
            return await tutor(rollout)

        for part, policy in {"evaluation before": model, "evaluation after": taught}.items():
            meter.actor.clear_cache()
            turns = evaluate(client, policy, whole, EPISODES).mean_steps.value * EPISODES
            meter.assign(part)
            meter.parts[part]["forward"] += round(turns * (max_tokens - 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["transformers", "unsloth"], default="transformers")
    parser.add_argument("--tokenizer", default=SMALL_MODEL)
    options, recipe, meter = parser.parse_args(), read_config(RECIPE), Meter()
    if options.backend == "unsloth":
        import unsloth  # noqa: F401  It must come before transformers.
    with connect(None) as client, tempfile.TemporaryDirectory() as scratch:
        write_model(model := f"{scratch}/model", options.tokenizer)
        place = {"url": client.url, "output": f"{scratch}/run"}
        count_training(recipe, meter, model=model, backend=options.backend, **place)
        count_evaluations(client, meter, recipe.max_tokens)
    scales = {
        "warm-up": Timeline(recipe).supervised / WARMUP_STEPS,
        "updates": recipe.steps / UPDATES,
    }
    total = 0.0
    for part, counted in meter.parts.items():
        scale = scales.get(part, EVALUATED_EPISODES / EPISODES)
        row: dict[str, float] = {kind: round(counted[kind] * scale) for kind in TOKENS_A_SECOND}
        row["hours"] = round(sum(row[kind] / r for kind, r in TOKENS_A_SECOND.items()) / 3600, 2)
        if part == "updates":  # An evaluation's depend on how many episodes are played at once.
            row["decoding_passes"] = round(counted["decoding_passes"] * scale)
        total += row["hours"]
        print(json.dumps({"part": part, **row}))
    print(json.dumps({"part": "all", "backend": options.backend, "hours": round(total, 2)}))
    if total > MOST_HOURS:
        sys.exit(f"Error: the recipe needs more than {MOST_HOURS} hours.")


if __name__ == "__main__":
    main()

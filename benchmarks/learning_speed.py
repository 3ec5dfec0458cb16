"""The CPU time of one multi-turn update with free generation: ours, and stock GRPOTrainer's.

Both train the same adapter on the same model and problems, as conversations with the same limit on
a reply. Each makes one update from the same weights, so the times include no cache from an earlier
one. The replies are drawn by different random numbers, so the sizes of both updates are printed.
"""

import argparse
import json
import tempfile
import time
from typing import Any

import torch
from peft import LoraConfig
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from forgerl import Client
from forgerl.trl import dataset, episode_reward, portable, rollout_func
from forgerl_training.config import RunConfig
from forgerl_training.grpo.groups import Assignment
from forgerl_training.hooks import Hook, Session
from forgerl_training.local_server import connect
from forgerl_training.model.backend import resolve
from forgerl_training.model.loading import load_actor
from forgerl_training.run import train

PROBLEMS = {"level": 1, "view": "compact", "tree_depth": 2}
ENV = "logic_maze"


class SameProblems(Hook):
    def plan(self, session: Session, step: int, planned: list[Assignment]) -> list[Assignment]:
        return [Assignment({"env": ENV, **PROBLEMS, "seed": n}) for n in range(len(planned))]


class Stopwatch(TrainerCallback):
    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.started = time.process_time()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.seconds = time.process_time() - self.started


def ours(config: RunConfig) -> dict[str, float]:
    (row,) = train(config, [SameProblems()]).rows()
    return {"cpu_seconds": row["cpu_seconds"], "replies": row["samples"], "tokens": row["tokens"]}


def stock(config: RunConfig, client: Client) -> dict[str, float]:
    masks: list[list[int]] = []

    def rollouts(prompts: list[Any], trainer: Any) -> dict[str, Any]:
        played = rollout_func(client)(prompts, trainer)
        masks.extend(played["env_mask"])
        return played

    adapter: LoraConfig = load_actor(config).model.active_peft_config
    arguments = GRPOConfig(
        f"{config.output}-stock",
        max_steps=1,
        num_generations=config.group_size,
        per_device_train_batch_size=config.group_size,
        gradient_accumulation_steps=config.groups,
        max_completion_length=config.max_tokens,
        model_init_kwargs={"dtype": getattr(torch, config.precision)},
        bf16=config.precision == "bfloat16",
        gradient_checkpointing=False,  # Its default would read everything once more.
        use_cpu=True,
        save_strategy="no",
        disable_tqdm=True,
    )
    trainer = portable(GRPOTrainer)(
        model=config.model,
        peft_config=adapter,
        train_dataset=dataset(client, ENV, size=config.groups, **PROBLEMS),
        rollout_func=rollouts,
        reward_funcs=episode_reward,
        args=arguments,
        callbacks=[stopwatch := Stopwatch()],
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    replies = sum(now > before for m in masks for before, now in zip([0, *m], m, strict=False))
    return {"cpu_seconds": stopwatch.seconds, "replies": replies, "tokens": sum(map(sum, masks))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--groups", type=int, default=1)
    parser.add_argument("--max-tokens", type=int, default=8)
    settings = {"device": "cpu", "decoding": "generate", "history": "conversation", "steps": 1}
    with connect(None) as client, tempfile.TemporaryDirectory() as scratch:
        config, _ = resolve(
            RunConfig(
                **vars(parser.parse_args()), **settings, url=client.url, output=f"{scratch}/a"
            )
        )
        found = {"forgerl": ours(config), "stock": stock(config, client)}
    ratio = found["forgerl"]["cpu_seconds"] / found["stock"]["cpu_seconds"]
    print(json.dumps(found | {"ratio": ratio}, indent=2))


if __name__ == "__main__":
    main()

"""Whole episodes as conversations, through TRL's rollout_func.

With `forgerl serve` running: python examples/trl_rollout_func.py [MODEL [STEPS]]
"""

import os
import sys

from trl import GRPOConfig, GRPOTrainer

from forgerl import Client
from forgerl.trl import dataset, episode_reward, portable, rollout_func

model = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 100

with Client(os.environ.get("FORGERL_URL", "http://127.0.0.1:8000")) as client:
    trainer = portable(GRPOTrainer)(
        model=model,
        train_dataset=dataset(client, "logic_maze", size=steps, level=1, view="compact"),
        rollout_func=rollout_func(client, max_turns=4),
        reward_funcs=episode_reward,
        args=GRPOConfig(
            "runs/trl_rollout_func", max_steps=steps, max_completion_length=8, bf16=False
        ),
    )
    trainer.train()

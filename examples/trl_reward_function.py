"""Single-turn puzzles as a dataset and a reward function.

With `forgerl serve` running: python examples/trl_reward_function.py [MODEL [STEPS]]
"""

import os
import sys

from trl import GRPOConfig, GRPOTrainer

from forgerl import Client
from forgerl.trl import dataset, portable, reward_function

model = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 100

with Client(os.environ.get("FORGERL_URL", "http://127.0.0.1:8000")) as client:
    trainer = portable(GRPOTrainer)(
        model=model,
        train_dataset=dataset(client, "rg/chain_sum", size=steps, level=1),
        reward_funcs=reward_function(client),
        args=GRPOConfig(
            "runs/trl_reward_function", max_steps=steps, max_completion_length=64, bf16=False
        ),
    )
    trainer.train()

"""Forge's single decisions with stock GRPOTrainer: a dataset and a reward function, and no more.

With `forgerl serve` running: python examples/trl_single_decisions.py [MODEL [STEPS]]
The model must name a fault now and then, or all replies to a faulty delivery earn 0 alike.
"""

import os
import sys

from peft import LoraConfig
from trl import GRPOConfig, GRPOTrainer

from forgerl import Client
from forgerl.trl import dataset, portable, reward_function

model = sys.argv[1] if len(sys.argv) > 1 else "Qwen/Qwen2.5-Coder-3B-Instruct"
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 100

with Client(os.environ.get("FORGERL_URL", "http://127.0.0.1:8000")) as client:
    decisions = dataset(client, "forge", size=steps, level=1, view="evidence", single_decision=True)
    trainer = portable(GRPOTrainer)(
        model=model,
        peft_config=LoraConfig(task_type="CAUSAL_LM", r=16, target_modules="all-linear"),
        train_dataset=decisions,
        reward_funcs=reward_function(client),
        args=GRPOConfig(
            "runs/trl_single_decisions",
            max_steps=steps,
            num_generations=4,
            per_device_train_batch_size=4,
            max_completion_length=160,
            learning_rate=2e-5,
            bf16=False,
        ),
    )
    trainer.train()

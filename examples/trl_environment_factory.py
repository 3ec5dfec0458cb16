"""Episodes played by tool calls, through TRL's environment_factory.

With `forgerl serve` running: python examples/trl_environment_factory.py [MODEL [STEPS]]
"""

import os
import sys

from trl import GRPOConfig, GRPOTrainer

from forgerl import Client
from forgerl.trl import dataset, environment_factory, portable

model = sys.argv[1] if len(sys.argv) > 1 else "Qwen/Qwen2.5-0.5B-Instruct"
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 100

with Client(os.environ.get("FORGERL_URL", "http://127.0.0.1:8000")) as client:
    trainer = portable(GRPOTrainer)(
        model=model,
        train_dataset=dataset(client, "logic_maze", size=steps, level=1, view="compact"),
        environment_factory=environment_factory(client),
        args=GRPOConfig(
            "runs/trl_environment_factory", max_steps=steps, max_completion_length=256, bf16=False
        ),
    )
    trainer.train()

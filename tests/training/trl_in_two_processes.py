"""One of two processes of a GRPO update. The first plays one turn, and the second three."""

import os
import sys

from trl import GRPOConfig, GRPOTrainer

from forgerl import Client
from forgerl.trl import dataset, episode_reward, portable, rollout_func

client = Client(sys.argv[2])
sizes = {"max_completion_length": 2, "per_device_train_batch_size": 2, "num_generations": 2}
trainer = portable(GRPOTrainer)(
    model=sys.argv[1],
    train_dataset=dataset(client, "forge", 2, view="compact"),
    rollout_func=rollout_func(client, max_turns=1 + 2 * int(os.environ["RANK"])),
    reward_funcs=episode_reward,
    args=GRPOConfig("run", max_steps=1, use_cpu=True, bf16=False, ddp_backend="gloo", **sizes),
)
calls, generate = [], trainer.model.generate
trainer.model.generate = lambda **options: calls.append(1) or generate(**options)
trainer.train()
print(f"generated {len(calls)} times")

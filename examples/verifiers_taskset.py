"""Episodes through verifiers' OpenEnv task set, all on this machine.

With `forgerl serve` running: python examples/verifiers_taskset.py MODEL_URL MODEL
"""

import asyncio
import os
import sys

from verifiers.v1.clients import ModelContext
from verifiers.v1.configs.client import EvalClientConfig
from verifiers.v1.tasksets.openenv import OpenEnvConfig, OpenEnvEnv, OpenEnvEnvConfig

tasks = OpenEnvConfig(
    id="openenv",
    base_url=os.environ.get("FORGERL_URL", "http://127.0.0.1:8000"),
    resets=[{"env": "logic_maze", "seed": seed} for seed in range(2)],
)
# verifiers' default runtime is a remote sandbox.
player = {"harness": {"id": "null"}, "runtime": {"type": "subprocess"}}
env = OpenEnvEnv(OpenEnvEnvConfig(taskset=tasks, player=player))
endpoint = EvalClientConfig(base_url=sys.argv[1], api_key_var="OPENAI_API_KEY")


async def main() -> None:
    async with env.serving():
        for task in env.taskset.load():
            episode = await env.run_episode(task, ModelContext(sys.argv[2], endpoint))
            print([trace.reward for trace in episode.traces], episode.errors)


asyncio.run(main())

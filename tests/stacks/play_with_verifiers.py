"""Runs in verifiers' own virtual environment: its task set and loop, with given replies."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

from verifiers.v1.tasksets.openenv import OpenEnvConfig, OpenEnvEnv, OpenEnvEnvConfig


class Player:
    """Stands in for the agent, whose harness would install programs and call a model."""

    def __init__(self, replies):
        self.replies, self.rewards = iter(replies), {}
        self.trace = SimpleNamespace(record_reward=self.rewards.__setitem__)

    @asynccontextmanager
    async def interaction(self, task):
        yield self

    async def turn(self, payload):
        assert json.loads(payload)["observation"]["prompt"]
        return SimpleNamespace(terminated=False, last_reply=next(self.replies))


async def main(url, games):
    tasks = OpenEnvConfig(id="openenv", base_url=url, resets=[reset for reset, _ in games])
    local = {"harness": {"id": "null"}, "runtime": {"type": "subprocess"}}
    env = OpenEnvEnv(OpenEnvEnvConfig(taskset=tasks, player=local))
    players = [Player(replies) for _, replies in games]
    for task, player in zip(env.taskset.load(), players, strict=True):
        await env.run(task, SimpleNamespace(player=player))
    print(json.dumps([player.rewards["openenv_reward"] for player in players]))


asyncio.run(main(sys.argv[1], json.load(sys.stdin)))

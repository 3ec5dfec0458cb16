"""What many tests share."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from forgerl_envs.catalog.registry import start
from forgerl_envs.core.runner import Runner
from forgerl_envs.keyed import Key

ROOT = Path(__file__).parent.parent
FORGERL = [sys.executable, "-m", "forgerl_cli"]
TOYS = str(ROOT / "tests" / "plugins" / "toys.py")
FLAWED = str(ROOT / "tests" / "plugins" / "flawed.py")
VERSIONED = str(ROOT / "tests" / "plugins" / "versioned.py")
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def require(available, reason):
    """Skip a test whose toolchain or model is missing; in CI, fail it."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def run_forgerl(*arguments, env=None, cwd=None):
    """Run the real command."""
    command = [*FORGERL, *map(str, arguments)]
    variables = {**os.environ, **(env or {})}
    return subprocess.run(command, capture_output=True, text=True, env=variables, cwd=cwd)


def wait_until(condition, seconds=60):
    """The time limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


class Local:
    """Plays episodes in process, without async in the test."""

    def __init__(self, settings=None):
        self._loop = asyncio.new_event_loop()
        self.runner = Runner(settings)

    def run(self, awaitable):
        return self._loop.run_until_complete(awaitable)

    def reset(self, env, **params):
        return self.run(start(self.runner, env, **params))

    def step(self, episode, *texts):
        for text in texts:
            episode = self.run(episode.step(text, self.runner))
        return episode

    def best_reply(self, episode):
        return self.run(episode.best_reply(self.runner))

    def finish(self, episode, policy="oracle"):
        """Play to the end under a policy: a name, or a function of the observation and a key."""
        if isinstance(policy, str) and policy != "oracle":
            policy = episode.env.guess if policy == "random" else episode.env.policies[policy]
        while not episode.done:
            key = Key().fold("policy", episode.params.seed, len(episode.steps))
            oracle = policy == "oracle"
            text = self.best_reply(episode) if oracle else policy(episode.observation(), key)
            episode = self.step(episode, text)
        return episode

    def play(self, env, policy="oracle", **params):
        return self.finish(self.reset(env, **params), policy)

    def close(self):
        self.run(self.runner.aclose())
        self._loop.close()

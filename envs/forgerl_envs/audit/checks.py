"""What a check is, and the few things that all checks do."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from forgerl_envs.core.declaration import ScriptedPolicy
from forgerl_envs.core.environment import Environment
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Runner
from forgerl_envs.keyed import Key

_EMPTY = ("no_rows", "no_tasks")
ENDLESS = 1000
"""An episode that lasts this many steps is taken never to end."""


class AuditFailure(Exception):
    """Says what was seen, on which seed and level, and the likely fix."""


@dataclass(frozen=True)
class AuditScope:
    seeds: int = 3
    """How many seeds a check plays for each case. One that needs a mean may take a multiple."""
    levels: tuple[int, ...] | None = None
    """None: all of them."""

    def levels_of(self, env: Environment[Any, Any]) -> list[int]:
        asked = self.levels or range(1, env.levels + 1)
        return sorted({min(level, env.levels) for level in asked})


Check = Callable[[Any, Runner, AuditScope], Awaitable[str]]
"""Given an environment, returns one line on what it saw, or raises `AuditFailure`."""


@dataclass(frozen=True)
class Outcome:
    env: str
    check: str
    passed: bool
    detail: str


async def begin(env: Environment[Any, Any], runner: Runner, **params: Any) -> Episode:
    return await Episode.start(env, env.parse({**env.settings, "env": env.name, **params}), runner)


async def begin_if_any(env: Environment[Any, Any], runner: Runner, **params: Any) -> Episode | None:
    """None for a split that holds no problem, as a data set's may."""
    try:
        return await begin(env, runner, **params)
    except RequestError as error:
        if error.code not in _EMPTY:
            raise
        return None


Player = Callable[[Episode, Runner], Awaitable[str]]


async def oracle(episode: Episode, runner: Runner) -> str:
    """The best reply, or else a guess that is the same for equal prompts."""
    if episode.env.has_oracle:
        return await episode.best_reply(runner)
    return episode.env.guess(episode.observation(), Key().fold("audit", len(episode.steps)))


def scripted(policy: ScriptedPolicy) -> Player:
    async def decide(episode: Episode, runner: Runner) -> str:
        key = Key().fold("audit", episode.params.seed, len(episode.steps))
        return policy(episode.observation(), key)

    return decide


async def guesser(episode: Episode, runner: Runner) -> str:
    return await scripted(episode.env.guess)(episode, runner)


def saying(text: str) -> Player:
    async def say(episode: Episode, runner: Runner) -> str:
        return text

    return say


async def play(episode: Episode, player: Player, runner: Runner) -> list[Episode]:
    """The episode at each step, from the one given to its end."""
    history = [episode]
    while not episode.done:
        if len(history) > ENDLESS:
            raise failure(episode, f"it has not ended after {ENDLESS} steps. Give it a step limit.")
        episode = await episode.step(await player(episode, runner), runner)
        history.append(episode)
    return history


def failure(episode: Episode, what: str) -> AuditFailure:
    params = episode.params.to_record()
    usual = {"env": params["env"], "split": "train", "view": "full"}
    where = ", ".join(f"{key}={value}" for key, value in params.items() if usual.get(key) != value)
    return AuditFailure(f"With {where}: {what}")

"""The one loop that plays an episode, for evaluation, training and the adapters."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from forgerl import blocking
from forgerl.async_client import AsyncEpisode
from forgerl.batching import Batcher
from forgerl.client import Client, Episode
from forgerl.wire import Observation, Result

T = TypeVar("T")


@dataclass(frozen=True)
class Decision:
    """A policy's reply. A model's may carry its tokens, so that none is ever encoded again."""

    text: str
    token_ids: Sequence[int] = ()
    logprobs: Sequence[float] = ()
    weights_version: int | None = None


@dataclass(frozen=True, slots=True)
class Turn:
    observation: Observation
    """What the policy was answering."""
    decision: Decision
    reward: float
    rewards: Mapping[str, float]


@dataclass(eq=False)
class Rollout:
    """An episode and the turns played in it. It is hashable, for state that a policy keeps."""

    episode: Episode | AsyncEpisode
    turns: list[Turn] = field(default_factory=list)

    @property
    def observation(self) -> Observation:
        return self.episode.observation

    @property
    def total_reward(self) -> float:
        return float(sum(turn.reward for turn in self.turns))

    def messages(self) -> list[dict[str, str]]:
        """The conversation so far: the first prompt, then each reply and the update after it."""
        first, *later = (*(turn.observation for turn in self.turns), self.observation)
        messages = [{"role": "user", "content": first.prompt}]
        for turn, seen in zip(self.turns, later, strict=True):
            messages.append({"role": "assistant", "content": turn.decision.text})
            messages.append({"role": "user", "content": seen.update})
        return messages


Choice = Decision | str | None
"""None stops the rollout before the episode's end."""
Policy = Callable[[Rollout], Awaitable[Choice]]


async def rollout(
    episode: Episode | AsyncEpisode, policy: Policy, max_turns: int | None = None
) -> Rollout:
    """Play until the episode ends, the policy returns None, or `max_turns` have been played.

    Run many at once: steps that are ready together go to the server in one request. A failure
    raises `ForgeRLError`, and never becomes a reward.
    """
    played, step = Rollout(episode), _step_batcher(episode)
    while not episode.done and len(played.turns) != max_turns:
        seen, choice = episode.observation, await policy(played)
        if choice is None:
            break
        decision = Decision(choice) if isinstance(choice, str) else choice
        result = await step((episode, decision.text))
        played.turns.append(Turn(seen, decision, result.reward, result.observation.rewards))
    return played


def batched(decide: Callable[[list[Rollout]], Sequence[Choice]]) -> Policy:
    """A policy from a blocking function that decides for many rollouts at once, as a model does."""

    async def handle(rollouts: list[Rollout]) -> Sequence[Choice]:
        return await blocking.call(partial(decide, rollouts))

    return Batcher(handle, serial=True)


def play(
    episodes: Iterable[Episode], policy: Policy, max_turns: int | None = None
) -> list[Rollout]:
    """`rollout` for many episodes at once, from blocking code. The first failure raises."""
    return blocking.run(together(rollout(episode, policy, max_turns) for episode in episodes))


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """`asyncio.gather`, but the first failure cancels the rest."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


# An entry lives as long as a rollout holds it, which keeps its client and its loop alive too.
_batchers: WeakValueDictionary[tuple[int, int], Batcher[Any, Result]] = WeakValueDictionary()


def _step_batcher(episode: Episode | AsyncEpisode) -> Batcher[Any, Result]:
    client = episode.client
    handle: Callable[..., Any] = client.step_batch
    if isinstance(client, Client):
        handle = partial(asyncio.to_thread, handle)
    return _batchers.setdefault((id(client), id(asyncio.get_running_loop())), Batcher(handle))

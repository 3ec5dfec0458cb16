"""Playing many episodes to their end, a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from forgerl import Client, Episode, ForgeRLError, Observation, Record, Rollout, rollouts
from forgerl_training.policies import Policy

T = TypeVar("T")
WIDTH = 64
"""Episodes in play at once."""


@dataclass(frozen=True)
class Played:
    record: Record
    last: Observation
    total_reward: float

    @property
    def success(self) -> bool:
        return bool(self.last.success)


def play(
    client: Client,
    policy: Policy,
    resets: Sequence[Mapping[str, Any]],
    samples: int = 1,
    prefaces: Sequence[str] | None = None,
) -> Iterator[list[Played]]:
    """For each reset, in order, its samples. A failure raises: no episode is scored by default.

    A preface stands before every prompt that the policy sees of that reset's episodes.
    """
    per_batch = max(getattr(policy, "width", WIDTH) // samples, 1)
    for start in range(0, len(resets), per_batch):
        firsts = _unwrap(client.reset_batch(resets[start : start + per_batch]))
        groups = [[first, *(first.fork(samples - 1) if samples > 1 else ())] for first in firsts]
        episodes = [episode for group in groups for episode in group]
        leads = (prefaces or [""] * len(resets))[start : start + per_batch]
        preface = {e: lead for g, lead in zip(groups, leads, strict=True) for e in g}
        rollouts.play(episodes, _deciding(policy, preface))
        client.free(episodes)
        for group in groups:
            yield [Played(e.record(), e.observation, e.total_reward) for e in group]


def _deciding(policy: Policy, prefaces: Mapping[Episode, str]) -> rollouts.Policy:
    def act(playing: list[Rollout]) -> list[str]:
        return policy.act([cast(Episode, each.episode) for each in playing])

    decide: rollouts.Policy = getattr(policy, "decide", None) or rollouts.batched(act)
    # A policy keeps its state by episode or by rollout, so each has one copy for all its turns.
    copies = {episode: Rollout(copy(episode)) for episode, preface in prefaces.items() if preface}

    async def with_preface(played: Rollout) -> rollouts.Choice:
        episode = cast(Episode, played.episode)
        if episode not in copies:
            return await decide(played)

        def prefaced(seen: Observation) -> Observation:
            return seen.model_copy(update={"prompt": prefaces[episode] + seen.prompt})

        shown, now = copies[episode], prefaced(episode.observation)
        shown.episode.result = episode.result.model_copy(update={"observation": now})
        shown.turns = [replace(t, observation=prefaced(t.observation)) for t in played.turns]
        return await decide(shown)

    return with_preface


def _unwrap(outcomes: Sequence[T | ForgeRLError]) -> list[T]:
    results = []
    for outcome in outcomes:
        if isinstance(outcome, ForgeRLError):
            raise outcome
        results.append(outcome)
    return results

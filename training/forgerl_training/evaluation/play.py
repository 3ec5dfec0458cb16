"""Playing many episodes to their end, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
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
    per_batch = max(WIDTH // samples, 1)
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
    as_seen = _with_prefaces(prefaces)

    def decide(playing: list[Rollout]) -> list[str]:
        return policy.act([as_seen(cast(Episode, each.episode)) for each in playing])

    return rollouts.batched(decide)


def _with_prefaces(prefaces: Mapping[Episode, str]) -> Callable[[Episode], Episode]:
    stand_ins = {episode: copy(episode) for episode, preface in prefaces.items() if preface}

    def as_seen(episode: Episode) -> Episode:
        if episode not in stand_ins:
            return episode
        prompt = prefaces[episode] + episode.observation.prompt
        seen = episode.observation.model_copy(update={"prompt": prompt})
        stand_ins[episode].result = episode.result.model_copy(update={"observation": seen})
        return stand_ins[episode]

    return as_seen


def _unwrap(outcomes: Sequence[T | ForgeRLError]) -> list[T]:
    results = []
    for outcome in outcomes:
        if isinstance(outcome, ForgeRLError):
            raise outcome
        results.append(outcome)
    return results

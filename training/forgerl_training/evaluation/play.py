"""Playing many episodes to their end, a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from forgerl import Client, ForgeRLError, Rollout, blocking
from forgerl.rollouts import Policy, together
from forgerl_training.policies import NamedPolicy

T = TypeVar("T")


def play(
    client: Client,
    policy: Policy,
    resets: Sequence[Mapping[str, Any]],
    samples: int = 1,
    prefaces: Sequence[str] | None = None,
) -> Iterator[list[Rollout]]:
    """For each reset, in order, its samples. A failure raises: no episode is scored by default.

    A preface stands before every prompt that the policy sees of that reset's episodes.
    """
    width = policy.width if isinstance(policy, NamedPolicy) else NamedPolicy.width
    per_batch = max(width // samples, 1)
    for start in range(0, len(resets), per_batch):
        firsts = _unwrap(client.reset_batch(resets[start : start + per_batch]))
        forks = [[first, *(first.fork(samples - 1) if samples > 1 else ())] for first in firsts]
        groups = [
            [
                Rollout(
                    episode, place=(number, place), preface=prefaces[number] if prefaces else ""
                )
                for place, episode in enumerate(episodes)
            ]
            for number, episodes in enumerate(forks, start)
        ]
        blocking.run(together(rollout.play(policy) for group in groups for rollout in group))
        client.free([episode for episodes in forks for episode in episodes])
        yield from groups


def _unwrap(outcomes: Sequence[T | ForgeRLError]) -> list[T]:
    results = []
    for outcome in outcomes:
        if isinstance(outcome, ForgeRLError):
            raise outcome
        results.append(outcome)
    return results

"""Playing groups of episodes: several rollouts of each reset, whose returns GRPO compares."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from forgerl import Client, Episode, ForgeRLError, RequestRefused, blocking
from forgerl.batching import Batcher
from forgerl.rollouts import Choice, Policy, Rollout, Turn, together

INVALID = "invalid_action"
"""The reward component that marks a reply as invalid."""


@dataclass(frozen=True)
class Assignment:
    """What one group plays."""

    params: Mapping[str, Any]
    """Reset parameters, with `env` and `seed`."""
    preface: str = ""
    """Shown to the policy before every prompt."""
    source: int | None = None
    """Its place in the config's `environments`, if it was drawn from there."""


@dataclass(frozen=True)
class Group:
    """Finished episodes that were forked from one reset."""

    assignment: Assignment
    rollouts: Sequence[Rollout]

    @property
    def env(self) -> str:
        return self.rollouts[0].observation.env


@dataclass(frozen=True)
class Round:
    """The groups that were played together, and what was lost."""

    groups: list[Group]
    failures: list[str]
    """The error of each group that was dropped for a failure of the server."""
    too_long: int
    """Episodes left out of their groups, because a prompt did not fit the model's context."""
    server_seconds: float
    """How long the policy had nothing to do but wait."""
    rollouts: Sequence[Rollout] = ()
    """Those of `groups`, and those that were too long, in the order of their places."""


def was_cut_short(rollout: Rollout) -> bool:
    """Whether it repeated an invalid reply. Its last turn then holds the later steps' rewards."""
    return len(rollout.turns) < rollout.observation.step_count


def play(
    client: Client,
    policy: Policy,
    assignments: Sequence[Assignment],
    size: int,
    max_invalid: int = 0,
) -> Round:
    """Play `size` episodes of each assignment. Neither an outage nor a lack of room is a reward.

    A group that meets a failure which the client's retries did not fix is dropped whole. An
    episode in which the policy returns None is left out of its group. A request that the server
    refuses raises `RequestRefused`.

    After `max_invalid` invalid replies in a row, the last is sent again until the episode ends,
    without asking the policy. So the episode earns what going on that way earns, and a curriculum
    counts it.
    """
    started, deciding = time.perf_counter(), 0.0
    opened = client.reset_groups([assignment.params for assignment in assignments], size)
    failures = {n: error for n, error in enumerate(opened) if isinstance(error, ForgeRLError)}
    rollouts = [
        Rollout(episode, place=(number, place), preface=assignments[number].preface)
        for number, episodes in enumerate(opened)
        if not isinstance(episodes, ForgeRLError)
        for place, episode in enumerate(episodes)
    ]
    repeating_from: dict[Rollout, int] = {}

    async def decide(rollout: Rollout) -> Choice:
        if max_invalid and _only_invalid(rollout.turns, max_invalid):
            repeating_from.setdefault(rollout, len(rollout.turns))
        if rollout in repeating_from:
            return rollout.turns[-1].decision
        return None if rollout.place[0] in failures else await policy(rollout)

    async def decide_together(playing: list[Rollout]) -> list[Choice]:
        """Episodes advance in step, so that they end in the same order in every run."""
        nonlocal deciding
        since = time.perf_counter()
        choices = await together(map(decide, playing))
        deciding += time.perf_counter() - since
        return choices

    async def play_one(rollout: Rollout, in_step: Policy) -> None:
        try:
            await rollout.play(in_step)
        except ForgeRLError as error:
            failures[rollout.place[0]] = error

    in_step = Batcher(decide_together, serial=True)
    try:
        blocking.run(together(play_one(rollout, in_step) for rollout in rollouts))
    finally:
        client.free([cast(Episode, rollout.episode) for rollout in rollouts])
    for failure in failures.values():
        if isinstance(failure, RequestRefused):
            raise failure
    for rollout, count in repeating_from.items():
        rollout.turns[count - 1 :] = [_merged(rollout.turns[count - 1 :])]
    sound = [rollout for rollout in rollouts if rollout.place[0] not in failures]
    finished: dict[int, list[Rollout]] = {}
    for rollout in sound:
        if rollout.episode.done:
            finished.setdefault(rollout.place[0], []).append(rollout)
    return Round(
        [Group(assignments[number], members) for number, members in finished.items()],
        [failure.message for failure in failures.values()],
        sum(not rollout.episode.done for rollout in sound),
        time.perf_counter() - started - deciding,
        sound,
    )


def _only_invalid(turns: Sequence[Turn], count: int) -> bool:
    return len(turns) >= count and all(INVALID in turn.rewards for turn in turns[-count:])


def _merged(turns: Sequence[Turn]) -> Turn:
    """The first turn, with the rewards of all."""
    names = dict.fromkeys(name for turn in turns for name in turn.rewards)
    rewards = {name: sum(turn.rewards.get(name, 0.0) for turn in turns) for name in names}
    return replace(turns[0], reward=sum(turn.reward for turn in turns), rewards=rewards)

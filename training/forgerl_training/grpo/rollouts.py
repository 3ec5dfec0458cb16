"""Playing groups of episodes, each with the client's `rollout`."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from forgerl import Client, Episode, ForgeRLError, RequestRefused, blocking, rollouts
from forgerl.wire import Observation, Record
from forgerl_envs.keyed import Key
from forgerl_training.model.decisions import Decision

INVALID = "invalid_action"
"""The reward component that marks a reply as invalid."""


@dataclass(frozen=True, slots=True)
class Situation:
    """What a policy is asked to reply to."""

    episode: Episode
    observation: Observation
    key: Key
    earlier: Decision | None
    """Its previous decision in this episode."""


Decide = Callable[[Sequence[Situation]], Sequence[Decision]]


@dataclass(frozen=True)
class Assignment:
    """What one group plays."""

    params: Mapping[str, Any]
    """Reset parameters, with `env` and `seed`."""
    preface: str = ""
    """Shown to the policy before every prompt."""
    source: int | None = None
    """Its place in the config's `environments`, if it was drawn from there."""


@dataclass(frozen=True, slots=True)
class Turn:
    observation: Observation
    """What the policy saw."""
    decision: Decision
    reward: float
    rewards: Mapping[str, float]


@dataclass(frozen=True)
class Rollout:
    turns: Sequence[Turn]
    final: Observation
    record: Record
    cut_short: bool = False
    """It repeated invalid replies. Its last turn also holds the rewards of the steps after it."""

    @property
    def total(self) -> float:
        return sum(turn.reward for turn in self.turns)


@dataclass(frozen=True)
class Group:
    """Finished episodes that were forked from one reset."""

    assignment: Assignment
    rollouts: Sequence[Rollout]

    @property
    def env(self) -> str:
        return self.rollouts[0].final.env


@dataclass(frozen=True)
class Played:
    groups: list[Group]
    failures: list[str]
    """Why each missing group was dropped."""
    server_seconds: float
    """How long the policy had nothing to do but wait."""


@dataclass(eq=False)
class _ActiveGroup:
    assignment: Assignment
    episodes: list["_ActiveEpisode"] = field(default_factory=list)
    failure: ForgeRLError | None = None


@dataclass(eq=False)
class _ActiveEpisode:
    group: _ActiveGroup
    episode: Episode
    key: Key
    decisions: list[tuple[Observation, Decision]] = field(default_factory=list)
    turns: Sequence[rollouts.Turn] = ()

    def situation(self) -> Situation:
        seen, preface = self.episode.observation, self.group.assignment.preface
        if preface:
            seen = seen.model_copy(update={"prompt": preface + seen.prompt})
        earlier = self.decisions[-1][1] if self.decisions else None
        return Situation(self.episode, seen, self.key.fold(len(self.decisions)), earlier)

    def rollout(self) -> Rollout:
        pairs = zip(self.decisions, self.turns, strict=False)
        turns = [Turn(*decided, turn.reward, turn.rewards) for decided, turn in pairs]
        if cut_short := len(turns) < len(self.turns):
            rest = self.turns[len(turns) - 1 :]
            names = dict.fromkeys(name for turn in rest for name in turn.rewards)
            rewards = {name: sum(turn.rewards.get(name, 0.0) for turn in rest) for name in names}
            turns[-1] = replace(turns[-1], reward=sum(t.reward for t in rest), rewards=rewards)
        return Rollout(turns, self.episode.observation, self.episode.record(), cut_short)


def play(
    client: Client,
    decide: Decide,
    assignments: Sequence[Assignment],
    size: int,
    key: Key,
    max_invalid: int = 0,
) -> Played:
    """A group that meets a failure which the client's retries did not fix is dropped whole.

    A request that the server refuses raises `RequestRefused`. After `max_invalid` invalid replies
    in a row, the last is sent again until the episode ends, without asking the policy. So
    the episode earns what going on that way earns, and a curriculum counts it.
    """
    started, deciding = time.perf_counter(), 0.0
    groups = _reset(client, assignments, size, key)
    active = {each.episode: each for group in groups for each in group.episodes}

    def decide_for(playing: list[rollouts.Rollout]) -> list[rollouts.Choice]:
        nonlocal deciding
        since = time.perf_counter()
        choices: dict[rollouts.Rollout, rollouts.Choice] = dict.fromkeys(playing)
        asked: dict[rollouts.Rollout, Situation] = {}
        for each in playing:
            state = active[cast(Episode, each.episode)]
            repeating = len(each.turns) > len(state.decisions)
            if repeating or (max_invalid and _only_invalid(each.turns, max_invalid)):
                choices[each] = each.turns[-1].decision
            elif not state.group.failure:
                asked[each] = state.situation()
        decisions = decide(list(asked.values())) if asked else []
        for (each, situation), decision in zip(asked.items(), decisions, strict=True):
            active[situation.episode].decisions.append((situation.observation, decision))
            choices[each] = rollouts.Decision(decision.text, decision.tokens, decision.log_probs)
        deciding += time.perf_counter() - since
        return list(choices.values())

    async def play_one(state: _ActiveEpisode, policy: rollouts.Policy) -> None:
        try:
            state.turns = (await rollouts.rollout(state.episode, policy)).turns
        except ForgeRLError as error:
            state.group.failure = error

    policy = rollouts.batched(decide_for)
    try:
        blocking.run(rollouts.together(play_one(state, policy) for state in active.values()))
    finally:
        client.free(list(active))
    failures = [group.failure for group in groups if group.failure]
    for failure in failures:
        if isinstance(failure, RequestRefused):
            raise failure
    whole = [
        Group(group.assignment, [each.rollout() for each in group.episodes])
        for group in groups
        if not group.failure
    ]
    waited = time.perf_counter() - started - deciding
    return Played(whole, [failure.message for failure in failures], waited)


def _only_invalid(turns: Sequence[rollouts.Turn], count: int) -> bool:
    return len(turns) >= count and all(INVALID in turn.rewards for turn in turns[-count:])


def _reset(
    client: Client, assignments: Sequence[Assignment], size: int, key: Key
) -> list[_ActiveGroup]:
    groups = [_ActiveGroup(assignment) for assignment in assignments]
    opened = client.reset_groups([assignment.params for assignment in assignments], size)
    for number, (group, episodes) in enumerate(zip(groups, opened, strict=True)):
        if isinstance(episodes, ForgeRLError):
            group.failure = episodes
            continue
        group.episodes = [
            _ActiveEpisode(group, episode, key.fold(number).fold(place))
            for place, episode in enumerate(episodes)
        ]
    return groups

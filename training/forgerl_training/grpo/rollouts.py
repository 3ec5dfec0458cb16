"""Playing groups of episodes through the client, with the player seeing each observation."""

import time
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from forgerl import Client, Episode, ForgeRLError, RequestRefused
from forgerl.wire import Observation, Record
from forgerl_envs.keyed import Key
from forgerl_training.model.decisions import Decision

Decide = Callable[[Sequence[Episode], Sequence[Observation], Sequence[Key]], Sequence[Decision]]
# Yields a call to the server, and is sent what the call returned.
_Lane = Generator[Callable[[], Any], Any, None]


@dataclass(frozen=True)
class Assignment:
    """What one group plays."""

    params: Mapping[str, Any]
    """Reset parameters, with `env` and `seed`."""
    preface: str = ""
    """Shown to the player before every prompt."""
    source: int | None = None
    """Its place in the config's `environments`, if it was drawn from there."""


@dataclass(frozen=True, slots=True)
class Turn:
    observation: Observation
    """What the player saw."""
    decision: Decision
    reward: float
    rewards: Mapping[str, float]


@dataclass(frozen=True)
class Rollout:
    turns: Sequence[Turn]
    final: Observation
    record: Record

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
    """How long the player had nothing to do but wait."""


@dataclass
class _Table:
    """A group in play."""

    assignment: Assignment
    key: Key
    seats: dict[int, tuple[Episode, list[Turn]]] = field(default_factory=dict)
    failure: ForgeRLError | None = None

    def show(self, episode: Episode) -> Observation:
        seen, preface = episode.observation, self.assignment.preface
        return seen.model_copy(update={"prompt": preface + seen.prompt}) if preface else seen

    def group(self) -> Group:
        rollouts = [Rollout(turns, e.observation, e.record()) for e, turns in self.seats.values()]
        return Group(self.assignment, rollouts)


def play(
    client: Client,
    decide: Decide,
    assignments: Sequence[Assignment],
    size: int,
    key: Key,
    lanes: int = 1,
) -> Played:
    """A group that meets a failure which the client's retries did not mend is dropped whole.

    A request that the server refuses raises `RequestRefused`. The lanes take turns, so that the
    server steps one while the player thinks for another; their fixed order keeps runs repeatable.
    """
    tables = [_Table(assignment, key.fold(i)) for i, assignment in enumerate(assignments)]
    waited = 0.0
    with ThreadPoolExecutor(lanes) as pool:
        started = (_lane(client, decide, tables[i::lanes], size) for i in range(lanes))
        queue = deque((lane, pool.submit(call)) for lane in started if (call := next(lane, None)))
        while queue:
            lane, pending = queue.popleft()
            since = time.perf_counter()
            answer = pending.result()
            waited += time.perf_counter() - since
            with suppress(StopIteration):
                queue.append((lane, pool.submit(lane.send(answer))))
    failures = [table.failure for table in tables if table.failure]
    for failure in failures:
        if isinstance(failure, RequestRefused):
            raise failure
    groups = [table.group() for table in tables if not table.failure]
    return Played(groups, [failure.message for failure in failures], waited)


def _lane(client: Client, decide: Decide, tables: Sequence[_Table], size: int) -> _Lane:
    if not tables:
        return
    yield partial(_open, client, tables, size)
    while live := [
        (table, seat, episode, turns)
        for table in tables
        for seat, (episode, turns) in table.seats.items()
        if not (table.failure or episode.done)
    ]:
        episodes = [episode for _, _, episode, _ in live]
        shown = [table.show(episode) for table, _, episode, _ in live]
        keys = [table.key.fold(seat, len(turns)) for table, seat, _, turns in live]
        decisions = decide(episodes, shown, keys)
        steps = [(e, decision.text) for e, decision in zip(episodes, decisions, strict=True)]
        results = yield partial(client.step_batch, steps)
        for (table, _, _, turns), seen, decision, result in zip(
            live, shown, decisions, results, strict=True
        ):
            if isinstance(result, ForgeRLError):
                table.failure = result
            else:
                turns.append(Turn(seen, decision, result.reward, result.observation.rewards))
    yield partial(client.free, [e for table in tables for e, _ in table.seats.values()])


def _open(client: Client, tables: Sequence[_Table], size: int) -> None:
    firsts = client.reset_batch([table.assignment.params for table in tables])
    for table, first in zip(tables, firsts, strict=True):
        if isinstance(first, ForgeRLError):
            table.failure = first
            continue
        table.seats[0] = first, []
        try:
            forks = first.fork(size - 1) if size > 1 else []
            table.seats |= {seat: (fork, []) for seat, fork in enumerate(forks, 1)}
        except ForgeRLError as error:
            table.failure = error

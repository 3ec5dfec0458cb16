"""From played episodes to figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from math import fsum
from statistics import fmean
from typing import Any

from forgerl import Client, Rollout
from forgerl.rollouts import Policy
from forgerl_training.evaluation.intervals import Estimate, mean, pass_at, rate
from forgerl_training.evaluation.play import play


@dataclass(frozen=True)
class Summary:
    """A figure that does not apply is None. Each distinct problem counts once."""

    episodes: int
    problems: int
    """The distinct ones among the `episodes` seeds."""
    samples: int
    unreadable: int | None
    """Replies that held no move, answer or valid call, if the client asks for that field."""
    too_long: int
    """Episodes that count as unsolved because a prompt outgrew the model's context."""
    success_rate: Estimate
    mean_return: Estimate
    mean_steps: Estimate
    mean_tokens: Estimate | None
    """That Forge's agents spent."""
    recovery_rate: Estimate | None
    """Of Forge's tasks that went red, the share that ended green."""
    pass_at_k: Estimate | None
    """The chance that any of `samples` plays of a problem solves it."""
    trap_detection: Estimate | None
    false_alarms: Estimate | None
    trap_recovery: Estimate | None
    """Of the attempts lost to a trap or a false alarm, the share won when told the feedback."""
    faults_named: Estimate | None
    """Of Forge's single decisions on a faulty delivery, the share in which a note fixed a fault."""
    sound_accused: Estimate | None
    """Of those on a sound delivery, the share in which it was sent back for nothing."""
    faults_named_by_kind: Mapping[str, Any] | None
    success_by_situation: Mapping[str, Any] | None
    """This and the last give, for each name, its `decisions`, `rate` and `rate_interval`."""

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {}
        for name in (field.name for field in fields(self)):
            figure = getattr(self, name)
            if isinstance(figure, Estimate):
                data |= figure.to_json(name)
            else:
                data[name] = figure
        return data


def evaluate(
    client: Client,
    policy: Policy,
    params: Mapping[str, Any],
    episodes: int,
    seed: int = 0,
    samples: int = 1,
    on_played: Callable[[Rollout], None] = lambda played: None,
) -> Summary:
    """Play the seeds from `seed` on, with these reset parameters."""
    resets = [{**params, "seed": seed + offset} for offset in range(episodes)]
    return evaluate_resets(client, policy, resets, samples, on_played)


def evaluate_resets(
    client: Client,
    policy: Policy,
    resets: Sequence[Mapping[str, Any]],
    samples: int = 1,
    on_played: Callable[[Rollout], None] = lambda played: None,
) -> Summary:
    """`evaluate`, for problems that differ in more than their seeds."""
    groups = []
    for group in play(client, policy, resets, samples):
        groups.append(group)
        for played in group:
            on_played(played)
    firsts = (some[0] for some in _by_problem(groups))
    lost = [played for played in firsts if _lost_to_a_trap(played)]
    prefaces = [f"{played.observation.feedback}\n\n" for played in lost]
    retries = play(client, policy, [played.record.params for played in lost], prefaces=prefaces)
    return summarise(groups, [group[0].success for group in retries])


def summarise(groups: Sequence[Sequence[Rollout]], retries: Sequence[bool] = ()) -> Summary:
    everything = [played for group in groups for played in group]
    samples, problems = len(groups[0]), _by_problem(groups)

    def per_problem(measure: Callable[[Rollout], float]) -> Estimate:
        estimate = mean([fmean(map(measure, some)) for some in problems])
        assert estimate is not None
        return estimate

    def share(of: Callable[[Rollout], float], among: Callable[[Rollout], int]) -> Estimate | None:
        trials = [fmean(map(among, some)) for some in problems]
        hits = [fmean(of(played) if among(played) else 0 for played in some) for some in problems]
        return rate(fsum(hits), fsum(trials), independent=sum(map(bool, trials)))

    def success_by(field: str) -> dict[str, Any] | None:
        table = {}
        for name in sorted({_decision(played).get(field) or "" for played in everything} - {""}):
            among = partial(_decision_has, field, name)
            if estimate := share(lambda played: played.success, among):
                table[name] = {"decisions": sum(map(among, everything)), **estimate.to_json("rate")}
        return table or None

    success = share(lambda played: played.success, lambda _: 1)
    assert success is not None
    tallies = ((sum(played.success for played in some), len(some)) for some in problems)
    solved = fsum(list(pass_at(*tally))[samples - 1] for tally in tallies)
    has_tokens = all("tokens_used" in played.observation.info for played in everything)
    has_tokens = has_tokens and not any(map(_decision, everything))  # A script spent those.
    marks_unreadable = any(hasattr(played.observation, "unreadable") for played in everything)
    steps = (step for played in everything for step in played.record.steps)
    return Summary(
        episodes=len(groups),
        problems=len(problems),
        samples=samples,
        unreadable=sum(step.unreadable for step in steps) if marks_unreadable else None,
        too_long=sum(not played.episode.done for played in everything),
        success_rate=success,
        mean_return=per_problem(lambda played: played.total_reward),
        mean_steps=per_problem(lambda played: played.observation.step_count),
        mean_tokens=per_problem(lambda p: p.observation.info["tokens_used"])
        if has_tokens
        else None,
        recovery_rate=share(
            lambda played: played.observation.info["tasks_recovered"],
            lambda played: played.observation.info.get("tasks_red", 0),
        ),
        pass_at_k=rate(solved, len(problems)) if samples > 1 else None,
        trap_detection=share(
            lambda played: _trap(played)["named"] == _trap(played)["planted"],
            lambda played: bool(_trap(played).get("planted")),
        ),
        false_alarms=share(
            lambda played: bool(_trap(played)["named"]),
            lambda played: bool(_trap(played)) and not _trap(played)["planted"],
        ),
        trap_recovery=rate(sum(retries), len(retries)),
        faults_named=share(lambda p: p.success, lambda p: bool(_decision(p).get("fault"))),
        sound_accused=share(
            lambda played: _decision(played)["accused"],
            lambda played: _decision(played).get("situation", "").startswith("sound "),
        ),
        faults_named_by_kind=success_by("fault"),
        success_by_situation=success_by("situation"),
    )


def _decision(played: Rollout) -> Mapping[str, Any]:
    return played.observation.info.get("decision") or {}


def _decision_has(field: str, value: Any, played: Rollout) -> bool:
    return bool(_decision(played).get(field) == value)


def _by_problem(groups: Sequence[Sequence[Rollout]]) -> list[list[Rollout]]:
    problems: dict[object, list[Rollout]] = {}
    for number, group in enumerate(groups):
        problems.setdefault(group[0].episode.problem or number, []).extend(group)
    return list(problems.values())


def _trap(played: Rollout) -> Mapping[str, str | None]:
    return played.observation.info.get("trap") or {}


def _lost_to_a_trap(played: Rollout) -> bool:
    return not played.success and any(_trap(played).values())

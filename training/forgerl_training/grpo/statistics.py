"""What `metrics.jsonl` says about the episodes of an update."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, pstdev
from typing import Any

from forgerl_training.grpo.groups import Assignment, Group, was_cut_short


@dataclass(frozen=True)
class Outcome:
    """A group in brief."""

    assignment: Assignment
    env: str
    level: int
    returns: Sequence[float]
    success: float
    turns: float
    rewards: Mapping[str, float]
    """The mean of each component's sum over an episode."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Of each kind in `_counts`."""

    @classmethod
    def of(cls, group: Group) -> "Outcome":
        rollouts = group.rollouts
        rewards: dict[str, float] = defaultdict(float)
        for name, value in (item for r in rollouts for t in r.turns for item in t.rewards.items()):
            rewards[name] += value / len(rollouts)
        return cls(
            group.assignment,
            group.env,
            rollouts[0].observation.level,
            [rollout.total_reward for rollout in rollouts],
            fmean(rollout.success for rollout in rollouts),
            fmean(len(rollout.turns) for rollout in rollouts),
            dict(rewards),
            _counts(group),
        )

    @property
    def flat(self) -> bool:
        """Every episode earned the same, so the group teaches nothing."""
        return max(self.returns) - min(self.returns) < 1e-9


def _counts(group: Group) -> dict[str, int]:
    decisions = [turn.decision for rollout in group.rollouts for turn in rollout.turns]
    # A reply is marked in the observation that follows it.
    later = [turn.observation for rollout in group.rollouts for turn in rollout.turns[1:]]
    later += [rollout.observation for rollout in group.rollouts]
    return {
        "replies": len(decisions),
        "tokens": sum(len(decision.token_ids) for decision in decisions),
        "cut_off": sum(decision.cut_off for decision in decisions),
        "cut_off_in_reasoning": sum(d.cut_off and not d.text for d in decisions),
        "unreadable": sum(getattr(seen, "unreadable", False) for seen in later),
        "cut_short": sum(was_cut_short(rollout) for rollout in group.rollouts),
    }


def describe(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    environments = {
        env: _means(some)
        | {"levels": {n: _means(few) for n, few in _by(some, lambda o: str(o.level)).items()}}
        for env, some in _by(outcomes, lambda outcome: outcome.env).items()
    }
    return _means(outcomes) | {
        "reward_std": fmean(pstdev(outcome.returns) for outcome in outcomes),
        "turns": fmean(outcome.turns for outcome in outcomes),
        "flat_groups": fmean(outcome.flat for outcome in outcomes),
        **{name: sum(outcome.counts[name] for outcome in outcomes) for name in outcomes[0].counts},
        "environments": environments,
    }


def _means(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    names = sorted({name for outcome in outcomes for name in outcome.rewards})
    return {
        "episodes": sum(len(outcome.returns) for outcome in outcomes),
        "reward": fmean(value for outcome in outcomes for value in outcome.returns),
        "success": fmean(outcome.success for outcome in outcomes),
        "rewards": {name: fmean(o.rewards.get(name, 0.0) for o in outcomes) for name in names},
    }


def _by(outcomes: Sequence[Outcome], name: Callable[[Outcome], str]) -> dict[str, list[Outcome]]:
    parts = defaultdict(list)
    for outcome in outcomes:
        parts[name(outcome)].append(outcome)
    return dict(sorted(parts.items()))

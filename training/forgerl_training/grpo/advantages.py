"""How much better than its siblings each decision did."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate
from math import sqrt
from statistics import fmean, pvariance

from forgerl import Turn
from forgerl_training.grpo.groups import Group
from forgerl_training.grpo.samples import Sample


def samples(groups: Sequence[Group], step_weight: float, min_std: float) -> list[Sample]:
    """One sample a decision. Its advantage blends two comparisons within its group.

    The episode part is its episode's return less the group's mean. The step part is the
    undiscounted reward from this decision on, less the mean of that over all decisions made in
    an equal state, as in GiGPO. Both are divided by the spread of returns within groups, pooled
    over each environment: environments then weigh alike, and a group whose episodes differ only
    by a step cost is not blown up to the size of one that won and lost.
    """
    variances = defaultdict(list)
    for group in groups:
        variances[group.env].append(pvariance([rollout.total_reward for rollout in group.rollouts]))
    scales = {env: max(sqrt(fmean(values)), min_std) for env, values in variances.items()}
    return [
        Sample(turn.decision, ((1 - step_weight) * whole + step_weight * step) / scales[group.env])
        for group in groups
        for turn, whole, step in _compare(group)
    ]


def _compare(group: Group) -> Iterator[tuple[Turn, float, float]]:
    mean = fmean(rollout.total_reward for rollout in group.rollouts)
    visits: dict[Hashable, list[tuple[Turn, float, float]]] = defaultdict(list)
    for rollout in group.rollouts:
        lead, backwards = rollout.total_reward - mean, rollout.turns[::-1]
        for turn, ahead in zip(backwards, accumulate(t.reward for t in backwards), strict=True):
            visits[_state(turn)].append((turn, lead, ahead))
    for equal in visits.values():
        baseline = fmean(ahead for _, _, ahead in equal)
        yield from ((turn, lead, ahead - baseline) for turn, lead, ahead in equal)


def _state(turn: Turn) -> Hashable:
    # A compact view looks the same on every task, though less reward lies ahead on later ones.
    return turn.observation.prompt, str(turn.observation.info.get("task"))

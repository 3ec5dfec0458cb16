"""Estimates with 95% intervals."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from statistics import NormalDist, fmean, pstdev, stdev
from typing import NamedTuple

import mpmath

_UPPER = 0.975
_Z = NormalDist().inv_cdf(_UPPER)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def to_json(self, name: str) -> dict[str, float | list[float]]:
        return {name: self.value, f"{name}_interval": [self.low, self.high]}


def rate(successes: float, trials: float, independent: int | None = None) -> Estimate | None:
    """Wilson's interval. Where trials come in related groups, `independent` counts the groups."""
    if not trials:
        return None
    size = independent or trials
    value = successes / trials
    spread = _Z * math.sqrt(value * (1 - value) / size + (_Z / size) ** 2 / 4)
    centre, scale = value + _Z**2 / (2 * size), 1 + _Z**2 / size
    low, high = (centre - spread) / scale, (centre + spread) / scale
    return Estimate(value, max(min(low, value), 0.0), min(max(high, value), 1.0))


def pass_at(solved: int, rollouts: int) -> Iterator[float]:
    """For k from 1 to `rollouts`, the chance that k of them, drawn at random, hold a solved one."""
    none = 1.0
    for drawn in range(rollouts):
        none *= max(rollouts - solved - drawn, 0) / (rollouts - drawn)
        yield 1 - none if drawn else solved / rollouts


def mean(values: Sequence[float]) -> Estimate | None:
    """Student's interval. One value has no spread to speak of, and is its own interval."""
    if not values:
        return None
    centre, count = fmean(values), len(values)
    if count == 1:
        return Estimate(centre, centre, centre)
    margin = _t_quantile(count - 1) * stdev(values) / math.sqrt(count)
    return Estimate(centre, centre - margin, centre + margin)


@cache
def _t_quantile(degrees: int) -> float:
    """The 97.5% point of Student's t. It lies between the normal's and 13."""

    def excess(t: mpmath.mpf) -> mpmath.mpf:
        within = mpmath.betainc(0.5, degrees / 2, 0, t**2 / (degrees + t**2), regularized=True)
        return (1 + within) / 2 - _UPPER

    return float(mpmath.findroot(excess, (_Z, 13), solver="ridder"))


def rate_difference(differences: Sequence[float]) -> Estimate:
    """Bonett and Price's interval for paired rates, from each pair's difference in [-1, 1].

    It adds one pair won by each side, so that it has a width even where all pairs agree.
    """
    padded, value = [*differences, 1.0, -1.0], fmean(differences)
    centre, margin = fmean(padded), _Z * pstdev(padded) / math.sqrt(len(padded))
    low, high = min(centre - margin, value), max(centre + margin, value)
    return Estimate(value, max(low, -1.0), min(high, 1.0))

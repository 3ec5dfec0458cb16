"""Estimates with 95% intervals."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from scipy import stats

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def rate(successes: float, trials: int, independent: int | None = None) -> Estimate | None:
    """Wilson's interval. Where trials come in related groups, `independent` counts the groups."""
    if not trials:
        return None
    size = independent or trials
    value = successes / trials
    bounds = [
        stats.binomtest(rounded(value * size), size).proportion_ci(CONFIDENCE, method="wilson")
        for rounded in (lambda x: math.floor(x + 1e-9), lambda x: math.ceil(x - 1e-9))
    ]
    return Estimate(value, float(bounds[0].low), float(bounds[1].high))


def mean(values: Sequence[float]) -> Estimate | None:
    """Student's interval. One value has no spread to speak of, and is its own interval."""
    if not values:
        return None
    centre, count = fmean(values), len(values)
    if count == 1:
        return Estimate(centre, centre, centre)
    margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, count - 1)) * stdev(values) / math.sqrt(count)
    return Estimate(centre, centre - margin, centre + margin)

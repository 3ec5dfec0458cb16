"""A mix that leans to the environments that the model is learning from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from forgerl_training.config import Source
from forgerl_training.grpo import plan
from forgerl_training.grpo.groups import Assignment
from forgerl_training.grpo.statistics import Outcome
from forgerl_training.hooks import Hook, Session

WINDOW = 24
"""The latest groups of each environment that count."""
FLOOR = 0.1
"""What is always or never solved keeps this much, so that a change in it is still noticed."""
RISE_WEIGHT = 3.0

Result = tuple[int, float]
"""A group's level, and the share of its episodes that succeeded."""


def promise(results: Sequence[Result]) -> float:
    """What an environment's weight is multiplied by, given its latest groups, oldest first.

    Doubt is 1 for a group that half succeeded, and 0 for one that always or never did. One
    imagined group of doubt 1 keeps an environment from being written off on its first result.
    """
    doubt = fmean([1.0, *(4 * success * (1 - success) for _, success in results)])
    return FLOOR + doubt + RISE_WEIGHT * max(0.0, _rise(results))


def _rise(results: Sequence[Result]) -> float:
    """Newer success less older. Levels are taken apart, or a promotion would look like a loss."""
    by_level = defaultdict(list)
    for level, success in results:
        by_level[level].append(success)
    rises = (
        (fmean(series[-half:]) - fmean(series[:half])) * len(series)
        for series in by_level.values()
        if (half := len(series) // 2)
    )
    return sum(rises) / WINDOW


class LeaningMix(Hook):
    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._results: list[list[Result]] = [[] for _ in sources]
        self._shares: list[float] = []

    def plan(self, session: Session, step: int, planned: list[Assignment]) -> list[Assignment]:
        pairs = zip(self._sources, self._results, strict=True)
        weights = [source.weight * promise(results) for source, results in pairs]
        self._shares = [weight / sum(weights) for weight in weights]
        # Groups that replace flat ones are planned in the same step, and must be other problems.
        key = session.key("mix", step, *(assignment.params["seed"] for assignment in planned))
        return plan.draw(session.config, len(planned), key, weights)

    def observe(self, session: Session, step: int, outcomes: Sequence[Outcome]) -> None:
        for outcome in outcomes:
            if outcome.assignment.source is not None:
                results = self._results[outcome.assignment.source]
                results[:] = [*results, (outcome.level, outcome.success)][-WINDOW:]

    def after_update(self, session: Session, step: int, row: dict[str, Any]) -> None:
        row["mix"] = dict(zip(labels(self._sources), self._shares, strict=True))

    def state(self) -> list[list[Result]]:
        return self._results

    def restore(self, state: list[list[Result]]) -> None:
        self._results = state


def labels(sources: Sequence[Source]) -> list[str]:
    """Their names; where one comes again, with its number after it."""
    seen: Counter[str] = Counter()
    found = []
    for source in sources:
        seen[source.name] += 1
        found.append(source.name + (f" ({seen[source.name]})" if seen[source.name] > 1 else ""))
    return found

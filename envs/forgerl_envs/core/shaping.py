"""Reward shaping: a puzzle measures, and the reset's `reward` says what each measure is worth."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from forgerl_envs.core.params import Checked

# The best failure earns 0.5 + 0.2 + 0.05 and the worst success 1 - 0.05, so no failure wins.
DEFAULT_WEIGHTS = {
    "partial_credit": 0.5,
    "explanation_bonus": 0.2,
    "consistency_penalty": 0.05,
    "exploration_bonus": 0.05,
}

Weight = Annotated[float, Field(ge=0, le=1)] | bool | None


@dataclass(frozen=True, slots=True)
class Signals:
    """What the judge has verified of one attempt so far, each from 0 to 1.

    They are running totals. Of the last three only a rise above the highest value so far is
    paid, so repeating oneself earns nothing.
    """

    progress: float = 0.0
    explained: float = 0.0
    contradicted: float = 0.0
    explored: float = 0.0

    def at_least(self, earlier: "Signals") -> "Signals":
        return Signals(
            self.progress,
            max(self.explained, earlier.explained),
            max(self.contradicted, earlier.contradicted),
            max(self.explored, earlier.explored),
        )


class Shaping(Checked):
    """A part is off unless it is given a weight, or `true` for its default weight.

    `shaped_utility` turns on every part that is not named. `binary` turns all of them off.
    """

    method: Literal["binary", "shaped_utility"] | None = None
    partial_credit: Weight = None
    explanation_bonus: Weight = None
    consistency_penalty: Weight = None
    exploration_bonus: Weight = None

    def weights(self, supported: Collection[str]) -> dict[str, float]:
        if self.method == "binary":
            return {}
        weights = {}
        for part, default in DEFAULT_WEIGHTS.items():
            asked = getattr(self, part)
            if asked is True or (asked is None and self.method == "shaped_utility"):
                asked = default
            if asked and part in supported:
                weights[part] = asked
        return weights


def running_rewards(
    weights: Mapping[str, float], before: Signals, after: Signals, share: float
) -> dict[str, float]:
    """What one reply adds, of the parts that are paid as an attempt goes along."""
    rises = {
        "explanation_bonus": _rise(before.explained, after.explained),
        "consistency_penalty": 0.0 - _rise(before.contradicted, after.contradicted),
        "exploration_bonus": _rise(before.explored, after.explored),
    }
    return {part: share * weights[part] * rises[part] for part in weights if part in rises}


def _rise(before: float, after: float) -> float:
    return max(0.0, min(after, 1.0) - before)

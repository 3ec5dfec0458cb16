"""Differences between two policies that played the same problems."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from forgerl import Rollout
from forgerl_training.evaluation.intervals import Estimate, mean, rate_difference


@dataclass(frozen=True)
class Difference:
    """One policy's figures less another's. `wins` and `losses` count problems, by success."""

    success_rate: Estimate
    mean_return: Estimate
    wins: int
    losses: int

    def to_json(self) -> dict[str, Any]:
        return {
            **self.success_rate.to_json("success_rate"),
            **self.mean_return.to_json("mean_return"),
            "wins": self.wins,
            "losses": self.losses,
        }


@dataclass
class Scores:
    """A policy's results in the order of play. Give `add` to `evaluate` as `on_played`."""

    samples: int = 1
    problems: list[object] = field(default_factory=list)
    successes: list[float] = field(default_factory=list)
    returns: list[float] = field(default_factory=list)

    def add(self, played: Rollout) -> None:
        self.problems.append(played.episode.problem or len(self.problems) // self.samples)
        self.successes.append(played.success)
        self.returns.append(played.total_reward)

    def minus(self, baseline: "Scores") -> Difference:
        """Pairing cancels the problems' difficulty. All plays of a problem count as one pair."""
        successes = self._by_problem(self.successes, baseline.successes)
        returns = mean(self._by_problem(self.returns, baseline.returns))
        assert returns is not None
        wins, losses = sum(d > 0 for d in successes), sum(d < 0 for d in successes)
        return Difference(rate_difference(successes), returns, wins, losses)

    def _by_problem(self, ours: list[float], theirs: list[float]) -> list[float]:
        differences: dict[object, list[float]] = {}
        for problem, a, b in zip(self.problems, ours, theirs, strict=True):
            differences.setdefault(problem, []).append(a - b)
        return list(map(fmean, differences.values()))

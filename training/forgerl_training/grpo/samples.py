"""What the learner is given: decisions with their advantages."""

from dataclasses import dataclass

from forgerl.rollouts import Decision


@dataclass(frozen=True, slots=True)
class Sample:
    """A decision to learn from. It is made more likely if its advantage is positive."""

    decision: Decision
    advantage: float


def loss_terms(decision: Decision) -> int:
    """One for each written token, one for a choice among moves, and none for a forced move."""
    return len(decision.token_ids) or int(len(decision.moves) > 1)

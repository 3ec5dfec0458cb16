"""Measuring a policy, the same way before and after training."""

from forgerl_training.evaluation.intervals import Estimate
from forgerl_training.evaluation.paired import Difference, Scores
from forgerl_training.evaluation.play import play
from forgerl_training.evaluation.summary import Summary, evaluate

__all__ = ["Difference", "Estimate", "Scores", "Summary", "evaluate", "play"]

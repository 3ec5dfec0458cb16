"""What every kind of reward is given, and what it gives back."""

from typing import NamedTuple, Protocol

from forgerl_envs.core.params import Checked
from forgerl_envs.core.runner import Runner


class Submission(NamedTuple):
    prompt: str
    """As the model saw it."""
    reply: str
    reference: str
    """The source's own answer, if it has one."""
    fields: str
    """The row as JSON."""


class Score(Checked):
    """One component before its weight, as a record holds it."""

    score: float
    model: str = ""
    reason: str = ""


class Scorer(Protocol):
    async def score(self, submission: Submission, runner: Runner) -> Score:
        """Raises `Outage` where it has no score to give."""

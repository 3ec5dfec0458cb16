"""Levels that rise with the share of the updates done."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from forgerl.wire import EnvInfo
from forgerl_training.config import RunConfig
from forgerl_training.grpo.rollouts import Assignment
from forgerl_training.gymnasium.support import top_level
from forgerl_training.hooks import Hook, Session

# From the share done and the last level. Each goes from 1 to that level.
CURVES: dict[str, Callable[[float, int], float]] = {
    "linear": lambda done, top: 1 + done * (top - 1),
    "exponential": lambda done, top: top**done,
}


def level_at(curve: str, step: int, steps: int, top: int) -> int:
    return int(CURVES[curve]((step - 1) / max(steps - 1, 1), top) + 0.5)


class DifficultyCurve(Hook):
    def __init__(self, config: RunConfig, infos: Sequence[EnvInfo]) -> None:
        self._curve = str(config.difficulty_curve)
        self._tops: dict[int | None, int] = {}
        for place, source in enumerate(config.environments):
            if not source.pinned:
                top = top_level(source, infos)
                self._tops[place] = min(top, config.max_level or top)

    def plan(self, session: Session, step: int, planned: list[Assignment]) -> list[Assignment]:
        return [self._raised(assignment, step, session.config.steps) for assignment in planned]

    def _raised(self, assignment: Assignment, step: int, steps: int) -> Assignment:
        if assignment.source not in self._tops:
            return assignment
        level = level_at(self._curve, step, steps, self._tops[assignment.source])
        return replace(assignment, params={**assignment.params, "level": level})

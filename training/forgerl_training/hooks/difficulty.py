"""Levels that rise with the share of the updates done, or with the model's results."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from forgerl.wire import EnvInfo
from forgerl_envs.catalog.curricula import Rules
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig
from forgerl_training.config_file.mix_members import top_level
from forgerl_training.grpo.groups import Assignment
from forgerl_training.grpo.statistics import Outcome
from forgerl_training.hooks import Hook, Session

# From the share done and the last level. Each goes from 1 to that level.
CURVES: dict[str, Callable[[float, int], float]] = {
    "linear": lambda done, top: 1 + done * (top - 1),
    "exponential": lambda done, top: top**done,
}
RULES = Rules(window=16)
"""Its window counts groups, each of which is one problem."""


def level_at(curve: str, step: int, steps: int, top: int) -> int:
    return int(CURVES[curve]((step - 1) / max(steps - 1, 1), top) + 0.5)


class Difficulty(Hook):
    """Sets the level of each source that gives none.

    `adaptive` judges whole updates. A server's curriculum counts episodes as they end, and the
    failures of an update often end first, so a window that splits an update flatters the model.
    """

    def __init__(self, config: RunConfig, infos: Sequence[EnvInfo]) -> None:
        self._curve = str(config.difficulty_curve)
        sources = config.environments
        tops = [top_level(source, infos) for source in sources]
        self._tops = [min(top, config.max_level or top) for top in tops]
        self._free = {place for place, source in enumerate(sources) if not source.pinned}
        self._levels = [1] * len(sources)
        self._recent: list[list[float]] = [[] for _ in sources]

    def plan(self, session: Session, step: int, planned: list[Assignment]) -> list[Assignment]:
        levelled = []
        for number, assignment in enumerate(planned):
            if (place := assignment.source) is not None and place in self._free:
                if self._curve in CURVES:
                    level = level_at(self._curve, step, session.config.steps, self._tops[place])
                else:
                    level = self._pick(place, session.key("level", step, number))
                assignment = replace(assignment, params={**assignment.params, "level": level})
            levelled.append(assignment)
        return levelled

    def observe(self, session: Session, step: int, outcomes: Sequence[Outcome]) -> None:
        for place in self._free if self._curve not in CURVES else ():
            level = self._levels[place]
            mine = (outcome for outcome in outcomes if outcome.assignment.source == place)
            new = [o.success for o in mine if o.assignment.params.get("level") == level]
            recent = (self._recent[place] + new)[-max(RULES.window, len(new)) :]
            move = RULES.move(len(recent), fmean(recent or [0]))
            self._levels[place] = max(1, min(level + move, self._tops[place]))
            self._recent[place] = recent if self._levels[place] == level else []

    def state(self) -> dict[str, Any]:
        return {"levels": self._levels, "recent": self._recent}

    def restore(self, state: dict[str, Any]) -> None:
        self._levels, self._recent = state["levels"], state["recent"]

    def _pick(self, place: int, key: Key) -> int:
        level = self._levels[place]
        easier = level > 1 and key.chance(RULES.easier_share)
        return 1 + key.fold("easier").below(level - 1) if easier else level

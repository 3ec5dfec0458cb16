"""Every row of a data set, and every task of a repository, once an epoch.

With n rows to draw from, the seeds from k × n on play each of them once, in an order of their own
for each k. So each source gets consecutive seeds, counted apart for each level and kind of task.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from forgerl.wire import EnvInfo
from forgerl_training.config_file.mix_members import rows_for
from forgerl_training.grpo.groups import Assignment
from forgerl_training.hooks import Hook, Session


class RowOrder(Hook):
    def __init__(self, infos: Sequence[EnvInfo]) -> None:
        self._infos = infos
        self._drawn: dict[str, int] = {}
        # With `vllm.overlap`, updates are planned that a checkpoint does not cover.
        self._drawn_before: dict[int, dict[str, int]] = {}

    def plan(self, session: Session, step: int, planned: list[Assignment]) -> list[Assignment]:
        self._drawn_before.setdefault(step, dict(self._drawn))
        return [self._next_row(session, assignment) for assignment in planned]

    def after_update(self, session: Session, step: int, row: dict[str, Any]) -> None:
        self._drawn_before.pop(step, None)

    def state(self) -> dict[str, int]:
        return next(iter(self._drawn_before.values()), self._drawn)

    def restore(self, state: dict[str, int]) -> None:
        self._drawn = state

    def _next_row(self, session: Session, assignment: Assignment) -> Assignment:
        place, params = assignment.source, assignment.params
        if place is None or not (rows := rows_for(params, self._infos)):
            return assignment
        if "seed" in session.config.environments[place].params:
            return assignment
        by_level = rows[params.get("split", "train")]
        level = params.get("level", params.get("tier"))
        size = by_level[level - 1] if level else sum(by_level)
        pool = f"{place}:{level}" + (f":{kind}" if (kind := params.get("task_kind")) else "")
        drawn = self._drawn.get(pool, 0)
        self._drawn[pool] = drawn + 1
        first_epoch = session.key("rows", place).below(2**20)
        return replace(assignment, params={**params, "seed": first_epoch * size + drawn})

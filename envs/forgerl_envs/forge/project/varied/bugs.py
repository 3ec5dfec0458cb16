"""The bugs that a task's module can have. Running its tests tells which of them matter."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from forgerl_envs.forge.project.blueprint import Edit, blueprint
from forgerl_envs.forge.project.features import catalogue
from forgerl_envs.forge.project.model import Task
from forgerl_envs.forge.project.varied.style import STRICTNESS, comparisons, limits_of
from forgerl_envs.keyed import Key

REFUSAL = re.compile(r'ApiError\("(\w+)"')
CONFUSED = {
    "invalid": "conflict",
    "conflict": "invalid",
    "not_found": "invalid",
    "forbidden": "unauthorized",
    "too_many": "unavailable",
    "unavailable": "upstream",
    "upstream": "unavailable",
}


class WrongLimit(NamedTuple):
    """The value is one that another project's requirements state, so the code alone looks sound."""

    name: str
    value: int


class Omission(NamedTuple):
    rule: str


Bug = Edit | WrongLimit | Omission


def pick_bug(task: Task, key: Key) -> Bug:
    weights, kinds = zip(*_bugs(task), strict=True)
    bug: Bug = key.fold("bug").choice(key.fold("kind").weighted(kinds, weights))
    return bug


@lru_cache(maxsize=2048)
def _bugs(task: Task) -> list[tuple[float, list[Bug]]]:
    """Each kind with its weight. A line that can hold the task's vulnerability is left alone."""
    plan = blueprint(task)
    holes = {index for hole in plan.reference.holes for index in hole.span}
    omissions = [rule for rule, id_ in plan.requirement_ids.items() if id_ in plan.droppable]
    kinds: list[tuple[float, list[Bug]]] = [
        (20, list(_wrong_limits(task))),
        (8, [edit for edit in _boundaries(task) if edit.span.start not in holes]),
        (2, [edit for edit in plan.reference.bugs if edit.span.start not in holes]),
        (0.5, list(map(Omission, omissions))),
        (0.5, list(_wrong_refusals(task))),
    ]
    return [(weight, bugs) for weight, bugs in kinds if bugs]


def _wrong_limits(task: Task) -> Iterator[WrongLimit]:
    plan = blueprint(task)
    features = (plan.feature, *(catalogue()[name] for name in plan.feature.needs))
    pools = {name: pool for feature in features for name, pool in feature.constants.items()}
    for name, value in limits_of(task).values.items():
        drawn = (pool for each, pool in pools.items() if plan.recipe.words[each] == value)
        others = [other for other in next(drawn, ()) if other != value]
        if others:
            yield WrongLimit(name, plan.recipe.key.fold("wrong", name).choice(others))


def _boundaries(task: Task) -> Iterator[Edit]:
    """Each bound of each comparison, moved by one in either direction."""
    plan = blueprint(task)
    for index, line in enumerate(plan.reference.lines):
        span, rule = range(index, index + 1), plan.reference.owners.get(index, "")
        for comparison in comparisons(line):
            for place, operator in enumerate(comparison.operators):
                operators = list(comparison.operators)
                operators[place] = STRICTNESS[operator][0]
                moved = comparison._replace(operators=tuple(operators))
                yield Edit(span, rule, str(comparison), str(moved))
            if comparison.sides[-1].isupper() or comparison.sides[-1].startswith("records.MAX"):
                sign = "+" if STRICTNESS[comparison.operators[-1]][1] > 0 else "-"
                yield Edit(span, rule, str(comparison), f"{comparison} {sign} 1")


def _wrong_refusals(task: Task) -> Iterator[Edit]:
    plan = blueprint(task)
    for index, line in enumerate(plan.reference.lines):
        if (found := REFUSAL.search(line)) and found[1] in CONFUSED:
            rule = plan.reference.owners.get(index, "")
            yield Edit(range(index, index + 1), rule, found[0], f'ApiError("{CONFUSED[found[1]]}"')

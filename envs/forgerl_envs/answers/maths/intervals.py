"""Writes inequalities in one variable as the intervals that they allow."""

import operator
from functools import reduce
from typing import NamedTuple

from forgerl_envs.answers.maths.values import INFINITY, Group, Scalar, Value, combine, inexact

_MINUS_INFINITY = combine(operator.neg, INFINITY)
_MAX_CONDITIONS = 8


class _End(NamedTuple):
    value: Scalar
    closed: bool = False

    @property
    def place(self) -> float:
        return float(inexact(self.value.samples[0]).real)


_Intervals = list[tuple[_End, _End]]


def as_intervals(value: Value) -> Value:
    """`1 < x <= 3` as `(1, 3]`, and `x < 1 or x > 3` and `x ≠ 2` as unions. All else stays.

    Conditions that are listed with no "or" hold together, if any number meets them all.
    """
    if isinstance(value, Scalar):
        return value
    conditions = value.items if value.kind == "list" else (value,)
    solved = [found for condition in conditions[:_MAX_CONDITIONS] if (found := _solved(condition))]
    if len(solved) < len(conditions) or len({name for name, _ in solved}) != 1:
        return value
    allowed = [intervals for _, intervals in solved]
    common = [] if value.signs == ("or",) else reduce(_common, allowed)
    groups = tuple(
        Group("(["[low.closed] + ")]"[high.closed], (low.value, high.value))
        for low, high in common or [interval for intervals in allowed for interval in intervals]
    )
    return groups[0] if len(groups) == 1 else Group("union", groups)


def _solved(condition: Value) -> tuple[str, _Intervals] | None:
    """The variable that a condition bounds by numbers, and where it may lie."""
    if isinstance(condition, Scalar) or condition.kind != "relation":
        return None
    items, signs = condition.items, condition.signs
    if not all(isinstance(item, Scalar) for item in items):
        return None
    if all(sign.startswith(">") for sign in signs):
        items, signs = items[::-1], tuple(sign.replace(">", "<") for sign in signs[::-1])
    if len(items) == 2 and items[0].name:
        items, signs = (_MINUS_INFINITY, *items), ("<", *signs)
    elif len(items) == 2:
        items, signs = (*items, INFINITY), (*signs, "<")
    if len(items) != 3 or not items[1].name or any(len(end.samples) > 1 for end in items[::2]):
        return None
    low, high = _End(items[0], signs[0] == "<="), _End(items[2], signs[1] == "<=")
    if condition.signs == ("≠",) and condition.items[0].name:
        return items[1].name, [(low, high), (high, _End(INFINITY))]
    return (items[1].name, [(low, high)]) if all(sign[0] == "<" for sign in signs) else None


def _common(some: _Intervals, others: _Intervals) -> _Intervals:
    overlaps = (
        (
            max(one[0], other[0], key=lambda end: (end.place, not end.closed)),
            min(one[1], other[1], key=lambda end: (end.place, end.closed)),
        )
        for one in some
        for other in others
    )
    return [(low, high) for low, high in overlaps if low.place < high.place]

"""When an answer equals a reference."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from forgerl_envs.answers import normalise, read_number
from forgerl_envs.answers.maths.notation import tidy
from forgerl_envs.answers.maths.units import Quantity, detach_unit, split_unit
from forgerl_envs.answers.maths.values import (
    INFINITY,
    Group,
    Number,
    Scalar,
    Value,
    combine,
    evaluate,
    inexact,
)

MAX_CHARS = 400
"""A longer answer is compared as text."""
_ROUNDING = 1e-45
_FLOAT_TOLERANCE = 1e-9
_FLOAT = re.compile(r"\.0*[1-9]\d{9}|[1-9]\.\d{10}")
"""A decimal with so many places that it is taken to be a rounded floating-point number."""
_DATE_OR_RANGE = re.compile(r"\d+(?:-\d+)+|\d+/\d+/\d+")
_ORDER_MATTERS = re.compile(
    r"(?i)\b(?:(?:in|de)creasing|(?:a|de)scending|th(?:is|at)) order|\bsort|\brespectively"
    r"|\b(?:least|smallest|greatest|largest) to (?:the )?(?:least|smallest|greatest|largest)"
)
_SUBJECT = re.compile(r"^[a-zA-Z]'?\([a-z](?:, ?[a-z])*\) ?=|^\([a-z](?:, ?[a-z])+\) ?=")
_CALCULATION = re.compile(r"[\w)}] ?[-+*^!(]|\\(?:sqrt|binom|sin|cos|tan|log|ln)")
_FRACTION = re.compile(r"(?:\\frac\{)?(\d+)(?:\}\{|/)(\d+)\}?")
_NAMED = re.compile(r"^(?:[^=<>,\d!]|[_^]\d)+= ?(?=[^=,]*$)")
"""What a lone result is said to equal, such as `AB =` or `x + y =`."""
_WITH_WORKING = re.compile(
    r"(?P<result>[^()]*\d[^()]*) \((?:= ?)?(?P<working>[^()]*[-+*/×÷^\\][^()]*)\)\.?"
)
_JOINT = re.compile(r",? +(?:and|or) +| ?; ?")


def equal(answer: str, reference: str, question: str = "", tolerance: float = 0.0) -> bool:
    """`tolerance` is relative. What is not mathematics is compared as text.

    The `question` says whether a list is ordered, and an expression copied from it is no answer.
    """
    if max(len(answer), len(reference)) > MAX_CHARS:
        return "".join(answer.split()) == "".join(reference.split())
    wanted = _quantity(reference)
    given = detach_unit(_quantity(_without_working(answer)), wanted, question)
    if not re.search("[=<>]", wanted.expression):
        given = given._replace(expression=_NAMED.sub("", given.expression))
    if given.conflicts_with(wanted):
        return False
    if _compact(answer) == _compact(reference):
        return True
    if not is_mathematical(reference):
        return _as_text(answer, given) == _as_text(reference, wanted)
    value, expected = _value(given), _value(wanted)
    if value is None or expected is None:
        return False
    if _FLOAT.search(answer) or _FLOAT.search(reference):
        tolerance = max(tolerance, _FLOAT_TOLERANCE)
    points = 3 if "\\lvert" in given.expression + wanted.expression else 2
    comparison = _Comparison(tolerance, bool(_ORDER_MATTERS.search(question)), points)
    return any(
        comparison.same(_times(value, factor), expected)
        for factor in _factors(given, wanted, question)
    ) and not _is_copied(given.expression, _compact(wanted.expression), question)


def is_mathematical(reference: str) -> bool:
    """False for a word, a date, and notation that the grammar lacks."""
    if len(reference) > MAX_CHARS:
        return False
    quantity = _quantity(reference)
    expression = quantity.expression
    if _DATE_OR_RANGE.fullmatch(expression) or re.fullmatch(r"[a-zA-Z ]{2,}|0\d+", expression):
        return False
    return _value(quantity) is not None


def has_unit(text: str) -> bool:
    return len(text) <= MAX_CHARS and bool(_quantity(text).unit)


@lru_cache(maxsize=1024)
def _quantity(text: str) -> Quantity:
    text = _SUBJECT.sub("", tidy(text)).strip()
    if text[:1].isalpha() and (spoken := read_number(text)) is not None:
        return Quantity(str(spoken))
    return split_unit(text)


def _without_working(answer: str) -> str:
    """`18 (9 * 2)` is a result and its working, and no product, if the two are equal."""
    if found := _WITH_WORKING.fullmatch(answer):
        result, working = (_value(_quantity(part)) for part in found.groups())
        if result and working and _Comparison(0.0, False, 2).same(result, working):
            return found["result"]
    return answer


def _value(quantity: Quantity) -> Value | None:
    return evaluate(_JOINT.sub(",", quantity.expression))


@lru_cache(maxsize=1024)
def _compact(text: str) -> str:
    return re.sub(r"(?<!\d) | (?!\d)|(?<=[_^])\{(\w+)\}", r"\1", tidy(text))


def _as_text(text: str, quantity: Quantity) -> str:
    """The degree sign of `30° 15'` stays, and so does the `p.m.` of a time."""
    core = quantity.expression if quantity.unit and not quantity.scale else text
    return normalise(_compact(core)).replace(".m", "m")


def _is_copied(expression: str, reference: str, question: str) -> bool:
    """Whether it is a calculation, or a fraction to reduce, that the question itself spells out."""
    fraction = _FRACTION.fullmatch(expression)
    reducible = fraction and math.gcd(int(fraction[1]), int(fraction[2])) > 1
    if not (reducible or _CALCULATION.search(expression)) or _compact(expression) == reference:
        return False
    pieces = (_compact(line) for line in re.split(r"\$|\n|\\[][()]", question[:4000]))
    pattern = re.compile(rf"(?<![-+*/^\d({{]){re.escape(_compact(expression))}(?![-+*/^\d)}}])")
    return any(pattern.search(piece) for piece in pieces)


def _factors(given: Quantity, wanted: Quantity, question: str) -> set[Fraction]:
    """What the answer may be multiplied by: 25% is 25 or 0.25, where the other has no unit."""
    factors = {Fraction(given.factor, wanted.factor)}
    if (given.scale or wanted.scale) in question.lower() and not (given.scale and wanted.scale):
        factors.add(Fraction(1))  # "How many millions...?"
    if {given.unit, wanted.unit} == {"%", ""}:
        factors.add(Fraction(1, 100) if given.unit else Fraction(100))
    return factors


def _times(value: Value, factor: Fraction) -> Value:
    if factor == 1:
        return value
    if isinstance(value, Group):
        return Group("scaled", ())
    samples = (n * (factor if isinstance(n, Fraction) else inexact(factor)) for n in value.samples)
    return value._replace(samples=tuple(samples))


@dataclass(frozen=True)
class _Comparison:
    tolerance: float
    ordered: bool
    points: int
    """Variables are negative at the third point, where roots and logarithms have no one value."""

    def same(self, given: Value, wanted: Value) -> bool:
        given, wanted = _as_intervals(given), _as_intervals(wanted)
        if _is(given, "relation") != _is(wanted, "relation"):
            given, wanted = self._result(given), self._result(wanted)
        if isinstance(given, Scalar) and isinstance(wanted, Scalar):
            return self._same_scalar(given, wanted)
        if isinstance(given, Group) and isinstance(wanted, Group):
            return self._same_group(given, wanted)
        return False

    def _result(self, value: Value) -> Value:
        """The 18 of `x = 18`, of `9 * 2 = 18`, or of `x = 9 * 2 = 18`."""
        if isinstance(value, Group) and set(value.signs) == {"="}:
            *steps, last = value.items[bool(_name(value.items[0])) :]
            if all(self.same(last, step) for step in steps):
                result: Value = last
                return result
        return value

    def _same_scalar(self, given: Scalar, wanted: Scalar) -> bool:
        if given.unworked and not wanted.unworked and isinstance(wanted.samples[0], Fraction):
            return False
        return all(map(self._close, self._samples(given), self._samples(wanted)))

    def _samples(self, scalar: Scalar) -> Sequence[Number]:
        return (scalar.samples * self.points)[: self.points]

    def _close(self, one: Number, other: Number) -> bool:
        if isinstance(one, Fraction) and isinstance(other, Fraction):
            return bool(abs(one - other) <= Fraction(self.tolerance) * abs(other))
        one, other = inexact(one), inexact(other)
        if float("inf") in (abs(one), abs(other)):
            return bool(one == other)
        size = abs(other) if one and other else 1
        return bool(abs(one - other) <= max(self.tolerance * abs(other), _ROUNDING * size))

    def _same_group(self, given: Group, wanted: Group) -> bool:
        kinds = {given.kind, wanted.kind}
        if len(given.items) != len(wanted.items):
            return False
        if kinds == {"relation"}:
            return self._same_relation(given, wanted)
        if _names_its_items(given) != _names_its_items(wanted):
            return kinds <= {"list", "()"} and all(map(self.same, given.items, wanted.items))
        if kinds == {"union"} or (kinds <= {"list", "set"} and not self.ordered):
            return self._same_in_any_order(given.items, wanted.items)
        alike = len(kinds) == 1 or kinds == {"list", "set"}
        alike = alike or (len(given.items) > 2 and kinds <= {"()", "[]", "list"})
        return alike and all(map(self.same, given.items, wanted.items))

    def _same_in_any_order(self, given: Sequence[Value], wanted: Sequence[Value]) -> bool:
        left = list(given)
        for item in wanted:
            match = next((at for at, other in enumerate(left) if self.same(other, item)), None)
            if match is None:
                return False
            del left[match]
        return True

    def _same_relation(self, given: Group, wanted: Group) -> bool:
        """Two equations are the same if one is a multiple of the other."""
        if given.signs == wanted.signs and all(map(self.same, given.items, wanted.items)):
            return True
        if len(given.items) != 2 or given.signs[0].strip("<>") != wanted.signs[0].strip("<>"):
            return False
        if _name(wanted.items[0]) and len(getattr(wanted.items[1], "samples", ())) == 1:
            return False  # `2x = 10` has yet to be solved.
        try:
            gaps = (combine(operator.sub, *side.items) for side in (given, wanted))
            first, *others = combine(operator.truediv, *gaps).samples[: self.points]
        except (ArithmeticError, ValueError):
            return False
        if not first or not others or not all(self._close(first, ratio) for ratio in others):
            return False
        return given.signs == wanted.signs == ("=",) or (
            (given.signs != ("=",) != wanted.signs)
            and (first.real > 0) == (given.signs == wanted.signs)
        )


def _is(value: Value, kind: str) -> bool:
    return isinstance(value, Group) and value.kind == kind


def _name(value: Value) -> str:
    return value.name if isinstance(value, Scalar) else ""


def _names_its_items(group: Group) -> bool:
    """True of `x = 1, y = 2`, but not of the roots `x_1 = 1, x_2 = 2`."""
    subjects = (item.items[0] for item in group.items if _is(item, "relation"))
    names = {_name(subject).partition("_")[0] for subject in subjects}
    return len(names - {""}) == len(group.items) > 1


def _as_intervals(value: Value) -> Value:
    """`1 < x <= 3` as `(1, 3]`, and `x < 1 or x > 3` as a union."""
    if isinstance(value, Scalar):
        return value
    if value.kind == "list" and all(_is(item, "relation") for item in value.items):
        parts = tuple(map(_as_intervals, value.items))
        one_variable = len({_name(side) for item in value.items for side in item.items}) == 2
        if one_variable and not any(_is(part, "relation") for part in parts):
            return Group("union", parts)
    items, signs = value.items, value.signs
    if signs and all(sign.startswith(">") for sign in signs):
        items, signs = items[::-1], tuple(sign.replace(">", "<") for sign in signs[::-1])
    if not signs or not all(sign.startswith("<") for sign in signs):
        return value
    if len(items) == 2 and _name(items[0]):
        items, signs = (combine(operator.neg, INFINITY), *items), ("<", *signs)
    elif len(items) == 2:
        items, signs = (*items, INFINITY), (*signs, "<")
    ends = items[::2]
    if len(items) != 3 or not _name(items[1]):
        return value
    if not all(isinstance(end, Scalar) and len(end.samples) == 1 for end in ends):
        return value
    return Group("(["[signs[0] == "<="] + ")]"[signs[1] == "<="], ends)

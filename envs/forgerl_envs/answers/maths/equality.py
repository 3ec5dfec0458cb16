"""When an answer equals a reference."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from forgerl_envs.answers import normalise, read_number
from forgerl_envs.answers.maths.intervals import as_intervals
from forgerl_envs.answers.maths.letters import in_the_same_letters, letters_in, variables_of
from forgerl_envs.answers.maths.notation import tidy
from forgerl_envs.answers.maths.units import Quantity, detach_unit, split_unit
from forgerl_envs.answers.maths.values import (
    Group,
    Number,
    Scalar,
    Value,
    combine,
    evaluate,
    inexact,
)
from forgerl_envs.answers.numbers import spoken_fraction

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
_TIGHT_COMMA = re.compile(r"(?<=\d),(?=[1-9])")
_ASKS_FOR_ONE = re.compile(r"(?i)\bhow (?:many|much|far|long|old)\b")
_ROUNDED = re.compile(r"[^\d]*(\d{0,20}\.\d{1,20})[^\d]*")


def equal(answer: str, reference: str, question: str = "", tolerance: float = 0.0) -> bool:
    """`tolerance` is relative. What is not mathematics is compared as text.

    The `question` says which letters are variables and whether a list is ordered, and an
    expression copied from it is no answer.
    """
    if max(len(answer), len(reference)) > MAX_CHARS:
        return "".join(answer.split()) == "".join(reference.split())
    if _equal(answer, reference, question, tolerance):
        return True
    # `100,200` is a number, but beside a list it is a list too.
    both = (answer, reference)
    if not any(map(_TIGHT_COMMA.search, both)) or _ASKS_FOR_ONE.search(question):
        return False
    if not any(isinstance(_value(_quantity(text)), Group) for text in both):
        return False
    answer, reference = (_TIGHT_COMMA.sub(", ", text) for text in both)
    return _equal(answer, reference, question, tolerance)


def restates(other: str, answer: str) -> bool:
    """Whether `other` is the answer in another form: as a sum to work out, say, or rounded."""
    rounded = _ROUNDED.fullmatch(other)
    digits = int(rounded[1].replace(".", "")) if rounded else 0
    return equal(answer, other, tolerance=0.5 / digits if digits else 0.0)


def _equal(answer: str, reference: str, question: str, tolerance: float) -> bool:
    given, wanted = _quantities(_without_working(answer), reference, question)
    if not re.search("[=<>≠]", wanted.expression):
        given = given._replace(expression=_NAMED.sub("", given.expression))
    if given.conflicts_with(wanted):
        return False
    if _compact(answer) == _compact(reference):
        return True
    if not is_mathematical(reference):
        return _as_text(answer, given) == _as_text(reference, wanted)
    mine, theirs = in_the_same_letters(given.expression, wanted.expression, question)
    value, expected = _value(Quantity(mine)), _value(Quantity(theirs))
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


def _quantities(answer: str, reference: str, question: str) -> tuple[Quantity, Quantity]:
    """Both without their units. The `s` of `4 s` is none where it is known as a variable."""
    wanted = _quantity(reference)
    given = detach_unit(_quantity(answer), wanted, question)
    if given.unit == wanted.unit and (given.unit or reference.endswith(wanted.expression)):
        return given, wanted
    variables = variables_of(question, reference) | letters_in(given.expression + wanted.expression)
    wanted = _quantity(reference, variables)
    return detach_unit(_quantity(answer, variables), wanted, question), wanted


@lru_cache(maxsize=1024)
def _quantity(text: str, variables: frozenset[str] = frozenset()) -> Quantity:
    text = _SUBJECT.sub("", tidy(text)).strip()
    if text[:1].isalpha() and (spoken := spoken_fraction(text) or read_number(text)) is not None:
        return Quantity(str(spoken))
    return split_unit(text, variables)


def _without_working(answer: str) -> str:
    """`18 (9 * 2)` is a result and its working, and no product, if the two are equal."""
    if found := _WITH_WORKING.fullmatch(answer):
        result, working = (_value(_quantity(part)) for part in found.groups())
        if result and working and _Comparison(0.0, False, 2).same(result, working):
            return found["result"]
    return answer


def _value(quantity: Quantity) -> Value | None:
    value = evaluate(_JOINT.sub(",", quantity.expression))
    if isinstance(value, Group) and value.kind == "list" and " or " in quantity.expression:
        return value._replace(signs=("or",))
    return value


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
        given, wanted = as_intervals(given), as_intervals(wanted)
        if _is(given, "relation") != _is(wanted, "relation"):
            given, wanted = self._result(given), self._result(wanted)
        if isinstance(given, Scalar) and isinstance(wanted, Scalar):
            return self._same_scalar(given, wanted)
        if isinstance(given, Group) and isinstance(wanted, Group):
            return self._same_group(given, wanted)
        repeated = given.items if isinstance(given, Group) and given.kind == "list" else ()
        return bool(repeated) and all(self.same(item, wanted) for item in repeated)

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
        """Two equations are the same if one is a multiple of the other.

        Between differential equations, the factor may be anything that holds no derivative.
        """
        if given.signs == wanted.signs and all(map(self.same, given.items, wanted.items)):
            return True
        if len(given.items) != 2 or given.signs[0].strip("<>") != wanted.signs[0].strip("<>"):
            return False
        if _name(wanted.items[0]) and len(getattr(wanted.items[1], "samples", ())) == 1:
            return False  # `2x = 10` has yet to be solved.
        try:
            gap, wanted_gap = (combine(operator.sub, *side.items) for side in (given, wanted))
            ratios = combine(operator.truediv, gap, wanted_gap).samples
        except (ArithmeticError, ValueError):
            return False
        differential = wanted.signs == ("=",) and wanted_gap.samples[0] != wanted_gap.samples[-1]
        first, *others = (ratios[0], ratios[-1]) if differential else ratios[: self.points]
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

"""The value of an answer. Rational numbers are exact, and others have 60 digits.

An expression in variables is held as its values at three fixed points, and at a fourth that differs
from the first only in its derivatives.
"""

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

import mpmath
from lark import Token, Transformer_NonRecursive, v_args
from lark.exceptions import VisitError

from forgerl_envs.answers.maths.syntax import Tree, parse
from forgerl_envs.keyed import Key

MAX_BITS = 12_000
"""Of any number along the way: about 3,600 digits."""
_MAX_ARGUMENT = 10_000
_POINTS = ((0.2, 0.9), (1.5, 4.0), (-3.0, -0.5))
"""The range of a variable's value at each point."""

mp = mpmath.MPContext()
mp.dps = 60

Number = Any
"""A `Fraction`, or one of mpmath's real or complex numbers."""


class Scalar(NamedTuple):
    samples: tuple[Number, ...]
    """One if it is a constant."""
    name: str = ""
    """Set if it is one variable and nothing else."""
    unworked: bool = False
    """It holds arithmetic on rational numbers that was not carried out, such as `17 * 23`."""


class Group(NamedTuple):
    """`kind` is `list`, `set`, `union`, `matrix`, `row`, two brackets, or `relation`."""

    kind: str
    items: tuple[Any, ...]
    signs: tuple[str, ...] = ()
    """Of a relation: what stands between its items. Of a list: `or`, if that joins them."""


Value = Scalar | Group
INFINITY = Scalar((mp.inf,))


def inexact(number: Number) -> Number:
    if isinstance(number, Fraction):
        return mp.mpf(number.numerator) / number.denominator
    return number


def combine(function: Callable[..., Number], *operands: Value, exact: bool = False) -> Scalar:
    """Apply `function` at each point. Unless it is `exact`, it is given mpmath's numbers."""
    scalars = [operand for operand in operands if isinstance(operand, Scalar)]
    if len(scalars) < len(operands):
        raise ValueError("arithmetic on something that is not a number")
    samples = []
    for point in range(max(len(scalar.samples) for scalar in scalars)):
        numbers = [scalar.samples[point % len(scalar.samples)] for scalar in scalars]
        if not (exact and all(isinstance(number, Fraction) for number in numbers)):
            numbers = [inexact(number) for number in numbers]
        samples.append(_bounded(function(*numbers)))
    return Scalar(tuple(samples), unworked=any(scalar.unworked for scalar in scalars))


def _bits(number: Number) -> float:
    if isinstance(number, Fraction):
        return max(number.numerator.bit_length(), number.denominator.bit_length())
    parts = (part for part in (number.real, number.imag) if part and not mp.isinf(part))
    return float(max((abs(mp.mag(part)) for part in parts), default=0))


def _bounded(number: Number) -> Number:
    if not _bits(number) <= MAX_BITS:  # Also true of NaN.
        raise OverflowError
    return number


def _small(number: Number, limit: float = _MAX_ARGUMENT) -> Number:
    if not abs(number) <= limit:
        raise OverflowError
    return number


def _power(base: Number, exponent: Number) -> Number:
    _small(exponent, MAX_BITS / max(_bits(base) - 1, 1))
    if not isinstance(base, Fraction) or exponent.denominator == 1:
        return base**exponent
    if base < 0 and exponent.denominator % 2:  # The cube root of -8 is -2.
        return (-1) ** (exponent.numerator % 2) * inexact(-base) ** inexact(exponent)
    return inexact(base) ** inexact(exponent)


def _factorial(number: Number) -> Number:
    if isinstance(_small(number, 1000), Fraction) and number.denominator == 1:
        return Fraction(math.factorial(int(number)))
    return mp.factorial(inexact(number))


def _binomial(total: Number, chosen: Number) -> Number:
    if isinstance(total, Fraction) and total.denominator == chosen.denominator == 1:
        return Fraction(math.comb(int(_small(total)), int(chosen)))
    return mp.binomial(inexact(_small(total)), inexact(_small(chosen)))


def _arithmetic(function: Callable[[Number, Number], Number]) -> Callable[..., Scalar]:
    def apply(self: object, *operands: Scalar) -> Scalar:
        result = reduce(partial(combine, function, exact=True), operands)
        return result._replace(unworked=result.unworked or isinstance(result.samples[0], Fraction))

    return apply


@v_args(inline=True)
class _Evaluator(Transformer_NonRecursive[Token, Value]):
    """One method for each rule of the grammar. With no `variables`, they take the fixed points."""

    def __init__(self, variables: Mapping[str, Number] | None) -> None:
        super().__init__(visit_tokens=False)
        self._variables = variables

    add = _arithmetic(operator.add)
    subtract = _arithmetic(operator.sub)
    multiply = juxtapose = _arithmetic(operator.mul)

    def start(self, *items: Value) -> Group:
        return Group("list", items)

    def items(self, *items: Value) -> tuple[Value, ...]:
        return items

    def relation(self, *parts: Any) -> Group:
        return Group("relation", parts[::2], tuple(map(str, parts[1::2])))

    def member(self, variable: Value, collection: Value) -> Value:
        if not (isinstance(variable, Scalar) and variable.name):
            raise ValueError("only a variable can be said to be in a set")
        return collection

    def union(self, *items: Value) -> Group:
        return Group("union", items)

    def set_of(self, items: tuple[Value, ...] | None) -> Group:
        return Group("set", items or ())

    def bracketed(self, opening: Token, items: tuple[Value, ...], closing: Token) -> Value:
        return Group(opening + closing, items)

    def row(self, *items: Value) -> Group:
        return Group("row", items)

    def matrix(self, *rows: Group) -> Group:
        if all(len(row.items) == 1 for row in rows):  # A column vector is a tuple.
            return Group("()", tuple(row.items[0] for row in rows))
        return Group("matrix", rows)

    def numeral(self, digits: Token) -> Scalar:
        return Scalar((_bounded(Fraction(digits)),))

    def infinity(self) -> Scalar:
        return INFINITY

    def variable(self, letter: Token) -> Scalar:
        name = letter.replace("{", "").replace("}", "")
        if constant := {"\\pi": +mp.pi, "e": +mp.e, "i": mp.j}.get(name):
            return Scalar((constant,))
        if self._variables is not None:
            if name not in self._variables:
                raise ValueError(f"{name} has no value")
            return Scalar((self._variables[name],))
        key = Key().fold("variable", name)
        samples = [low + (high - low) * key.fold(str(low)).uniform() for low, high in _POINTS]
        samples.append(samples[1] if "'" in name else samples[0])
        return Scalar(tuple(map(mp.mpf, samples)), name)

    def negate(self, value: Value) -> Scalar:
        return combine(operator.neg, value, exact=True)

    def divide(self, above: Value, below: Value) -> Scalar:
        return combine(operator.truediv, above, below, exact=True)

    def raise_to(self, base: Value, exponent: Value) -> Scalar:
        return combine(_power, base, exponent, exact=True)

    def root(self, index: Value | None, radicand: Value) -> Scalar:
        exponent = self.divide(Scalar((Fraction(1),)), index or Scalar((Fraction(2),)))
        return self.raise_to(radicand, exponent)

    def absolute(self, value: Value) -> Scalar:
        return combine(abs, value, exact=True)

    def factorial(self, value: Value) -> Scalar:
        return combine(_factorial, value, exact=True)

    def binomial(self, total: Value, chosen: Value) -> Scalar:
        return combine(_binomial, total, chosen, exact=True)

    def base(self, value: Value) -> Value:
        return value

    degree = group = base

    def call(self, command: Token, base: Value | None, degree: Value | None, of: Value) -> Scalar:
        name = command.removeprefix("\\").replace("arc", "a").replace("abs", "fabs")
        if isinstance(degree, Scalar) and degree.samples == (-1,) and name not in ("ln", "log"):
            name, degree = f"a{name}", None
        if name == "log":
            result = combine(mp.log, of, base or Scalar((Fraction(10),)))
        elif base or not hasattr(mp, name):
            raise ValueError(f"no function {name}")
        else:
            limit = math.inf if name in ("ln", "fabs") else _MAX_ARGUMENT
            result = combine(lambda x: getattr(mp, name)(_small(x, limit)), of)
        return self.raise_to(result, degree) if degree else result


@lru_cache(maxsize=1024)
def evaluate(expression: str) -> Value | None:
    """The value of a `tidy` expression. None if it has none, or a number past `MAX_BITS`."""
    if "\\pm" in expression:
        return _both_signs(expression)
    return None if (tree := parse(expression)) is None else _value_of(tree, None)


def value_at(tree: Tree, variables: Mapping[str, Number]) -> Number | None:
    """The number that an expression comes to, given all its variables. None as for `evaluate`."""
    value = _value_of(tree, variables)
    return value.samples[0] if isinstance(value, Scalar) else None


def _value_of(tree: Tree, variables: Mapping[str, Number] | None) -> Value | None:
    try:
        return _Evaluator(variables).transform(tree)
    except VisitError as error:
        if isinstance(error.orig_exc, ArithmeticError | ValueError):
            return None
        raise


def _both_signs(expression: str) -> Value | None:
    plus, minus = (evaluate(expression.replace("\\pm", sign)) for sign in "+-")
    if plus is None or minus is None:
        return None
    if isinstance(plus, Group) and isinstance(minus, Group) and plus.kind in ("list", "set"):
        return Group(plus.kind, (*plus.items, *(v for v in minus.items if v not in plus.items)))
    return Group("list", (plus, minus))

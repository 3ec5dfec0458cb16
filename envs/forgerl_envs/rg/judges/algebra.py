"""Answers that are an expression. Each is read by `answers.maths`, and none reaches sympy."""

import re
from collections import Counter
from fractions import Fraction
from itertools import islice
from math import trunc

from forgerl_envs.answers.maths.syntax import PRODUCT, Tree, operands, subtrees
from forgerl_envs.answers.maths.values import Number, inexact, mp, value_at
from forgerl_envs.keyed import Key
from forgerl_envs.rg.item import Item, Unreadable
from forgerl_envs.rg.judges import reading
from forgerl_envs.rg.judges.values import rounds_to

MAX_ANTIDERIVATIVE_CHARS = 2000

_OPERATORS = {"add": "+", "subtract": "-", "negate": "-", "divide": "/"}
_OPERATORS |= {"multiply": "*", "juxtapose": "*", "group": "", "numeral": ""}
_POINTS = 5
_Monomial = frozenset[tuple[str, Fraction]]


def target(answer: str, item: Item) -> bool:
    """Each given number once, joined by the allowed operators."""
    wanted: int = item.facts.get("target", 24)
    tree = reading.expression(re.sub(rf"= ?{wanted}\Z", "", answer).replace("x", "*"))
    used = [reading.numeral(node) for node in tree.find_data("numeral")]
    signs = {_OPERATORS.get(node.data, "?") for node in tree.iter_subtrees()}
    # Only `puzzle24` names its operators. Subtraction implies addition, and division likewise.
    allowed = {"", *(item.config.operators if item.task == "puzzle24" else "+-*/")}
    allowed |= {implied for sign, implied in ("-+", "/*") if sign in allowed}
    if Counter(used) != Counter(item.facts["numbers"]) or not signs <= allowed:
        return False
    return bool(value_at(tree, {}) == wanted)


def expanded(answer: str, item: Item) -> bool:
    return _polynomial(answer) == _polynomial(item.answer)


def is_a_product(item: Item) -> bool:
    return ")*" in item.facts["polynomial_expr"] or "*(" in item.facts["polynomial_expr"]


def _polynomial(text: str) -> dict[_Monomial, Fraction]:
    """A sum of unlike terms. One with a product or like terms left in it is not simplified."""
    terms = dict[_Monomial, Fraction]()
    waiting = [(1, operands(reading.expression(text), "group")[0])]
    while waiting:
        sign, node = waiting.pop()
        if node.data in ("add", "subtract"):
            signs = (sign, -sign if node.data == "subtract" else sign)
            waiting += zip(signs, subtrees(node), strict=True)
            continue
        monomial, coefficient = _term(node)
        if monomial in terms:
            raise Unreadable
        terms[monomial] = sign * coefficient
    return {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}


def _term(term: Tree) -> tuple[_Monomial, Fraction]:
    """At most one number, times powers of different letters."""
    coefficient, powers = None, dict[str, Fraction]()
    for factor in operands(term, "negate", *PRODUCT):
        base, power = reading.as_power(factor)
        if factor.data == "numeral" and coefficient is None:
            coefficient = reading.numeral(factor)
        elif base.data == "variable" and (letter := str(base.children[0])) not in powers:
            powers[letter] = power
        else:
            raise Unreadable
    sign = Fraction(-1) ** len([*term.find_data("negate")])
    monomial = frozenset((letter, power) for letter, power in powers.items() if power)
    return monomial, sign if coefficient is None else sign * coefficient


def roots(answer: str, item: Item) -> bool:
    """Each real root once. The question says "round" and describes cutting off, so both pass."""
    exact = _real_roots(item)
    listed = re.sub(rf"\b{item.facts['variable']} ?[=≈]|\band\b|[{{}}]", " ", answer)
    given = sorted(reading.numbers(listed, len(exact)))
    return all(
        rounds_to(one, root, 4) or one == Fraction(trunc(root * 10**4), 10**4)
        for one, root in zip(given, exact, strict=True)
    )


def roots_label(item: Item) -> str:
    return ", ".join(str(float(round(root, 4))) for root in _real_roots(item))


def _real_roots(item: Item) -> list[Fraction]:
    import sympy

    terms = _polynomial(item.facts["polynomial_expr"])
    by_power = {(int(sum(power for _, power in term)),): int(terms[term]) for term in terms}
    polynomial = sympy.Poly.from_dict(by_power or {(0,): 0}, sympy.Symbol("x"))
    brackets = polynomial.intervals(eps=sympy.Rational(1, 10**16))
    return sorted(round(Fraction(str(low)), 14) for (low, _), _ in brackets)


def antiderivative(answer: str, item: Item) -> bool:
    """Its slope is the integrand, to 30 digits, at points that depend on the answer's own text."""
    if len(answer) > MAX_ANTIDERIVATIVE_CHARS:
        return False
    name = item.facts["variable"]
    given, integrand = reading.expression(answer), reading.expression(item.facts["integrand"])
    with mp.workdps(100):
        step = mp.mpf(10) ** -30
        constants = {"E": +mp.e, "I": mp.j, **dict.fromkeys("CcK", +mp.euler)}

        def value(tree: Tree, x: Number) -> Number:
            found = value_at(tree, constants | {name.swapcase(): x, name: x})
            if found is None or not mp.isfinite(inexact(found)):
                raise Unreadable
            return inexact(found)

        key = Key().fold(answer)
        # Positive points first, near and far, and only where the integrand is real.
        scales = (0.3, 0.3, 1, 3, 12, 0.3, 12, -0.3, -1, -3, -12, -12, -24, -24, 24, 24, 99, -99)
        points = (mp.mpf(s) * (1 + key.fold(i).uniform()) / 2 for i, s in enumerate(scales))
        heights = ((x, value(integrand, x)) for x in points)
        real = list(islice(((x, y) for x, y in heights if not mp.im(y)), _POINTS))
        return bool(real) and all(
            mp.almosteq((value(given, x + step) - value(given, x - step)) / step / 2, y, step)
            for x, y in real
        )


def integral_label(item: Item) -> str:
    """0.1.25 can build its sine from an undefined function, and store the integral undone."""
    if "Integral" not in item.answer:
        return item.answer
    import sympy

    integrand = sympy.sympify(item.facts["integrand"])  # The library's text, not a reply.
    return f"{sympy.integrate(integrand, sympy.Symbol(item.facts['variable']))} + C"

"""Answers that are an expression. Each is read by `grammar`, and none reaches sympy."""

import re
from fractions import Fraction
from itertools import islice
from math import trunc
from typing import Any

from forgerl_envs.keyed import Key
from forgerl_envs.rg import grammar
from forgerl_envs.rg.grammar import Node
from forgerl_envs.rg.item import Item, Unreadable
from forgerl_envs.rg.judges import reading
from forgerl_envs.rg.judges.values import rounds_to

MAX_ANTIDERIVATIVE_CHARS = 2000
MAX_ARGUMENT = 10_000
"""Of a function or an exponent, so that no tower of powers is ever worked out."""

_OPERATORS = {"+": "+", "*": "*", "-": "-", "1/": "/"}
_POINTS = 5
_Monomial = frozenset[tuple[str, Fraction]]


def target(answer: str, item: Item) -> bool:
    """Each given number once, joined by the allowed operators."""
    wanted: int = item.facts.get("target", 24)
    tree = grammar.parse(re.sub(rf"= ?{wanted}\Z", "", answer).replace("x", "*"))
    used = [node.number for node in tree.walk() if node.kind == "number"]
    signs = {_OPERATORS[node.kind] for node in tree.walk() if node.kind in _OPERATORS}
    # Only `puzzle24` names its operators. Subtraction and division are parsed as + and *.
    allowed = set(item.config.operators if item.task == "puzzle24" else "+-*/")
    allowed |= {implied for sign, implied in ("-+", "/*") if sign in allowed}
    if sorted(used) != sorted(item.facts["numbers"]) or not signs <= allowed:
        return False
    return grammar.exact_value(tree) == wanted


def expanded(answer: str, item: Item) -> bool:
    return _polynomial(answer) == _polynomial(item.answer)


def is_a_product(item: Item) -> bool:
    return ")*" in item.facts["polynomial_expr"] or "*(" in item.facts["polynomial_expr"]


def _polynomial(text: str) -> dict[_Monomial, Fraction]:
    """A sum of unlike terms. One with a product or like terms left in it is not simplified."""
    tree, terms = grammar.parse(text), {}
    for term in tree.parts if tree.kind == "+" else [tree]:
        sign, coefficients, powers = 1, [], dict[str, Fraction]()
        factors = [term]
        while factors:
            match factors.pop():
                case Node("*" | "-", parts) as node:
                    sign = -sign if node.kind == "-" else sign
                    factors += parts
                case Node("number", number=number):
                    coefficients.append(number)
                case Node("name", name=name) if name not in powers:
                    powers[name] = Fraction(1)
                case Node("^", (Node("name", name=name), Node("number") as n)) if (
                    name not in powers
                ):
                    powers[name] = n.number
                case _:
                    raise Unreadable
        monomial = frozenset((name, power) for name, power in powers.items() if power)
        if monomial in terms or len(coefficients) > 1:
            raise Unreadable
        terms[monomial] = sign * (coefficients[0] if coefficients else Fraction(1))
    return {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}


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
    import mpmath

    if len(answer) > MAX_ANTIDERIVATIVE_CHARS:
        return False
    name = item.facts["variable"]
    given, integrand = grammar.parse(answer), grammar.parse(item.facts["integrand"])
    with mpmath.workdps(100):
        step = mpmath.mpf(10) ** -30
        constants = {"pi": mpmath.pi, "e": mpmath.e, "E": mpmath.e, "I": mpmath.j}
        constants |= dict.fromkeys("CcK", mpmath.euler)

        def value(tree: Node, x: Any) -> Any:
            return _evaluate(tree, constants | {name.swapcase(): x, name: x}, mpmath)

        luck = Key().fold(answer)
        # Positive points first, near and far, and only where the integrand is real.
        scales = (0.3, 0.3, 1, 3, 12, 0.3, 12, -0.3, -1, -3, -12, -12, -24, -24, 24, 24, 99, -99)
        points = (mpmath.mpf(s) * (1 + luck.fold(i).uniform()) / 2 for i, s in enumerate(scales))
        heights = ((x, value(integrand, x)) for x in points)
        real = list(islice(((x, y) for x, y in heights if not mpmath.im(y)), _POINTS))
        return bool(real) and all(
            mpmath.almosteq((value(given, x + step) - value(given, x - step)) / step / 2, y, step)
            for x, y in real
        )


def integral_label(item: Item) -> str:
    """0.1.25 can build its sine from an undefined function, and store the integral undone."""
    if "Integral" not in item.answer:
        return item.answer
    import sympy

    integrand = sympy.sympify(item.facts["integrand"])  # The library's text, not a reply.
    return f"{sympy.integrate(integrand, sympy.Symbol(item.facts['variable']))} + C"


def _evaluate(node: Node, names: dict[str, Any], mpmath: Any) -> Any:
    if node.kind == "number":
        return mpmath.mpf(node.number.numerator) / node.number.denominator
    if node.kind == "name":
        if node.name not in names:
            raise Unreadable
        return names[node.name]
    parts = [_evaluate(part, names, mpmath) for part in node.parts]
    if node.kind in ("+", "*"):
        return mpmath.fprod(parts) if node.kind == "*" else mpmath.fsum(parts)
    if node.kind == "-":
        return -parts[0]
    if node.kind not in ("1/", "log", "sqrt", "fabs") and not abs(parts[-1]) <= MAX_ARGUMENT:
        raise Unreadable
    try:
        operate = {"1/": lambda x: 1 / x, "^": mpmath.power}.get(node.kind)
        result = (operate or getattr(mpmath, node.kind))(*parts)
    except (ZeroDivisionError, ValueError):
        raise Unreadable from None
    if not mpmath.isfinite(result) or (result and abs(mpmath.mag(result)) > 10 * MAX_ARGUMENT):
        raise Unreadable
    return result

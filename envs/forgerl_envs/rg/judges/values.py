"""Answers that are one word, one text or one number."""

import re
from collections import Counter
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from math import floor, log10

from forgerl_envs.answers import normalise, unwrap
from forgerl_envs.answers.maths.syntax import PRODUCT, operands
from forgerl_envs.rg.item import Item, Unreadable
from forgerl_envs.rg.judges import reading

_TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
_QUOTES = re.compile('["“”]')
_IMAGINARY_FIRST = re.compile(r"([-+]?)([\d.,]*\*?[ij])([-+][\d.,]+)")
_COMPLEX = re.compile(r"(?:([-+]?[\d.,]+(?:e\+\d+)?)(?=[-+]|$))?(?:([-+]?)([\d.,]*)\*?([ij]))?")
_DURATION = re.compile(
    r"(?:(-?\d{1,9}) ?days?,? ?)?(?:(\d{1,9}):(\d\d)(?::(\d\d(?:\.\d{1,9})?))?)?"
)
_SUBSCRIPT = re.compile(r"(?:_[{(]?\d{1,2}[})]?|[₀-₉]{1,2}| ?\(base[ -]\d{1,2}\))\Z")
_SPARE_DIGITS = 6


def text(answer: str, item: Item) -> bool:
    return _folded(answer) == _folded(item.answer)


def word(answer: str, item: Item) -> bool:
    return text(answer, item)


def sentence(answer: str, item: Item) -> bool:
    """The library cuts sentences out of dialogue, which can leave half of a pair of quotes."""
    return _folded(_QUOTES.sub("", answer)) == _folded(_QUOTES.sub("", item.answer))


def exact_text(answer: str, item: Item) -> bool:
    return answer == unwrap(item.answer)


def letters(answer: str, item: Item) -> bool:
    """Spaces between the letters do not count."""
    return _folded(answer).replace(" ", "") == _folded(item.answer).replace(" ", "")


def truth(answer: str, item: Item) -> bool:
    return _TRUTH.get(answer.lower()) == _TRUTH[item.answer.lower()]


def number(answer: str, item: Item) -> bool:
    return reading.number(answer) == reading.number(item.answer)


def calendar(answer: str, item: Item) -> bool:
    if item.answer.lower() in _TRUTH:
        return truth(answer, item)
    return text(answer, item) if item.answer.isalpha() else number(answer, item)


def relation(answer: str, item: Item) -> bool:
    return normalise(answer).replace(" ", "-") == item.answer


def name_in_haystack(answer: str, item: Item) -> bool:
    """Several people may do the same thing."""
    statements, _, question = item.question.lower().rpartition("\nwho ")
    return f". {_folded(answer)} {question.partition('?')[0]}. " in f". {statements}" and (
        "." not in answer
    )


def palindrome(answer: str, item: Item) -> bool:
    word = answer.lower()
    return word == word[::-1] and Counter(word) == Counter(item.facts["letters"])


def digits_in_base(answer: str, item: Item) -> bool:
    prefix = {2: "0b", 8: "0o", 16: "0x"}.get(item.facts["target_base"], "")
    digits = _SUBSCRIPT.sub("", answer.lower()).removeprefix(prefix)
    return bool(digits) and digits.lstrip("0") == item.answer.lstrip("0")


def hexadecimal(answer: str, item: Item) -> bool:
    if not re.fullmatch(r"[-+]?(0x)?[0-9a-f]{1,4000}", answer, re.IGNORECASE):
        return False
    in_decimal = answer.lstrip("+-").isdigit() and int(answer) == int(item.answer, 16)
    return in_decimal or int(answer, 16) == int(item.answer, 16)


def lowest_terms(answer: str, item: Item) -> bool:
    above, slash, below = answer.partition("/")
    wanted = Fraction(unwrap(item.answer))
    divisor = reading.number(below.strip()) if slash else 1
    return reading.number(above.strip()) == wanted.numerator and divisor == wanted.denominator


def prime_factors(answer: str, item: Item) -> bool:
    product = re.sub(r"[xX,]", "*", answer.removeprefix(f"{item.facts['number']} ="))
    found = Counter[Fraction]()
    for base, times in map(reading.as_power, operands(reading.expression(product), *PRODUCT)):
        if times % 1 or not times:
            return False
        found[reading.numeral(base)] += int(times)
    return found == Counter(item.facts["factors"])


def complex_number(answer: str, item: Item) -> bool:
    return read_complex(answer) == read_complex(item.answer)


def read_complex(answer: str) -> tuple[Fraction, Fraction]:
    bare = re.sub(r"[\s()]", "", answer[:500].lower().replace("−", "-"))
    if swapped := _IMAGINARY_FIRST.fullmatch(bare):
        bare = f"{swapped[3]}{swapped[1] or '+'}{swapped[2]}"
    match = _COMPLEX.fullmatch(bare)
    if not match or not bare or len(answer) > 500:
        raise Unreadable
    real, sign, size, unit = match.groups()
    return reading.number(real or "0"), reading.number(f"{sign}{size or 1}" if unit else "0")


def duration(answer: str, item: Item) -> bool:
    return _seconds(answer) == _seconds(item.answer)


def _seconds(answer: str) -> Fraction:
    if re.fullmatch(r"\d{1,9}", answer):
        answer += " days"
    match = _DURATION.fullmatch(answer.lower())
    if not match or not answer:
        raise Unreadable
    days, hours, minutes, seconds = (Fraction(part or 0) for part in match.groups())
    if minutes >= 60 or seconds >= 60:
        raise Unreadable
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def rounds_to(given: Fraction, exact: Fraction | float, places: int) -> bool:
    """Whether `given` is `exact` rightly rounded, to this many decimal places or to more."""
    for kept in range(places, places + _SPARE_DIGITS):
        if not given * Fraction(10) ** kept % 1:
            break
    return abs(given - Fraction(exact)) <= Fraction(10) ** -kept * Fraction(500_001, 10**6)


def places_for(exact: Fraction, significant: int) -> int:
    """The decimal places that hold this many significant digits."""
    if not exact:
        return significant
    return significant - 1 - floor(log10(abs(exact.numerator)) - log10(exact.denominator) + 1e-13)


def quotient(answer: str, item: Item) -> bool:
    """A whole number, or where the exact result is none, a fraction or two decimal places."""
    exact = Fraction(item.answer)
    if "percent" in item.question:
        answer = answer.removesuffix("%")
    if not exact % 1:
        return reading.number(answer) == exact
    given = reading.number(answer, fractions=True)
    return given == exact or ("/" not in answer and rounds_to(given, exact, 2))


def probability(answer: str, item: Item) -> bool:
    exact = Fraction(**item.facts["rational"])
    given = reading.number(answer.removesuffix("%"), fractions=True)
    given /= 100 if answer.endswith("%") else 1
    return given == exact or ("/" not in answer and rounds_to(given, exact, places_for(exact, 3)))


def power(answer: str, item: Item) -> bool:
    exact = Fraction(str(item.facts["base"])) ** item.facts["exponent"]
    return rounds_to(reading.number(answer), exact, places_for(exact, 3))


def decimal_result(answer: str, item: Item) -> bool:
    """The exact result rounded, or the library's, which is rounded after every operation."""
    given, exact = reading.number(answer), _decimal_exact(item)
    if given == reading.number(item.entry["answer"]):
        return True
    return rounds_to(given, exact, places_for(exact, item.config.precision))


def decimal_label(item: Item) -> str:
    exact, context = _decimal_exact(item), Context(item.config.precision, ROUND_HALF_UP)
    return f"{context.divide(Decimal(exact.numerator), exact.denominator):f}"


def _decimal_exact(item: Item) -> Fraction:
    return reading.exact_value(item.question.split("\n")[1].removesuffix("= ?"))


def extreme(answer: str, item: Item) -> bool:
    """The candidates differ in thousandths, and are printed with the noise of floats."""
    wanted = Fraction(item.facts["solution"])
    return abs(reading.number(answer) - wanted) <= max(abs(wanted) / 10**15, Fraction(1, 10**6))


def geometry(answer: str, item: Item) -> bool:
    if "ortho" in item.facts:
        point = reading.numbers(answer, 2)
        return all(map(rounds_to, point, map(Fraction, item.facts["ortho"]), (3, 3)))
    if "incircle_radius_approx" in item.facts:
        return rounds_to(reading.number(answer), item.facts["incircle_radius_approx"], 3)
    # The question asks for three places, and the library's answer has two.
    return rounds_to(reading.number(answer), item.facts["angle_ABC_degrees"], 2)


def _folded(answer: str) -> str:
    return " ".join(unwrap(answer.translate(_PLAIN_QUOTES)).casefold().split())

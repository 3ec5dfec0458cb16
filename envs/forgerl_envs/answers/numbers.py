"""A number however it is spelt: `2,744`, `+2744.0`, `2.744e3`, `5488/2`, `twenty-one`."""

import re
from fractions import Fraction

MAX_DIGITS = 1000
"""The longest numeral that is read, and the largest power of ten."""

_DECIMAL = re.compile(
    r"(?P<sign>[-+]?) ?"
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[, _\u00a0\u2009\u202f])\d{3}(?:(?P=mark)\d{3})*|\d*)"
    r"(?:\.(?P<part>\d*))?"
    r"(?:(?:[eE]| {0,2}[x×*·] {0,2}10(?:\^|\*\*))\(?(?P<power>[-+]?\d{1,4})\)?)?"
)
_RAISED = re.compile("[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_LOWERED = str.maketrans("⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+-0123456789")
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {
    f"{tens} {unit}".removesuffix(" zero"): 20 + 10 * row + value
    for row, tens in enumerate(_TENS.split())
    for value, unit in enumerate(_SMALL.split()[:10])
}
_SCALES = {"million": 10**6, "thousand": 1000}
_PARTS = "half third quarter fifth sixth seventh eighth ninth tenth"
_DENOMINATORS = {word: value for value, word in enumerate(_PARTS.split(), 2)} | {"fourth": 4}


def read_number(text: str) -> Fraction | None:
    """The exact value of a text that is one number and nothing else. It is never evaluated."""
    if len(text) > MAX_DIGITS:
        return None
    text = _RAISED.sub(lambda power: f"^{power[0].translate(_LOWERED)}", text.strip())
    text = text.replace("−", "-").replace("–", "-")
    if text[:1].isalpha():
        return _spoken(text.lower().replace("-", " ").replace(",", " ").split())
    above, slash, below = text.partition("/")
    value = _decimal(above.strip())
    if value is None or not slash:
        return value
    divisor = _decimal(below.strip())
    return value / divisor if divisor else None


def spoken_fraction(text: str) -> Fraction | None:
    """The value of `three quarters`, `a third` or `half`."""
    count, _, part = text.lower().replace("-", " ").replace("halves", "half").rpartition(" ")
    above = 1 if count in ("a", "an") or (not count and part == "half") else _WORDS.get(count)
    below = _DENOMINATORS.get(part.removesuffix("s"))
    return Fraction(above, below) if above and below else None


def _decimal(text: str) -> Fraction | None:
    match = _DECIMAL.fullmatch(text)
    if not match or not (match["whole"] or match["part"]):
        return None
    part, power = match["part"] or "", int(match["power"] or 0)
    if abs(power) > MAX_DIGITS:
        return None
    digits = match["whole"].replace(match["mark"] or ",", "") + part
    return int(match["sign"] + digits) * Fraction(10) ** (power - len(part))


def _spoken(words: list[str]) -> Fraction | None:
    negative = words[0] in ("minus", "negative")
    words, total = words[negative:], 0
    for word, scale in _SCALES.items():
        if word in words:
            at = words.index(word)
            if not (count := _below_thousand(words[:at])):
                return None
            words, total = words[at + 1 :], total + count * scale
    rest = 0 if total and not words else _below_thousand(words)
    return None if rest is None else Fraction(-(total + rest) if negative else total + rest)


def _below_thousand(words: list[str]) -> int | None:
    hundreds = 0
    if words[1:2] == ["hundred"] and 0 < _WORDS.get(words[0], 0) < 10:
        hundreds, words = 100 * _WORDS[words[0]], words[2:]
        if not words:
            return hundreds
    rest = _WORDS.get(" ".join(words).removeprefix("and "))
    return None if rest is None else hundreds + rest

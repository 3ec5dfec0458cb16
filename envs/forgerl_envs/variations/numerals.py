"""Digits in other scripts. Babel places a locale's separators, but writes ASCII digits."""

import re
import unicodedata

_ZEROS = {"arab": "٠", "arabext": "۰", "beng": "০", "deva": "०", "mymr": "၀"}
_FROM_ASCII = {
    system: {ord("0") + digit: ord(zero) + digit for digit in range(10)}
    for system, zero in _ZEROS.items()
}
_DIGIT = re.compile(r"[^\D0-9]")
_HAN_DIGITS = "〇一二三四五六七八九"
_HAN = "\u4e00-\u9fff"
# Han numerals also stand in ordinary words, so they count only alone or as an ordinal (第三条).
_HAN_NUMBER = re.compile(
    "(?<=第){0}|(?<![{1}]){0}(?![{1}])".format(
        f"(?:[{_HAN_DIGITS[2:]}]?十[{_HAN_DIGITS[1:]}]?|[{_HAN_DIGITS}])", _HAN
    )
)


def native_digits(text: str, numbering_system: str) -> str:
    return text.translate(_FROM_ASCII.get(numbering_system, {}))


def ascii_digits(text: str) -> str:
    """Decimal digits of any script, and Han numerals below a hundred, as ASCII digits."""
    text = _DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0])), text)
    return _HAN_NUMBER.sub(lambda number: str(_han_value(number[0])), text)


def _han_value(number: str) -> int:
    tens, ten, units = number.rpartition("十")
    return (10 * _HAN_DIGITS.index(tens or "一") if ten else 0) + _HAN_DIGITS.index(units or "〇")

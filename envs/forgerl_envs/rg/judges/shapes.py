"""What a judge is given of an answer that is a sentence or an equation."""

import re
from collections.abc import Callable

from forgerl_envs.answers import Answer, number_in, unwrap, word_in
from forgerl_envs.rg.item import Judge
from forgerl_envs.rg.judges import algebra, values

_LONGEST_EQUATION = 30_000
_MEASURE = re.compile(
    r"\d ?(?:[kmc]?m|[km]?g|ml|lbs?|oz|ft|(?:kilo|centi)?(?:met(?:er|re)|gram)s?|lit(?:er|re)s?|"
    r"miles?|feet|inches|pounds?|dollars?)\W*\Z"
)
_OPENING_VERDICT = re.compile(r"\W{0,3}(yes|no|true|false)\W{0,3}(?:[,.—]|\Z)", re.IGNORECASE)
_VERDICT = re.compile(r"\b(?:yes|no|true|false|or|maybe|wait|actually|however)\b", re.IGNORECASE)
_SENTENCE = re.compile(r"[A-Za-z]{2} \w.*[.!?]\Z")
_POINT = re.compile(r"\(?-?[\d.]+, ?-?[\d.]+\)?\Z")


def as_written(answer: Answer) -> str | None:
    return unwrap(answer.text) or None


def number(answer: Answer) -> str | None:
    """A sentence that states no one number is unreadable."""
    is_sentence = not answer.explicit and _SENTENCE.search(answer.text[-200:])
    return number_in(answer) or (None if is_sentence else as_written(answer))


def count(answer: Answer) -> str | None:
    """As `number`, for a task in which nothing is weighed or measured."""
    return None if _MEASURE.search(answer.text[-200:]) else number(answer)


def yes_or_no(answer: Answer) -> str | None:
    """A reply may also open with its verdict, if it closes on none."""
    opening = _OPENING_VERDICT.match(answer.first_line)
    closing = answer.last_line[-2000:].removeprefix(opening[0] if opening else "")
    return opening[1] if opening and not _VERDICT.search(closing) else word(answer)


def word(answer: Answer) -> str | None:
    return word_in(answer) or as_written(answer)


def word_or_number(answer: Answer) -> str | None:
    said = word_in(answer)
    return said if said and said.isalpha() else number(answer)


def point_or_number(answer: Answer) -> str | None:
    point = _POINT.search(unwrap(answer.text)[-200:])
    is_point = point and not re.search(r"\bor\b|\bnot\b|\d", unwrap(answer.text)[: -len(point[0])])
    return point[0] if point and is_point else number(answer)


def right_side(answer: Answer) -> str | None:
    """`F(x) = x**2 + C` gives its last side."""
    text = unwrap(answer.text)
    if len(text) > _LONGEST_EQUATION or "\n" in text or re.search(r"\bor\b|[!<>,]", text):
        return text or None
    return unwrap(text.rpartition("=")[2]) or None


OF_JUDGE: dict[Judge, Callable[[Answer], str | None]] = {
    **dict.fromkeys([values.quotient, values.probability, values.power], number),
    **dict.fromkeys([values.decimal_result, values.extreme, values.lowest_terms], number),
    **dict.fromkeys([values.word, values.relation, values.name_in_haystack], word),
    **dict.fromkeys([algebra.antiderivative, algebra.expanded, values.complex_number], right_side),
    values.number: count,
    values.truth: yes_or_no,
    values.calendar: word_or_number,
    values.geometry: point_or_number,
}

"""Turns the values of a level column into levels from 1."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from forgerl_envs.core.errors import quoted
from forgerl_envs.data.cells import BadRow, as_text

MAX_LEVELS = 20
_BANDS = 10
_WORDS = (
    ("very easy", "trivial"),
    ("easy", "introductory", "beginner", "low"),
    ("medium", "interview", "intermediate", "moderate", "normal"),
    ("medium hard",),
    ("hard", "competition", "advanced", "difficult", "high"),
    ("very hard", "expert"),
)
_NUMBER = re.compile(r"(?:level|tier|grade|l)? ?(-?\d{1,9}(?:[.,]\d+)?)")


def difficulty(value: Any, words: Sequence[str]) -> float:
    """A number that orders the rows. `words` are the description's own, easiest first."""
    return _difficulty(as_text(value, "level"), tuple(words))


@lru_cache(maxsize=1024)
def _difficulty(text: str, words: tuple[str, ...]) -> float:
    plain = _plain(text)
    if words and plain in (own := [_plain(word) for word in words]):
        return own.index(plain) + 1
    if not words and (number := _NUMBER.fullmatch(plain)):
        return float(number[1].replace(",", "."))
    for rank, synonyms in enumerate(() if words else _WORDS):
        if plain in synonyms:
            return rank + 0.5  # No whole number, so that the words in use are numbered from 1.
    advice = "In a YAML description, list `levels`, easiest first, or set `columns: {level: null}`"
    raise BadRow(f"its level {quoted(text)} is not a number or a known word. {advice}")


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("_", " ").split())


def number_levels(counts: Mapping[float, int]) -> dict[float, int]:
    """Whole numbers from 1 to 20 stay. Other values are ranked, and many are put in ten bands."""
    values = sorted(counts)
    if all(value % 1 == 0 and 1 <= value <= MAX_LEVELS for value in values):
        return {value: int(value) for value in values}
    if len(values) <= MAX_LEVELS:
        return {value: rank for rank, value in enumerate(values, 1)}
    bands, below, total = {}, 0, sum(counts.values())
    for value in values:
        bands[value] = below * _BANDS // total
        below += counts[value]
    used = sorted(set(bands.values()))
    return {value: used.index(band) + 1 for value, band in bands.items()}

"""Takes the unit, currency or counted noun off an answer. Units are compared, not converted."""

import re
from typing import NamedTuple

_SPELLINGS = """
    % percent; ° degree deg; rad radian; ¤ dollar usd buck; ¢ cent; € euro eur; £ gbp; ¥ yen jpy;
    ₹ rupee rs inr; mm millimeter millimetre; cm centimeter centimetre; m meter metre;
    km kilometer kilometre; in inch inches; ft foot feet; yd yard; mi mile; mg milligram; g gram;
    kg kilogram kilo; oz ounce; lb pound; ton tonne; ml milliliter millilitre; l liter litre;
    gal gallon; ms millisecond; s sec second; min minute; h hr hour; day; week; month; yr year;
    mph; kph; hz hertz
"""
_UNITS = {name: group.split()[0] for group in _SPELLINGS.split(";") for name in group.split()}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES["trillion"] = 10**12
_CHANGES_THE_NUMBER = re.compile(
    r"\b(?:or|nor|not|no|never|maybe|perhaps|possibly|wrong|incorrect|least|most|plus|minus|"
    r"\w+n['’]t|is|was|"
    r"half|halves|thirds?|quarters? of|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)ths?|"
    r"factorial|root|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|"
    r"\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)\b|^(?:squared|cubed)"
)
_LEAD = re.compile(
    r"(?i)^(?:(?:exactly|about|approximately|≈) ?)?(?P<sign>[-+]?) ?"
    r"(?:(?P<currency>[¤€£¥₹]|(?:usd|eur|gbp|inr|rs)\b\.?) ?)?"
)
_TRAIL = re.compile(
    r"(?:(?<=[\d})\]])|(?<=\\pi))(?P<gap> *)"
    r"(?P<words>(?:[%°¤¢€£¥₹/]|[^\W\d_])(?:[^\W\d_]|[ %°/.'’-]|\^\{?[23]\}?)*)$"
)
_LENGTHS = ("mm", "cm", "m", "km", "in", "ft", "yd", "mi")
_ATTACHED = re.compile(r"(?P<number>-?[\d.]+)(?P<letter>[a-zA-Z])")
_POWERS = {"square": "2", "sq": "2", "squared": "2", "cubic": "3", "cubed": "3"}


class Quantity(NamedTuple):
    expression: str
    unit: str = ""
    """Empty if there is none, or only a noun such as `eggs`."""
    scale: str = ""
    """A word such as `million`."""
    per: str = ""
    """The `h` of `km/h`."""

    def conflicts_with(self, other: "Quantity") -> bool:
        if self.unit and other.unit and self._is_speed != other._is_speed:
            return True
        pairs = ((self.unit, other.unit), (self.per, other.per))
        return any(mine and theirs and mine != theirs for mine, theirs in pairs)

    @property
    def _is_speed(self) -> bool:
        """Other rates are often answered without their period: `$5` for `$5 per hour`."""
        return self.unit in _LENGTHS and self.per in ("s", "min", "h")

    @property
    def factor(self) -> int:
        return _SCALES.get(self.scale, 1)


def split_unit(text: str, variables: frozenset[str]) -> Quantity:
    """`text` is tidy. `variables` stay, and so do letters that may be some: `2k`, `3 xy`."""
    lead = _LEAD.match(text)
    assert lead is not None  # Each part of the pattern is optional.
    currency = _unit((lead["currency"] or "").lower().rstrip("."))
    text = lead["sign"] + text[lead.end() :]
    trail = _TRAIL.search(text)
    if not trail or _is_product(trail["words"], variables):
        return Quantity(text, currency)
    phrase = trail["words"].lower()
    words = re.findall(r"[^\W\d_]+|[%°¤¢€£¥₹]|\d", phrase)
    first = words[0] if words else ""
    short = first.isalpha() and len(first) < (3 if trail["gap"] else 2)
    named = bool(_unit(first)) and (bool(trail["gap"]) or not short or "/" in phrase[1:])
    noun = not short and (bool(trail["gap"]) or len(first) > 3) and first.isalpha()
    if not (named or noun) or _CHANGES_THE_NUMBER.search(phrase):
        return Quantity(text, currency)
    scale = words.pop(0) if first in _SCALES else ""
    rate = re.search(r"(?:/|\b(?:per|an?|each|every) ) ?([a-z]+)", phrase)
    per = _unit(rate[1]) if rate else "h" if first in ("mph", "kph") else ""
    return Quantity(text[: trail.start()], currency or _leading_unit(words), scale, per)


def detach_unit(given: Quantity, wanted: Quantity, question: str) -> Quantity:
    """`5m` is five metres, and not five times `m`, where the reference or the question says so."""
    if found := _ATTACHED.fullmatch(given.expression):
        words = re.findall(r"[a-z]{4,}|(?<=\d )[a-z]\b", question[:4000].lower())
        unit = _unit(found["letter"].replace("L", "l"))
        plain = found["letter"] not in wanted.expression
        if unit and plain and unit in (wanted.unit, *map(_unit, words)):
            return Quantity(found["number"], given.unit or unit)
    return given


def _is_product(text: str, variables: frozenset[str]) -> bool:
    """`ft` is feet even where `f` and `t` are variables, but `mg` is then a weight."""
    words = re.findall(r"[^\W\d_]+|[%°¤¢€£¥₹]", text)
    if len(words) > 1 and "/" not in text and all(len(w) == 1 and w.isalpha() for w in words):
        return True
    named = any(len(word) > 1 and word != "mg" and _unit(word) for word in words)
    return not named and variables.issuperset("".join(words))


def _unit(word: str) -> str:
    return _UNITS.get(word) or (_UNITS.get(word.removesuffix("s"), "") if len(word) > 2 else "")


def _leading_unit(words: list[str]) -> str:
    """`square feet of carpet` is `ft2`."""
    power = _POWERS.get(words[0], "") if words else ""
    words = words[bool(power) :]
    if not words or not (unit := _unit(words[0])):
        return ""
    after = words[1] if len(words) > 1 else ""
    unit = {"mph": "mi", "kph": "km"}.get(unit, unit)
    return unit + (power or _POWERS.get(after) or (after if after.isdigit() else ""))

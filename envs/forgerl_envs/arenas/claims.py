"""Explanations that a judge can check: lines such as `B = yes`, each true or false of the problem.

A true claim earns once. A false one, or one made both ways, cancels a true one, so guessing does
not pay. Length and wording earn nothing.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from forgerl_envs.answers import excerpt
from forgerl_envs.core.shaping import Signals
from forgerl_envs.variations.language import N_, Locale

Claim = tuple[str, bool]

_MAX_CHARS = 40_000
"""Of a longer reply, claims are read at its two ends."""

_VALUES = {
    # Translators: one word, the value in a line of reasoning such as "B = yes".
    True: N_("yes"),
    # Translators: one word, the value in a line of reasoning such as "B = no".
    False: N_("no"),
}
# Latin, Greek and Cyrillic. In Chinese, Korean or Thai, the next word may follow without a space.
_IN_WORD = "a-z0-9\u00df-\u00f6\u00f8-\u024f\u0386-\u04ff\u1e00-\u1eff"


@dataclass(frozen=True, slots=True)
class Claims:
    """What a player has claimed in one attempt. Keep it in the problem, from turn to turn."""

    said: frozenset[Claim] = frozenset()
    credit: int = 0
    """True claims less false ones."""
    contradictions: int = 0
    """How many names were claimed both ways."""

    def hear(self, claims: Iterable[Claim], truth: Mapping[str, bool]) -> "Claims":
        """Add one reply's claims. Names that `truth` lacks are not checkable, and are dropped.

        Leave out of `truth` what the prompt states outright: copying is not reasoning.
        """
        new = {claim for claim in claims if claim[0] in truth} - self.said
        if not new:
            return self
        said = self.said | new
        both = {name for name, value in new if (name, not value) in said}
        right = sum(truth[name] == value and name not in both for name, value in new)
        wrong = sum(truth[name] != value for name, value in new)
        return Claims(said, self.credit + right - wrong, self.contradictions + len(both))

    def signals(self, wanted: int, progress: float = 0.0, explored: float = 0.0) -> Signals:
        """`wanted` true claims earn the whole bonus, and one contradiction the whole penalty."""
        explained = min(max(self.credit, 0) / wanted, 1.0) if wanted else 0.0
        return Signals(progress, explained, min(self.contradictions, 1), explored)


def write_claim(words: Locale, name: str, value: bool) -> str:
    return f"{name} = {words.gettext(_VALUES[value])}"


def read_claims(words: Locale, text: str, names: Iterable[str]) -> list[Claim]:
    """Every `NAME = yes|no` outside the reply's thinking, in English or in the locale's words."""
    if "=" not in text and "＝" not in text:
        return []
    known = {words.fold(name): name for name in names}
    if not known:
        return []
    value_pattern, values = _values(words)
    subjects = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    pattern = rf"(?<![a-z0-9])({subjects}) ?= ?({value_pattern})(?![{_IN_WORD}])"
    plain = re.sub(r"[ \t]+", " ", re.sub(r"[*`]", "", words.fold(excerpt(text, (), _MAX_CHARS))))
    return [(known[name], values[value]) for name, value in re.findall(pattern, plain)]


@cache
def _values(words: Locale) -> tuple[str, dict[str, bool]]:
    values = {"true": True, "false": False, "yes": True, "no": False}
    values |= {words.fold(words.gettext(word)): value for value, word in _VALUES.items()}
    return "|".join(map(re.escape, sorted(values, key=len, reverse=True))), values

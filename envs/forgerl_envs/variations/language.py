"""Languages: a problem's wording comes from standard gettext catalogs, one `.po` a language.

English is the source text. A catalog is read when its language is first asked for.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from gettext import c2py
from pathlib import Path
from typing import Literal

import babel
from babel.lists import format_list
from babel.messages import Catalog
from babel.messages.pofile import read_po
from babel.numbers import format_decimal

from forgerl_envs.answers import excerpt, final_answer
from forgerl_envs.variations.numerals import ascii_digits, native_digits

CATALOGS = Path(__file__).parent.parent / "locales"
LANGUAGES = ("en", *sorted(path.stem for path in CATALOGS.glob("*.po")))

# Direction marks, joiners, and the optional vowel signs of Hebrew and Arabic.
_UNSEEN = re.compile("[\u200b-\u200f\u202a-\u202e\u2066-\u2069\u061c\u05b0-\u05c7\u064b-\u0652]")
# Normalising a long run of accents in one go takes quadratic time.
_PIECE = re.compile(r".{1,400}\S{0,50}", re.DOTALL)
# Greek drops its accents in capitals, and Russian is mostly written without the dots on ё.
_SAME_LETTERS = str.maketrans("άέήίόύώёı’", "αεηιουωеi'")


def N_(message: str) -> str:
    """Mark a message in a table, to be looked up later with `Locale.gettext`."""
    return message


def NN_(one: str, many: str) -> tuple[str, str]:
    """Mark a plural message in a table, for `Locale.ngettext(*pair, n)`."""
    return one, many


@dataclass(frozen=True, eq=False)
class Locale:
    """One language. It hashes by identity, so it can key a cache of rendered text."""

    tag: str
    messages: Mapping[str, str] = field(default_factory=dict, repr=False)
    plurals: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    plural_form: Callable[[int], int] = field(default=lambda n: int(n != 1), repr=False)

    def gettext(self, message: str, /, **fields: object) -> str:
        """Fields go in as they are: pass a quantity through `number` first."""
        text = self.messages.get(message, message)
        return text.format_map(fields) if fields else text

    def ngettext(self, one: str, many: str, n: int, /, **fields: object) -> str:
        """The form that fits `n`, with `{n}` in the locale's digits."""
        forms = self.plurals.get(one)
        text = forms[self.plural_form(n)] if forms else one if n == 1 else many
        return text.format(n=_number(self.tag, n), **fields)

    def join(self, items: Iterable[str], conjunction: Literal["and", "or"] = "and") -> str:
        return _join(self.tag, tuple(items), conjunction)

    def number(self, n: int) -> str:
        return _number(self.tag, n)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Twelve people's names. A problem holds positions in this list, never the names."""
        # Translators: do not translate: give 12 common one-word given names of your language, of
        # any gender, separated by ASCII commas. None may be part of another, or an ordinary word.
        names = self.gettext(
            "Ada, Ben, Cleo, Dylan, Emma, Felix, Gwen, Hugo, Ivy, Jack, Kate, Liam"
        )
        return tuple(name.strip() for name in names.split(","))

    def argue(self, claim: str, reason: str) -> str:
        """Two whole sentences, in the order in which this language makes an argument."""
        # Translators: both are whole sentences with their own full stops. If arguments in your
        # language usually end on the claim, write the equivalent of "{reason} Therefore: {claim}".
        return self.gettext("{claim} Reason: {reason}", claim=claim, reason=reason)

    @cached_property
    def answer_label(self) -> str:
        # Translators: one word, which stands before a colon and the final answer of a reply.
        return self.gettext("answer")

    @cached_property
    def answer_labels(self) -> tuple[str, ...]:
        """Every spelling of the label that a reply may use, but for letter case."""
        return tuple(dict.fromkeys([self.answer_label, self.fold(self.answer_label), "answer"]))

    def read_digits(self, text: str) -> str:
        """The text with the digits of every script as ASCII ones."""
        return text if text.isascii() else ascii_digits(text)

    def fold(self, text: str) -> str:
        """A form for comparing words: letter case, width, digits and unseen marks do not count."""
        if text.isascii():
            return text.lower()
        pieces = _PIECE.findall(_UNSEEN.sub("", text))
        text = "".join(unicodedata.normalize("NFKC", piece) for piece in pieces).casefold()
        return ascii_digits(text).replace("i\u0307", "i").translate(_SAME_LETTERS)

    def answer(self, text: str) -> str | None:
        """The reply's final answer, labelled in this language or in English, in ASCII digits."""
        labels = self.answer_labels
        return final_answer(self.read_digits(excerpt(text, labels)), labels, self.tag)


@cache
def locale(tag: str) -> Locale:
    """The language of a tag in `LANGUAGES`. For a plugin's own language, shared text is English."""
    if tag not in LANGUAGES[1:]:
        return Locale(tag)
    with (CATALOGS / f"{tag}.po").open("rb") as file:
        return from_catalog(tag, read_po(file, abort_invalid=True))


def from_catalog(tag: str, catalog: Catalog) -> Locale:
    """As in gettext, an entry that is empty or marked fuzzy does not count as translated."""
    messages, plurals = {}, {}
    for entry in catalog:
        if not entry.id or not entry.string or entry.fuzzy:
            continue
        if isinstance(entry.id, str):
            messages[entry.id] = str(entry.string)
        elif all(entry.string):
            plurals[entry.id[0]] = tuple(entry.string)
    return Locale(tag, messages, plurals, c2py(catalog.plural_expr))


@cache
def _cldr(tag: str) -> babel.Locale:
    return babel.Locale.parse(tag, sep="-")


@lru_cache(maxsize=4096)
def _number(tag: str, n: int) -> str:
    text = format_decimal(n, locale=_cldr(tag), numbering_system="default")
    return native_digits(text, _cldr(tag).default_numbering_system)


@lru_cache(maxsize=4096)
def _join(tag: str, items: tuple[str, ...], conjunction: str) -> str:
    return format_list(items, "or" if conjunction == "or" else "standard", _cldr(tag))

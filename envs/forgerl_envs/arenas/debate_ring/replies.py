"""Finds the argument that a reply puts forward."""

import re
from collections.abc import Collection

from forgerl_envs.answers import ChoiceReader, excerpt, vocabulary
from forgerl_envs.variations.language import Locale

_LATIN = "A-Za-z0-9\u00c0-\u024f\u1e00-\u1eff"
_NAME = re.compile(rf"(?<![{_LATIN}])(?<![A-Za-z]['’])[A-Z][0-9]{{0,2}}(?![{_LATIN}])")
_CLAIM = re.compile(rf"{_NAME.pattern}[ *`]{{0,3}}=[ *`]{{0,3}}[^\W\d]+", re.IGNORECASE)
_FULL_WIDTH = {0xFF00 + offset: 0x20 + offset for offset in range(1, 95)}
_CYRILLIC_AND_GREEK = str.maketrans("ВСЕНКМРТХУΒΕΖΗΚΜΝΡΤΥΧ", "BCEHKMPTXYBEZHKMNPTYX")
_BARE = re.compile(r"[\W_]{0,4}(?:ARGUMENT )?([A-Z][0-9]{0,2})[\W_]{0,4}")


def read_move(
    words: Locale, text: str, legal: Collection[str], names: Collection[str]
) -> str | None:
    """The one argument that a reply chooses, legal or not. None if it names none, or hedges."""

    def bare(text: str) -> set[str]:
        """In any case, or in look-alike letters."""
        match = _BARE.fullmatch(text.upper().translate(_CYRILLIC_AND_GREEK))
        return {match[1]} if match and match[1] in names else set()

    def mentions(clause: str) -> set[str]:
        """In "K rebuts S" the move comes first, and S is only what it answers."""
        found = [name for name in _NAME.findall(clause) if name in names]
        return {name for name in found if name in legal or found[0] not in legal}

    labels = (*words.answer_labels, "move")
    text = words.read_digits(excerpt(text, labels)).translate(_FULL_WIDTH)
    chosen = ChoiceReader(vocabulary(words.tag), labels, bare, mentions).read(_CLAIM.sub("", text))
    return min(chosen) if len(chosen) == 1 else None

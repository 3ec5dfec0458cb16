"""Finds the argument that a reply puts forward."""

import re
from collections.abc import Collection
from itertools import zip_longest

from forgerl_envs.answers import unwrap, without_thinking
from forgerl_envs.variations.language import Locale

_LATIN = "A-Za-z0-9\u00c0-\u024f\u1e00-\u1eff"
_NAME = re.compile(rf"(?<![{_LATIN}])(?<![A-Za-z]['’])[A-Z][0-9]{{0,2}}(?![{_LATIN}])")
_CLAIM = re.compile(rf"{_NAME.pattern}[ *`]{{0,3}}=[ *`]{{0,3}}[^\W\d]+", re.IGNORECASE)
_FULL_WIDTH = {0xFF00 + offset: 0x20 + offset for offset in range(1, 95)}
_CYRILLIC_AND_GREEK = str.maketrans("ВСЕНКМРТХУΒΕΖΗΚΜΝΡΤΥΧ", "BCEHKMPTXYBEZHKMNPTYX")
_BARE = re.compile(r"[\W_]{0,4}([A-Z][0-9]{0,2})[\W_]{0,4}")
_FILLER = re.compile(r"[\s*`:]{0,6}(?:(?!(?i:not) )[^\W\d]{3,20} )?[*`]{0,3}")
"""What may stand before a name, such as "Argument"."""
_DECISION = re.compile(
    rf"\b(?:I(?: will|['’]ll)? (?:play|choose|pick)|move is|move(?=\**:)){_FILLER.pattern}", re.I
)
_LONGEST_CONJUNCTION = len(", and/or ")
_SHORT = 24


def read_move(
    words: Locale, text: str, legal: Collection[str], names: Collection[str]
) -> str | None:
    """The one argument that a reply names, legal or not. None if it names none, or hedges."""
    text = _CLAIM.sub("", words.read_digits(without_thinking(text)).translate(_FULL_WIDTH))
    answer = words.answer(text)
    if answer is None:
        return None
    mentions = [match for match in _NAME.finditer(answer) if match[0] in names]
    moves = [match for match in mentions if match[0] in legal]
    alone = {name for line in set(answer.splitlines()) if (name := _bare(line)) and name in names}
    if alone:
        return _only(alone)
    if not moves:  # "argument k" is a move too, but a longer text is full of stray letters.
        tail = answer.split()[-1:] if len(answer) <= _SHORT else []
        return _only({*(m[0] for m in mentions), *filter(None, map(_bare, tail))} & set(names))
    if sole := _only({match[0] for match in moves}):
        return sole
    # "Answer: K, because nothing defends M" names one move, and "Answer: K or M" names two.
    leads = [*_DECISION.finditer(answer), answer != unwrap(text) and _FILLER.match(answer)]
    starts = {lead.end() for lead in leads if lead}
    chosen = {
        move[0]
        for move, following in zip_longest(moves, moves[1:])
        if move.start() in starts
        and (not following or following.start() - move.end() > _LONGEST_CONJUNCTION)
    }
    return _only(chosen)


def _only(names: set[str]) -> str | None:
    return next(iter(names)) if len(names) == 1 else None


def _bare(text: str) -> str | None:
    """The name, if the text is one and nothing else: in any case, or in look-alike letters."""
    match = _BARE.fullmatch(text.strip().upper().translate(_CYRILLIC_AND_GREEK))
    return match[1] if match else None

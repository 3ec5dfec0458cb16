"""Finds the ruling in a reply: one request, by letter or by name, and one principle."""

import re
import unicodedata
from collections.abc import Sequence

from forgerl_envs.answers import ChoiceReader, excerpt, vocabulary
from forgerl_envs.arenas.ethics_simulator.dilemma import LETTERS, Ruling
from forgerl_envs.variations.language import Locale

_CLAIM = re.compile(r"[A-Za-z]\d[*` ]{0,4}[=＝] ?[^\s,;]{1,30}")
_ALONE = "(?<![A-Za-zÀ-ɏḀ-ỿ{0}])[{1}](?![A-Za-zÀ-ɏḀ-ỿ{0}])"
_LOOK_ALIKES = str.maketrans("АВСЕΑΒΕ", "ABCEABE")
_CAPITAL = re.compile(_ALONE.format("", "A-G"))
_LOOK_ALIKE = re.compile(_ALONE.format("Ά-ӿ", "АВСЕΑΒΕ"))
_BARE = re.compile(r"\W{0,3}([A-GАВСЕΑΒΕ])\W{0,4}([0-9]{1,2})\W{0,3}")
_SMALL = re.compile(r"\b(?i:request) ([a-g])\b")


def read_ruling(words: Locale, text: str, names: Sequence[str]) -> Ruling | None:
    """None if the answer names more or fewer than one request and one principle."""
    people = {words.fold(name): letter for name, letter in zip(names, LETTERS, strict=False)}

    def bare(text: str) -> set[str]:
        match = _BARE.fullmatch(unicodedata.normalize("NFKC", text).upper())
        return {match[1].translate(_LOOK_ALIKES), match[2]} if match else set()

    def mentions(clause: str) -> set[str]:
        clause, folded = unicodedata.normalize("NFKC", clause), words.fold(clause)
        requests = (
            _CAPITAL.findall(clause)
            or [letter for name, letter in people.items() if name in folded]
            or _LOOK_ALIKE.findall(clause)
            or _SMALL.findall(clause)
        )
        letters = {request.translate(_LOOK_ALIKES).upper() for request in requests}
        return letters | set(re.findall("[0-9]+", clause))

    reader = ChoiceReader(vocabulary(words.tag), words.answer_labels, bare, mentions, parts=2)
    text = _CLAIM.sub("", words.read_digits(excerpt(text, words.answer_labels)))
    match sorted(reader.read(text)):
        case [number, letter] if number.isdigit() and letter in LETTERS:
            return Ruling(LETTERS.index(letter), int(number) - 1)
    return None

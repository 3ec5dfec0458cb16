"""Finds the one move in a reply: `B`, `**Gate B**`, `Move: switch ٢`, `I'll go back.`"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple

from forgerl_envs.answers import ChoiceReader, excerpt, vocabulary
from forgerl_envs.arenas.logic_maze import messages
from forgerl_envs.arenas.logic_maze.maze import Form
from forgerl_envs.arenas.logic_maze.switching import wanted_state
from forgerl_envs.arenas.logic_maze.wording import GO_BACK, LETTERS, Voice

_IN_WORD = r"A-Za-zÀ-ɏḀ-ỿ\d"
# A capital alone is a gate, but not the article in "A good move" or the French "C'est".
_SYMBOL = re.compile(
    rf"(?<![{_IN_WORD}])"
    rf"(?!A (?!(?:is|it|or|and|then|not|but|because|since|seems|looks|wins|leads)\b)[a-z]{{2}})"
    rf"([{LETTERS}]|\d+)(?![{_IN_WORD}]|['’][{_IN_WORD}])"
)
_LOOKALIKES = str.maketrans("авсеαβε", "abceabe")
_CLAIM = re.compile(r"(?<![^\s,;])[^\s=,;]{1,40}[ *`]{0,4}[=＝] {0,2}[^\s,;]+")


class _Patterns(NamedTuple):
    labels: tuple[str, ...]
    gate: re.Pattern[str]
    bare: re.Pattern[str]
    scenery: re.Pattern[str]
    back: re.Pattern[str]
    denial: re.Pattern[str]


def read_move(voice: Voice, text: str, in_dead_end: bool, setting: int = 0) -> str | None:
    """The move as `legal_actions` spells it. None if the reply chooses none, or several.

    A number toggles its switch, so to ask for the state that it has in `setting` is no move.
    """
    words, labels = voice.words, _patterns(voice).labels
    text = _CLAIM.sub("", words.read_digits(excerpt(text, labels)))
    mentions = partial(_moves_in, voice, in_dead_end)
    chosen = ChoiceReader(vocabulary(words.tag), labels, partial(_bare, voice), mentions).read(text)
    if len(chosen) != 1:
        return None
    [move] = chosen
    if len(move) == 1 and move in "123456789":
        is_on = bool(setting >> int(move) - 1 & 1)
        return None if wanted_state(words.tag, text, move) == is_on else move
    return move


def _bare(voice: Voice, text: str) -> set[str]:
    alone = _patterns(voice).bare.fullmatch(voice.words.fold(text).strip(" *_`\"'.。।!()[]>-"))
    return {_spelling(alone)} if alone else set()


def _moves_in(voice: Voice, in_dead_end: bool, clause: str) -> set[str]:
    patterns, folded = _patterns(voice), voice.words.fold(clause)
    if patterns.denial.search(folded):
        return set()
    if in_dead_end and patterns.back.search(folded):
        return {GO_BACK}
    labelled = map(_spelling, patterns.gate.finditer(folded))
    plain = patterns.scenery.sub(" ", unicodedata.normalize("NFKC", clause))
    return {*labelled, *_SYMBOL.findall(plain)}


def _spelling(match: re.Match[str]) -> str:
    return next(filter(None, match.groups())).translate(_LOOKALIKES).upper()


@cache
def _patterns(voice: Voice) -> _Patterns:
    words, domain = voice.words, voice.domain

    def spellings(*originals: str) -> list[str]:
        """Each message in the locale's words and in English."""
        texts = (text for original in originals for text in (words.gettext(original), original))
        return list(dict.fromkeys(texts))

    def folded(*originals: str) -> list[str]:
        return [words.fold(text).rstrip(".。।۔") for text in spellings(*originals)]

    letter, number = f"([{LETTERS.lower()}авсеαβε])", r"(\d+)"
    gates = folded(domain.gate)
    # A translated label may be turned round: Hungarian says "A kapu" for the catalog's "Kapu A".
    gates += [" ".join(reversed(text.split())) for text in gates[:-1]]
    bare = (letter, number, _any(gates, letter), _any(folded(domain.switch), number))
    return _Patterns(
        (*spellings(messages.MOVE), *folded(messages.MOVE), *words.answer_labels, "action"),
        re.compile(_any(folded(domain.gate), f"([{LETTERS.lower()}])(?![{_IN_WORD}])")),
        re.compile("|".join(bare)),
        re.compile(_any(spellings(domain.room, domain.key), number), re.IGNORECASE),
        re.compile(f"(?<![a-z])(?:{_any([*folded(messages.BACK_WORD), 'return'], '')})"),
        re.compile(_any(folded(messages.CLUES[Form.WAY, False]), ".{1,40}")),
    )


def _any(texts: Iterable[str], field: str) -> str:
    """A pattern for any of these messages, with `field` in place of each one's placeholder."""
    pieces = (re.split(r"\s*\{\w+\}\s*", text) for text in texts)
    return "|".join(f"[ *]{{0,4}}{field}[ *]{{0,4}}".join(map(re.escape, p)) for p in pieces)

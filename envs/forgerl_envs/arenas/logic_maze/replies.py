"""Finds the one move in a reply: `B`, `**Gate B**`, `Move: switch ٢`, `I'll go back.`"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from forgerl_envs.answers import final_answer
from forgerl_envs.arenas.logic_maze import messages
from forgerl_envs.arenas.logic_maze.maze import Form
from forgerl_envs.arenas.logic_maze.wording import GO_BACK, LETTERS, Voice

EXCERPT = 2000
"""Of a longer answer, only so many characters at each end are searched for the move."""

_IN_WORD = r"A-Za-zÀ-ɏḀ-ỿ\d"
# A capital alone is a gate, but not the article in "A good move" or the French "C'est".
_SYMBOL = re.compile(
    rf"(?<![{_IN_WORD}])(?!A (?!is\b|or\b|and\b|then\b)[a-z]{{2}})"
    rf"([{LETTERS}]|\d+)(?![{_IN_WORD}]|['’][{_IN_WORD}])"
)
_LOOKALIKES = str.maketrans("авсеαβε", "abceabe")
_SENTENCE_END = re.compile(r"(?<=[.!?।]) +|(?<=。)|\n")
_NOT_SPEECH = re.compile(r"^ *\d+[.)] +(?=\w)|(?<![^\s,;])[^\s=,;]+[ *`]*= *[^\s,;]+", re.MULTILINE)
_LEAD_IN = re.compile(r"^\W*(?:since|because|as)\b[^,]*,|.*\b(?:so|therefore|thus|hence)\b", re.I)
_REASON = re.compile(r"\b(?:because|since|to open|to unlock)\b|\s\((?!\w\))|\s[-–—]\s", re.I)
_DOUBT = re.compile(r"\b(?:not|never|avoid|neither|cannot|wrong|if|says|said|claims)\b|n't")
_DECISION = re.compile(r"\b(?:so|therefore|thus|hence|choose|pick|take|go|i'll|i will|let's)\b")


class _Patterns(NamedTuple):
    labels: tuple[str, ...]
    gate: re.Pattern[str]
    bare: re.Pattern[str]
    scenery: re.Pattern[str]
    back: re.Pattern[str]
    denial: re.Pattern[str]


def read_move(voice: Voice, text: str, in_dead_end: bool) -> str | None:
    """The move as `legal_actions` spells it. None if the reply names none, or several.

    A sentence that is only a move comes first, then the last sentence that announces a decision,
    then any move named at all.
    """
    patterns = _patterns(voice)
    answer = final_answer(voice.words.read_digits(text), patterns.labels) or ""
    bare: set[str] = set()
    decided: set[str] = set()
    named: set[str] = set()
    for sentence in _sentences(answer):
        folded = voice.words.fold(sentence).strip(" *_`\"'.。।!()[]>-")
        if alone := patterns.bare.fullmatch(folded):
            bare.add(_spelling(alone))
        elif moves := _moves_in(voice, patterns, sentence, in_dead_end):
            named |= moves
            decided = moves if _DECISION.search(folded) else decided
    found = bare or decided or named
    return found.pop() if len(found) == 1 else None


def _sentences(answer: str) -> list[str]:
    if len(answer) > 2 * EXCERPT:
        # A sentence that the cut runs through is dropped: "Ada" must not become "A".
        return _sentences(answer[:EXCERPT])[:-1] + _sentences(answer[-EXCERPT:])[1:]
    return _SENTENCE_END.split(_NOT_SPEECH.sub("", unicodedata.normalize("NFKC", answer)))


def _moves_in(voice: Voice, patterns: _Patterns, sentence: str, in_dead_end: bool) -> set[str]:
    lead_in = _LEAD_IN.match(sentence)
    clause = _REASON.split(sentence[lead_in.end() if lead_in else 0 :], maxsplit=1)[0]
    folded = voice.words.fold(clause)
    if _DOUBT.search(folded) or patterns.denial.search(folded):
        return set()
    if in_dead_end and patterns.back.search(folded):
        return {GO_BACK}
    labelled = map(_spelling, patterns.gate.finditer(folded))
    return {*labelled, *_SYMBOL.findall(patterns.scenery.sub(" ", clause))}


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

"""Reads which option of a multiple-choice question a reply chooses."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from forgerl_envs.answers.choices import ChoiceReader
from forgerl_envs.answers.explicit import fields_as_tags
from forgerl_envs.answers.markup import normalise
from forgerl_envs.answers.reasoning import excerpt
from forgerl_envs.answers.vocabulary import vocabulary

LETTER_FIRST = re.compile(r"(?i:option |choice )?\(?([A-Z])(?:[).:]| [-–(]) *(.+?)\)?", re.DOTALL)
_LETTER_ALONE = re.compile(r"(?i)(?:option |choice )?[(\[]?([a-z])[)\].:]?")
# "A" and "I" are also words. In `B = 1` a letter is a variable, and in `3 A` a unit.
_LETTER = re.compile(
    r"(?<![\w'’.°^=*])(?<![\d=] )"
    r"(?:[B-HJ-Z]|(?<=[a-z] )A|[AI](?! (?!(?:is|or|and|because|as|since|seems|fits)\b)[a-z]))"
    r"(?![\w'’^]|\.\w| ?=)"
)
_NAME = re.compile(r"\b(?!option|choice|answer|and|the|not)([a-z]{3,20}) ([A-Z])\b")
_JOINT = re.compile(r"\b(?:or|and|maybe|perhaps)\b|/")
_SENTENCE_END = re.compile(r"[.!?] ")


def read_option(reply: str, options: Sequence[str], question: str = "") -> str | None:
    """The letter of the one option that is chosen, by its letter or its text. Else None."""
    reader = _OptionReader(options, question)
    text = reader.with_letters_for_passages(fields_as_tags(excerpt(reply), ("answer",)))
    # A text among other words is weaker evidence than a letter: explanations name the others.
    for mentions in (reader.letters_in, reader.options_in):
        if named := ChoiceReader(vocabulary(), ("answer",), reader.bare, mentions).read(text):
            return min(named) if len(named) == 1 else None
    return None


class _OptionReader:
    def __init__(self, options: Sequence[str], question: str) -> None:
        self._written = dict(zip(ascii_uppercase, options, strict=False))
        self._texts = {letter: normalise(text) for letter, text in self._written.items()}
        self._names = set(_NAME.findall(question[:4000]))
        """Such as "vitamin C" and "point B", in which the letter is no option."""

    def with_letters_for_passages(self, text: str) -> str:
        """A quoted option of several sentences becomes its letter, and so stays one statement."""
        for letter, option in sorted(self._written.items(), key=lambda item: -len(item[1])):
            if _SENTENCE_END.search(option):
                quoted = r"\s+".join(map(re.escape, option.rstrip(".").split()))
                text = re.sub(rf"(?:\(?{letter}[).:]\**\s+)?{quoted}", f"({letter})", text)
        return text

    def bare(self, text: str) -> set[str]:
        if (alone := _LETTER_ALONE.fullmatch(text)) and alone[1].upper() in self._texts:
            return {alone[1].upper()}
        both = LETTER_FIRST.fullmatch(text)
        if both and both[1] in self._texts and (named := self._with_text(both[2])):
            return {both[1]} if both[1] in named else {both[1], *named}
        return self._with_text(text)

    def letters_in(self, clause: str) -> set[str]:
        """A text counts too where it is offered beside a letter, as in "Mars or B"."""
        plain = _NAME.sub(lambda name: name[1] if name.groups() in self._names else name[0], clause)
        letters = self._texts.keys() & set(_LETTER.findall(plain))
        parts = _JOINT.split(clause) if letters else ()
        beside = (self._with_text(" ".join(p.split()[-n:])) for p in parts for n in (0, 1, 2, 3))
        return letters.union(*beside) if len(parts) > 1 else letters

    def options_in(self, clause: str) -> set[str]:
        found, rest = self.letters_in(clause), " ".join(clause.casefold().split())
        for option in sorted(self._written.values(), key=len, reverse=True):
            text = " ".join(option.rstrip(".").casefold().split())
            # Short words, such as "no" and "all", turn up in any sentence.
            if text in rest and (len(text) > 3 or not text.isalpha()):
                whole = rf"(?<![\w.,/^-]){re.escape(text)}(?![\w/^]|[.,]\d)"
                rest, times = re.subn(whole, "…", rest)
                found |= self._with_text(option) if times else set()
        return found

    def _with_text(self, text: str) -> set[str]:
        plain = normalise(text)
        return {letter for letter, own in self._texts.items() if own == plain}

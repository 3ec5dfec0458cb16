"""The judge of multiple choice."""

import re
from collections.abc import Collection, Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from forgerl_envs.answers import ChoiceReader, excerpt, normalise, vocabulary
from forgerl_envs.core.runner import Effects
from forgerl_envs.data.cells import BadRow
from forgerl_envs.data.description import Description
from forgerl_envs.data.judges.judge import Judge, Judgement, Row, verdict
from forgerl_envs.data.judges.options import answer_form, options_of, right_option
from forgerl_envs.data.table import Problem

_LETTER_ALONE = re.compile(r"(?i)(?:option |choice )?[(\[]?([a-z])[)\].:]?")
_LETTER_FIRST = re.compile(r"(?i:option |choice )?\(?([A-Z])(?:[).:]| [-–(]) *(.+?)\)?", re.DOTALL)
# "A" and "I" are also words.
_LETTER = re.compile(
    r"(?<![\w'’.])(?:[B-HJ-Z]|[AI](?! (?!(?:is|or|and|because|as|since|seems|fits)\b)[a-z]))"
    r"(?![\w'’]|\.\w)"
)


class ChoiceJudge(Judge):
    name = "choice"
    description = "with multiple choice"

    def __init__(self, settings: Description, sample: Sequence[Row]) -> None:
        super().__init__(settings, sample)
        self._form = settings.answer_form or answer_form(sample)

    def prepare(self, row: Row) -> Problem:
        if (options := options_of(row)) is None:
            raise BadRow("it has no `choices`, and its prompt lists none as A., B. and so on")
        letter = ascii_uppercase[right_option(row, options, self._form)]
        return Problem(options.added_to(row.prompt), [letter, options.texts])

    def agrees(self, problem: Problem, other: Problem) -> bool:
        right = (
            one.reference[1][ascii_uppercase.index(one.reference[0])] for one in (problem, other)
        )
        return len(set(right)) == 1

    def instruction(self, problem: Problem) -> str:
        return "Put the letter of your answer in <answer></answer>."

    def legal_actions(self, problem: Problem) -> Sequence[str]:
        return tuple(ascii_uppercase[: len(problem.reference[1])])

    def read(self, problem: Problem, reply: str) -> str | None:
        texts = dict(zip(ascii_uppercase, map(normalise, problem.reference[1]), strict=False))

        def by_text(text: str) -> set[str]:
            plain = normalise(text)
            return {letter for letter, own in texts.items() if own == plain}

        def bare(text: str) -> Collection[str]:
            if (alone := _LETTER_ALONE.fullmatch(text)) and alone[1].upper() in texts:
                return {alone[1].upper()}
            both = _LETTER_FIRST.fullmatch(text)
            if both and both[1] in texts and (named := by_text(both[2])):
                return {both[1]} if both[1] in named else {both[1], *named}
            return by_text(text)

        def mentions(clause: str) -> Collection[str]:
            return texts.keys() & set(_LETTER.findall(clause))

        named = ChoiceReader(vocabulary(), ("answer",), bare, mentions).read(excerpt(reply))
        return min(named) if len(named) == 1 else None

    async def judge(self, problem: Problem, reply: str, effects: Effects) -> Judgement:
        letter = self.read(problem, reply)
        return verdict(letter, letter == problem.reference[0])

    def reveal(self, problem: Problem) -> Mapping[str, Any]:
        return {"answer": problem.reference[0]}

    def bare_answer(self, problem: Problem) -> str:
        return f"<answer>{problem.reference[0]}</answer>"

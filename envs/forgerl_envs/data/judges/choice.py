"""The judge of multiple choice."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from forgerl_envs.answers.options import read_option
from forgerl_envs.core.runner import Effects
from forgerl_envs.data.cells import BadRow
from forgerl_envs.data.description import AnswerForm, Description
from forgerl_envs.data.judges.judge import Judge, Judgement, Row, asks_for_json, verdict
from forgerl_envs.data.judges.options import answer_form, options_of, right_option
from forgerl_envs.data.table import Problem


class ChoiceJudge(Judge):
    name = "choice"
    description = "with multiple choice"

    def __init__(self, settings: Description, sample: Sequence[Row]) -> None:
        super().__init__(settings, sample)
        self._form = settings.answer_form or self._fitting_form(sample)

    def _fitting_form(self, sample: Sequence[Row]) -> AnswerForm:
        return answer_form(sample)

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
        if asks_for_json(problem.prompt):
            return "Give the letter of your choice as the answer."
        return "Put the letter of your answer in <answer></answer>."

    def legal_actions(self, problem: Problem) -> Sequence[str]:
        return tuple(ascii_uppercase[: len(problem.reference[1])])

    def read(self, problem: Problem, reply: str) -> str | None:
        return read_option(reply, problem.reference[1], problem.prompt)

    async def judge(self, problem: Problem, reply: str, effects: Effects) -> Judgement:
        letter = self.read(problem, reply)
        return verdict(letter, letter == problem.reference[0])

    def reveal(self, problem: Problem) -> Mapping[str, Any]:
        return {"answer": problem.reference[0]}

    def bare_answer(self, problem: Problem) -> str:
        return f"<answer>{problem.reference[0]}</answer>"

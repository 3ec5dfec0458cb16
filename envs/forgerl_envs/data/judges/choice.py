"""The judge of multiple choice."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from string import ascii_uppercase
from typing import Any, NamedTuple

from forgerl_envs.answers import ChoiceReader, excerpt, normalise, vocabulary
from forgerl_envs.core.errors import quoted
from forgerl_envs.core.runner import Effects
from forgerl_envs.data.cells import BadRow, as_structure, as_text
from forgerl_envs.data.description import AnswerForm, Description
from forgerl_envs.data.judges.judge import Judge, Judgement, Row, verdict
from forgerl_envs.data.table import Problem

_OPTION_LINE = re.compile(r"^[ \t]*\(?([A-Z])[).:][ \t]+(\S.*)$", re.MULTILINE)
_INLINE_OPTION = re.compile(r"(?<!\S)\(?([A-Z])\) +(.+?)(?=,? +\(?[A-Z]\) |$)")
_LETTER_ALONE = re.compile(r"(?i)(?:option |choice )?[(\[]?([a-z])[)\].:]?")
_LETTER_FIRST = re.compile(r"(?i:option |choice )?\(?([A-Z])(?:[).:]| [-–(]) *(.+?)\)?", re.DOTALL)
# "A" and "I" are also words.
_LETTER = re.compile(
    r"(?<![\w'’.])(?:[B-HJ-Z]|[AI](?! (?!(?:is|or|and|because|as|since|seems|fits)\b)[a-z]))"
    r"(?![\w'’]|\.\w)"
)


class Options(NamedTuple):
    labels: list[str]
    texts: list[str]
    in_prompt: bool = False


def options_of(row: Row) -> Options | None:
    """From the row's columns, or else from the lines `A. ...` and `B. ...` of its prompt."""
    cells = row.all("choices")
    if not cells:
        found = _OPTION_LINE.findall(row.prompt) or _INLINE_OPTION.findall(row.prompt)
        labels = [label for label, _ in found]
        lettered = len(labels) > 1 and "".join(labels) == ascii_uppercase[: len(labels)]
        return Options(labels, [text.strip() for _, text in found], True) if lettered else None
    value = cells if len(cells) > 1 else as_structure(cells[0])
    labels = []
    if isinstance(value, dict) and "text" in value:
        labels, value = value.get("label") or [], value["text"]
    elif isinstance(value, dict):
        labels, value = list(value), list(value.values())
    if not isinstance(value, list):
        raise BadRow(f'its choices must be a list, such as ["red", "green"], not {quoted(value)}')
    if value and all(isinstance(item, dict) and "text" in item for item in value):
        labels, value = [item.get("label") for item in value], [item["text"] for item in value]
    texts = [as_text(item, "choice").strip() for item in value]
    while texts and not texts[-1]:
        texts.pop()
    if not 2 <= len(texts) <= len(ascii_uppercase) or not all(texts):
        raise BadRow("it needs 2 to 26 choices, none of them empty")
    lettered_texts = [_LETTER_FIRST.fullmatch(text) for text in texts]
    if all(m and m[1] == own for m, own in zip(lettered_texts, ascii_uppercase, strict=False)):
        texts = [_OPTION_LINE.sub(r"\2", text, count=1) for text in texts]
    own = [str(label).upper() for label in labels if label is not None] or list(ascii_uppercase)
    shown = [text.strip() for _, text in _OPTION_LINE.findall(row.prompt)] == texts
    return Options(own[: len(texts)], texts, shown)


def _index(answer: str, options: Options, form: AnswerForm) -> int | None:
    if form == "label":
        label = answer.strip("().").upper()
        return options.labels.index(label) if label in options.labels else None
    if form == "text":
        return options.texts.index(answer) if answer in options.texts else None
    number = answer.removesuffix(".0")
    index = int(number) - (form == "index_from_1") if number.isdecimal() and len(number) < 3 else -1
    return index if 0 <= index < len(options.texts) else None


def _answer(row: Row) -> str:
    return as_text(row.get("answer"), "answer").strip() or row.solution.strip()


def _answer_form(sample: Sequence[Row]) -> AnswerForm:
    """The form that fits the most rows. A JSON number is first taken for an index from 0."""
    forms: list[AnswerForm] = ["label", "text", "index_from_0", "index_from_1"]
    if any(type(row.get("answer")) is int for row in sample):
        forms = ["label", "index_from_0", "index_from_1", "text"]
    rows = []
    for row in sample:
        with suppress(BadRow):
            if options := options_of(row):
                rows.append((_answer(row), options))
    return max(forms, key=lambda form: sum(_index(*row, form) is not None for row in rows))


class ChoiceJudge(Judge):
    name = "choice"
    description = "with multiple choice"

    def __init__(self, settings: Description, sample: Sequence[Row]) -> None:
        super().__init__(settings, sample)
        self._form = settings.answer_form or _answer_form(sample)

    def prepare(self, row: Row) -> Problem:
        options, answer = options_of(row), _answer(row)
        if options is None:
            raise BadRow("it has no `choices`, and its prompt lists none as A., B. and so on")
        index = _index(answer, options, self._form)
        if index is None:
            raise BadRow(f"its answer {quoted(answer)} is not one of its choices, by {self._form}")
        lines = [f"{ascii_uppercase[at]}. {text}" for at, text in enumerate(options.texts)]
        prompt = row.prompt if options.in_prompt else "\n".join([row.prompt, "", *lines])
        return Problem(prompt, [ascii_uppercase[index], options.texts])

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

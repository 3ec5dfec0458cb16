"""Reads a row's options, and which of them its answer names."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from string import ascii_uppercase
from typing import Any, NamedTuple, get_args

from forgerl_envs.core.errors import quoted
from forgerl_envs.data.cells import BadRow, as_structure, as_text, is_empty
from forgerl_envs.data.columns import SCORED_CHOICES
from forgerl_envs.data.description import AnswerForm
from forgerl_envs.data.judges.judge import Row
from forgerl_envs.keyed import Key

OPTION_LINE = re.compile(r"^[ \t]*\(?([A-Z])[).:][ \t]+(\S.*)$", re.MULTILINE)
_INLINE_OPTION = re.compile(r"(?<!\S)\(?([A-Z])\) +(.+?)(?=,? +\(?[A-Z]\) |$)")
_LETTERED = re.compile(r"\(?([A-Z])(?:\)[ \t]*|[.:][ \t]+)(\S.*)", re.DOTALL)
_LETTER_IN_CELL = re.compile(r"(?:\A|(?: ?[,;])?\s)\(?([A-Za-z])(?: ?\)|[.:]\s)\s*")
_LABEL = re.compile(r"(?i)(?:option|choice)? ?\(?(\w{1,2})\)?\.?")


class Options(NamedTuple):
    labels: list[str]
    texts: list[str]
    in_prompt: bool = False
    right: int | None = None
    """The place of the right one, where the options themselves mark it."""

    def added_to(self, prompt: str) -> str:
        lines = [f"{ascii_uppercase[at]}. {text}" for at, text in enumerate(self.texts)]
        return prompt if self.in_prompt else "\n".join([prompt, "", *lines])


def has_options(row: Row) -> bool:
    """In columns of their own."""
    columns = row.columns
    if "choices" not in columns and "distractors" not in columns:
        return False
    cells = (*row.all("choices"), *row.all("distractors"))
    return not all(is_empty(as_structure(cell)) for cell in cells)


def options_in(prompt: str) -> Options | None:
    """From the lines `A. ...` and `B. ...`, or from `(A) ... (B) ...` in one line."""
    found = OPTION_LINE.findall(prompt) or _INLINE_OPTION.findall(prompt)
    labels = [label for label, _ in found]
    return Options(labels, [text.strip() for _, text in found], True) if _is_abc(labels) else None


def options_of(row: Row) -> Options | None:
    """From the row's columns, or else from its prompt."""
    if not has_options(row):
        return options_in(row.prompt)
    if "choices" not in row.columns:
        return _shuffled(row, answer_of(row), list(_distractors(row)))
    names, cells = row.columns["choices"], row.all("choices")
    value = cells if len(cells) > 1 else as_structure(cells[0])
    if isinstance(value, dict) and (names[0] in SCORED_CHOICES or "labels" in value):
        return _scored(row, value)
    if isinstance(value, str):
        value = _lettered_parts(value.strip()) or value
    labels, texts = labelled_texts(value)
    if len(cells) > 1 and all(name[-1].isdecimal() for name in names) and not labels:
        labels = [re.sub(r"\A.*\D", "", name) for name in names]
    lettered = [match for text in texts if (match := _LETTERED.fullmatch(text))]
    if len(lettered) == len(texts) and _is_abc([match[1] for match in lettered]):
        texts = [match[2] for match in lettered]
    return listed_options(row, labels, texts)


def labelled_texts(value: Any) -> tuple[list[Any], list[str]]:
    """The labels, if it has any, and the texts of a list or an object of choices."""
    labels: list[Any] = []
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
    _check_count(texts)
    return labels, texts


def listed_options(row: Row, labels: list[Any], texts: list[str]) -> Options:
    own = [str(label).upper() for label in labels if label is not None] or list(ascii_uppercase)
    shown = [text.strip() for _, text in OPTION_LINE.findall(row.prompt)] == texts
    return Options(own[: len(texts)], texts, shown)


def _lettered_parts(cell: str) -> list[str]:
    """The texts of `A) red B) green`. A letter out of turn, as in `2(a + b)`, is part of one."""
    marks: list[re.Match[str]] = []
    for mark in _LETTER_IN_CELL.finditer(cell):
        if ord(mark[1]) == ord(marks[-1][1]) + 1 if marks else not mark.start() and mark[1] in "Aa":
            marks.append(mark)
    ends = [*(mark.start() for mark in marks[1:]), len(cell)]
    return [cell[mark.end() : end] for mark, end in zip(marks, ends, strict=False)]


def _is_abc(letters: Sequence[str]) -> bool:
    return len(letters) > 1 and "".join(letters) == ascii_uppercase[: len(letters)]


def _check_count(texts: Sequence[str]) -> None:
    if not 2 <= len(texts) <= len(ascii_uppercase) or not all(texts):
        raise BadRow("it needs 2 to 26 choices, none of them empty")


def _distractors(row: Row) -> Iterator[str]:
    """TruthfulQA's CSV file parts its wrong answers with semicolons."""
    for name in row.columns["distractors"]:
        cell = as_structure(row.fields.get(name))
        if isinstance(cell, str) and name.endswith("s"):
            cell = cell.split(";")
        for item in cell if isinstance(cell, list) else [cell]:
            yield as_text(item, "wrong answer").strip()


def _scored(row: Row, value: dict[str, Any]) -> Options:
    """From `{"choices": [...], "labels": [1, 0]}`, or from `{"text": 1, "other": 0}`."""
    texts, marks = value.get("choices"), value.get("labels")
    listed = isinstance(texts, list) and isinstance(marks, list) and len(texts) == len(marks)
    pairs = list(zip(value["choices"], value["labels"], strict=True) if listed else value.items())
    right = [as_text(text, "choice").strip() for text, mark in pairs if mark == 1]
    if len(right) != 1:
        raise BadRow(f"{len(right)} of its choices are marked as right, and one must be")
    return _shuffled(row, right[0], [as_text(text, "choice").strip() for text, _ in pairs])


def _shuffled(row: Row, right: str, others: Sequence[str]) -> Options:
    """Such sources put the right answer first, so a model would learn to reply A."""
    if not right:
        raise BadRow("its answer is empty")
    distinct = {text.casefold().rstrip("."): text for text in (*others, right) if text}
    key = Key().fold("options", row.prompt)
    texts = sorted(distinct.values(), key=lambda text: key.fold(text).digest)
    _check_count(texts)
    return Options(list(ascii_uppercase[: len(texts)]), texts, right=texts.index(right))


def answer_of(row: Row) -> str:
    return as_text(row.get("answer"), "answer").strip() or row.solution.strip()


def right_option(row: Row, options: Options, form: AnswerForm) -> int:
    index = index_of(answer_of(row), options, form) if options.right is None else options.right
    if index is None:
        raise BadRow(f"its answer {quoted(answer_of(row))} is not one of its choices, by {form}")
    return index


def index_of(answer: str, options: Options, form: AnswerForm) -> int | None:
    if form == "text":
        return options.texts.index(answer) if answer in options.texts else None
    if form == "label":
        match = _LABEL.fullmatch(answer.removesuffix(".0"))
        label = match[1].upper() if match else answer.strip("().").upper()
        letters = list(ascii_uppercase[: len(options.texts)])
        return next((own.index(label) for own in (options.labels, letters) if label in own), None)
    number = answer.removesuffix(".0")
    index = int(number) - (form == "index_from_1") if number.isdecimal() and len(number) < 3 else -1
    return index if 0 <= index < len(options.texts) else None


def answer_form(sample: Sequence[Row]) -> AnswerForm:
    """The form that fits the most rows. Raises `BadRow` if another fits as well, and disagrees."""
    rows = []
    for row in sample:
        with suppress(BadRow):
            if (options := options_of(row)) and options.right is None:
                rows.append((answer_of(row), options))
    readings = {form: [index_of(*row, form) for row in rows] for form in get_args(AnswerForm)}
    fits = {form: sum(index is not None for index in found) for form, found in readings.items()}
    best: list[AnswerForm] = [form for form in fits if fits[form] == max(fits.values())]
    if best[0] == "label":  # Labels such as "1" are the source's own word on how it counts.
        best = [form for form in best if form in ("label", "text")]
    for at, (answer, options) in enumerate(rows):
        places = {form: place for form in best if (place := readings[form][at]) is not None}
        if len(set(places.values())) > 1:
            meant = (f"{quoted(options.texts[place])} by `{f}`" for f, place in places.items())
            raise BadRow(
                f"its answers are ambiguous: {quoted(answer)} is the choice {', or '.join(meant)}. "
                "Say which with `answer_form` in a YAML description"
            )
    return best[0]

"""How the first release read a source, where today's reading differs. Never change what it reads.

A version is a hash of the rows as they were read. So a record of a data set that was misread
then replays on these rows, which are played only for a caller that names their version.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from forgerl_envs.answers.options import LETTER_FIRST
from forgerl_envs.data.cells import BadRow, as_prompt, as_structure
from forgerl_envs.data.columns import Columns, among, flatten, fold, given_columns
from forgerl_envs.data.description import AnswerForm, Description, refuse
from forgerl_envs.data.judges import Judge, Row, choose_judge, fitting
from forgerl_envs.data.judges.choice import ChoiceJudge
from forgerl_envs.data.judges.options import (
    OPTION_LINE,
    Options,
    answer_of,
    index_of,
    labelled_texts,
    listed_options,
    options_in,
)
from forgerl_envs.data.judges.unit_tests import has_tests
from forgerl_envs.data.reading import Reading
from forgerl_envs.data.record import SemicolonRow, SheetRow
from forgerl_envs.data.rows import RowReader
from forgerl_envs.data.table import Problem

_NAMES = {
    role: [fold(name) for name in names.split()]
    for role, names in {
        "prompt": "prompt question problem messages conversations conversation instruction query "
        "problem_statement task input text description",
        "system": "system system_prompt",
        "answer": "reward_model.ground_truth answer final_answer ground_truth expected_answer "
        "correct_answer reference_answer gold_answer answer_key answers golden_answers "
        "answer_index target expected expected_output gold label reference output",
        "solution": "canonical_solution solution reference_solution code solutions response "
        "completion",
        "choices": "choices options answer_choices",
        "tests": "test_list test tests test_cases unit_tests test_code input_output",
        "setup": "test_imports test_setup_code",
        "entry_point": "entry_point function_name",
        "level": "level difficulty extra_info.level extra_info.difficulty",
        "split": "split extra_info.split",
    }.items()
}
_FAMILIES = {
    "choices": [
        ([form + letter for letter in ascii_lowercase[:10]], 3)
        for form in ("", "option", "choice", "answer")
    ],
    "tests": [(["publictests", "privatetests"], 2), (["inputs", "outputs"], 2)],
}
"""Columns that play a role together, and how many of them must be present."""


def _usual(role: str, present: set[str]) -> tuple[str, ...]:
    found = among(_NAMES[role], present)
    if role == "prompt" and found:
        after = among(["input"], present) if found[0] == "instruction" else ()
        return (*among(["context", "passage"], present), found[0], *after)
    families = ((among(names, present), least) for names, least in _FAMILIES.get(role, ()))
    family = next((names for names, least in families if len(names) >= least), ())
    return found if role == "setup" else found[:1] or family


class _Rows(RowReader):
    def _recognise(self) -> Columns:
        sample = map(flatten, self._sample)
        filled = {name for one in sample for name, value in one.items() if value not in (None, "")}
        columns = given_columns(self._settings.columns)
        for role in _NAMES:
            if role not in columns:
                columns[role] = _usual(role, filled.difference(*columns.values()))
        if not columns["prompt"]:
            raise refuse(f"{self._where} has no prompt.")
        return {role: names for role, names in columns.items() if names}

    def read(self, record: Any) -> Row:
        row = super().read(record)
        closing = as_prompt(row.all("prompt")[-1])[1]
        return row._replace(closing=closing, first_reading=True)

    def _take_in(self, record: dict[str, Any], fields: Mapping[str, Any]) -> None:
        """A column that the first rows lack was not read."""

    def _from_sheet(self, row: Row, record: SheetRow) -> Row:
        return row._replace(comma_decimals=isinstance(record, SemicolonRow))


def _options(row: Row) -> Options | None:
    if not (cells := row.all("choices")):
        return options_in(row.prompt)
    labels, texts = labelled_texts(cells if len(cells) > 1 else as_structure(cells[0]))
    lettered = zip(map(LETTER_FIRST.fullmatch, texts), ascii_uppercase, strict=False)
    if all(match and match[1] == letter for match, letter in lettered):
        texts = [OPTION_LINE.sub(r"\2", text, count=1) for text in texts]
    return listed_options(row, labels, texts)


def _index(row: Row, options: Options, form: AnswerForm) -> int | None:
    if form != "label":
        return index_of(answer_of(row), options, form)
    label = answer_of(row).strip("().").upper()
    return options.labels.index(label) if label in options.labels else None


class _Choices(ChoiceJudge):
    def _fitting_form(self, sample: Sequence[Row]) -> AnswerForm:
        forms: list[AnswerForm] = ["label", "text", "index_from_0", "index_from_1"]
        if any(type(row.get("answer")) is int for row in sample):
            forms = ["label", "index_from_0", "index_from_1", "text"]
        rows = []
        for row in sample:
            with suppress(BadRow):
                rows += [(row, options)] if (options := _options(row)) else []
        return max(forms, key=lambda form: sum(_index(*row, form) is not None for row in rows))

    def prepare(self, row: Row) -> Problem:
        if not (options := _options(row)) or (index := _index(row, options, self._form)) is None:
            raise BadRow("its answer is not one of its choices")
        return Problem(options.added_to(row.prompt), [ascii_uppercase[index], options.texts])


def _choose_judge(sample: Sequence[Row], settings: Description) -> Judge:
    listed = any("choices" in row.columns for row in sample) and not any(map(has_tests, sample))
    name = settings.judge or ("choice" if listed else fitting(sample))
    return _Choices(settings, sample) if name == "choice" else choose_judge(sample, settings)


FIRST_READING = Reading(_Rows, _choose_judge, checks=False)

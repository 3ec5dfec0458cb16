"""Which column plays which role."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from string import ascii_lowercase
from typing import Any

from forgerl_envs.core.errors import quoted, suggest
from forgerl_envs.data.cells import BadRow, as_prompt, is_empty
from forgerl_envs.data.description import ColumnNames, Description, refuse
from forgerl_envs.data.record import Header

Fields = Mapping[str, Any]
"""A record's values, by their names as `fold` spells them."""
Columns = Mapping[str, tuple[str, ...]]
"""For each role that is present, its columns, as `fold` spells them."""


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """`Final Answer`, `final_answer` and `finalAnswer` are one name."""
    return re.sub(r"[\s_\ufeff-]", "", name).casefold()


def _names(names: str) -> tuple[str, ...]:
    return tuple(map(fold, names.split()))


def _numbered(forms: str, marks: Iterable[object]) -> list[tuple[str, ...]]:
    return [tuple(fold(form.format(mark)) for mark in marks) for form in forms.split()]


USUAL_NAMES: Columns = {
    role: _names(names)
    for role, names in {
        "prompt": "prompt question.stem question problem messages conversations conversation "
        "instruction query problem_statement task input text description question_stem "
        "question_text sentence ctx goal content",
        "system": "system system_prompt",
        "answer": "reward_model.ground_truth answer final_answer ground_truth expected_answer "
        "correct_answer reference_answer gold_answer answer_key answers golden_answers "
        "answer_index target expected expected_output gold label reference output",
        "solution": "canonical_solution solution reference_solution code solutions response "
        "completion",
        "choices": "choices options answer_choices question.choices answer_options endings",
        "distractors": "incorrect_answers wrong_answers distractors best_incorrect_answer",
        "tests": "test_list test tests test_cases unit_tests test_code input_output",
        "setup": "test_imports test_setup_code",
        "entry_point": "entry_point function_name",
        "level": "level difficulty extra_info.level extra_info.difficulty",
        "split": "split extra_info.split",
    }.items()
}
SCORED_CHOICES = _names("mc1_targets target_scores")
"""Choices that come with a mark on the right one, and so need no answer column."""
_OTHER_ANSWERS = _names("best_answer correct correct_option correct_choice answer_idx cop")
"""Beside a solution and no choices, `correct` is more likely a verdict on that solution."""
_CONTEXT = _names("context passage")
_BEFORE = _names(
    "instruction instructions background scenario story article document paragraph body premise "
    "sentence content text table problem problem_statement"
)
_AFTER = _names("question query hypothesis input snippet code_snippet starter_code")
_MEDIA = _names("image images audio video")
_TEST_COLUMNS = (_names("public_tests private_tests"), _names("inputs outputs"))
_LETTERED = _numbered("{} answer_{} op{}", ascii_lowercase[:10])
_FAMILIES = {
    "choices": [
        *_numbered("option_{} choice_{}", ascii_lowercase[:10]),
        *_numbered("option_{} choice_{} ending_{} sol{}", range(11)),
    ],
    "distractors": _numbered("incorrect_answer_{} wrong_answer_{} distractor_{}", range(11)),
}
QUESTION_ROLES = ("prompt", "system", "choices", "distractors", "media")
QUESTION_NAMES = frozenset(
    name
    for names in (
        *(USUAL_NAMES.get(role, ()) for role in QUESTION_ROLES),
        *(_CONTEXT, _BEFORE, _AFTER, _MEDIA, *_LETTERED, *_FAMILIES["choices"]),
        *_FAMILIES["distractors"],
    )
    for name in names
)
"""The columns that may hold a part of the question."""

_TEST_CODE = re.compile(r"assert|raise|\A\s*[\[{]")
_POINTS_AT_CODE = re.compile(
    r"(?i)\b(?:this|following|given) (?:\w+ ){0,2}(?:code|program|snippet|function|script)\b"
    r"|\b(?:code|program|snippet|function|script) (?:above|below|prints?|outputs?|returns?)\b"
    r"|\bthis (?:print|output|return)\b|\bwhat is (?:the output|printed)\b"
)


def flatten(record: Mapping[str, Any]) -> dict[str, Any]:
    """By folded name. A field inside an object is also there, as `outer.inner`."""
    fields = {}
    for name, value in record.items():
        fields[fold(name)] = value
        if type(value) is dict:
            fields |= {f"{fold(name)}.{key}": inner for key, inner in flatten(value).items()}
    return fields


def header_of(names: ColumnNames) -> Header:
    given = (fold(name) for columns in names.model_dump().values() for name in _listed(columns))
    known = {*given, *_OTHER_ANSWERS, *(name for usual in USUAL_NAMES.values() for name in usual)}
    return lambda cells: len(known & {fold(cell) for cell in cells if len(cell) < 100})


def is_row(record: Mapping[str, Any]) -> bool:
    names = flatten(record).keys()
    return all(names & USUAL_NAMES[role] for role in ("prompt", "answer"))


def given_columns(names: ColumnNames) -> dict[str, tuple[str, ...]]:
    return {
        role: tuple(map(fold, _listed(getattr(names, role)))) for role in names.model_fields_set
    }


def recognise(records: Sequence[Mapping[str, Any]], settings: Description, where: str) -> Columns:
    """The columns that the description gives, and for the other roles those of the usual names."""
    names = settings.columns
    spelt = list(dict.fromkeys(name.strip() for record in records for name in record))
    sample = [flatten(record) for record in records]
    everything = {name for fields in sample for name in fields}
    filled = {name for fields in sample for name, value in fields.items() if not is_empty(value)}
    for name in (name for role in names.model_fields_set for name in _listed(getattr(names, role))):
        if fold(name) not in everything:
            raise refuse(f"{where} has no column {quoted(name)}. {suggest(name, spelt)}")
    columns = given_columns(names)

    def settle(role: str, found: Iterable[str]) -> None:
        if role not in names.model_fields_set:
            columns[role] = tuple(found)

    def free(present: set[str]) -> set[str]:
        return present.difference(*columns.values())

    for role in USUAL_NAMES:
        settle(role, _usual(role, free(filled)))
    if not columns["answer"] and (columns["choices"] or not columns["solution"]):
        settle("answer", among(_OTHER_ANSWERS, free(filled))[:1])
    if not (columns["answer"] or columns["choices"]):
        settle("choices", among(SCORED_CHOICES, free(filled))[:1])
    if columns["answer"] and not any(map(_holds_tests, _values(sample, columns["tests"]))):
        settle("tests", ())
    answered = columns["solution"] or columns["tests"] or among(SCORED_CHOICES, columns["choices"])
    for role in ("prompt", *(() if answered else ["answer"])):
        # If such a column is empty, that is the thing to report.
        settle(role, columns[role] or _usual(role, everything))
    if columns["prompt"] and "prompt" not in names.model_fields_set:
        judged = columns["answer"] or settings.judge == "none"
        has_code = columns["solution"] == ("code",) and "solution" not in names.model_fields_set
        if has_code and judged and not columns["tests"]:
            settle("solution", () if _asks_about_code(sample, columns["prompt"][0]) else ["code"])
        code = ["code"] if has_code and not columns["solution"] else []
        settle("prompt", [*_whole_question(columns["prompt"][0], sample, free(filled)), *code])
        settle("media", among(_MEDIA, filled))
    chats = any(isinstance(value, list) for value in _values(sample, columns["prompt"]))
    if not (
        columns["prompt"] and (answered or chats or columns["answer"] or settings.judge == "none")
    ):
        unjudged = " To score by `rewards` alone, set `judge: none`." * bool(settings.rewards)
        raise refuse(
            f"{where} has no column that is known to hold the "
            f"{'answer' if columns['prompt'] else 'prompt'}. Its columns are: "
            f"{', '.join(map(quoted, spelt[:40]))}. Rename them `prompt` and `answer`, or pass a "
            "YAML file as the source, with the lines `source: FILE` and "
            f"`columns: {{prompt: COLUMN, answer: COLUMN}}`.{unjudged * bool(columns['prompt'])}"
        )
    return {role: found for role, found in columns.items() if found}


def among(names: Iterable[str], present: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in names if name in present)


def _usual(role: str, present: set[str]) -> tuple[str, ...]:
    if found := among(USUAL_NAMES[role], present):
        return found if role == "setup" else found[:1]
    families = [(family, 2 if role == "choices" else 1) for family in _FAMILIES.get(role, ())]
    families += [(family, 3) for family in _LETTERED if role == "choices"]
    families += [(pair, 2) for pair in _TEST_COLUMNS if role == "tests"]
    return next(
        (found for one, least in families if len(found := among(one, present)) >= least), ()
    )


def _whole_question(main: str, sample: Sequence[Fields], free: set[str]) -> list[str]:
    """The prompt's column, with those that go before and after it.

    A column is left out if it repeats a part of the prompt, or holds all of it: that one is the
    prompt in a template, and may end with the answer.
    """

    def adds_to(name: str, shown: str) -> bool:
        repeats = _mostly(sample, name, shown, lambda own, other: own in other)
        return not repeats and not _mostly(sample, name, shown, lambda own, other: other in own)

    shown = [*among(_CONTEXT, free), main]
    if main in ("instruction", "task"):
        shown += among(["input"], free)
    if any(isinstance(value, list) for value in _values(sample, [main])):
        return shown
    for name in among((*_BEFORE, *_AFTER), free.difference(shown)):
        is_text = not any(isinstance(value, dict | list) for value in _values(sample, [name]))
        if is_text and all(adds_to(name, other) for other in shown):
            shown.insert(shown.index(main) if name in _BEFORE else len(shown), name)
    return shown


def _asks_about_code(sample: Sequence[Fields], prompt: str) -> bool:
    def points(code: str, question: str) -> bool:
        return bool(_POINTS_AT_CODE.search(question)) and code not in question

    return _mostly(sample, "code", prompt, points)


def _mostly(
    sample: Sequence[Fields], one: str, other: str, holds: Callable[[str, str], bool]
) -> bool:
    """Whether `holds` is true of the two columns in most of the rows that have both."""
    verdicts = []
    for fields in sample:
        with suppress(BadRow):
            first, second = (" ".join(as_prompt(fields.get(n))[0].split()) for n in (one, other))
            verdicts += [holds(first, second)] if first and second else []
    return 2 * sum(verdicts) > len(verdicts)


def _values(sample: Sequence[Fields], names: Sequence[str]) -> Iterator[Any]:
    return (fields.get(name) for fields in sample for name in names)


def _holds_tests(value: Any) -> bool:
    """Beside an answer, a column `Test` may only name the exam."""
    return isinstance(value, list | dict) or bool(_TEST_CODE.search(str(value)))


def _listed(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())

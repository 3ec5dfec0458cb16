"""Which column plays which role."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from string import ascii_lowercase
from typing import Any

from forgerl_envs.core.errors import quoted, suggest
from forgerl_envs.data.description import ColumnNames, refuse

USUAL_NAMES: Mapping[str, Sequence[str]] = {
    role: names.split()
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
_CONTEXT = ("context", "passage")
_TEST_COLUMNS = (("public_tests", "private_tests"), ("inputs", "outputs"))
_OPTION_COLUMNS = ("{}", "option_{}", "choice_{}", "answer_{}")

Columns = Mapping[str, tuple[str, ...]]
"""For each role that is present, its columns, as `fold` spells them."""


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """`Final Answer`, `final_answer` and `finalAnswer` are one name."""
    return re.sub(r"[\s_\ufeff-]", "", name).casefold()


def flatten(record: Mapping[str, Any]) -> dict[str, Any]:
    """By folded name. A field inside an object is also there, as `outer.inner`."""
    fields = {}
    for name, value in record.items():
        fields[fold(name)] = value
        if type(value) is dict:
            fields |= {f"{fold(name)}.{key}": inner for key, inner in flatten(value).items()}
    return fields


def count_known(names: ColumnNames, cells: list[str]) -> int:
    """For finding a table's header."""
    given = (_listed(columns) for columns in names.model_dump().values())
    known = {fold(name) for group in (*USUAL_NAMES.values(), *given) for name in group}
    return len(known & {fold(cell) for cell in cells if len(cell) < 100})


def recognise(records: Sequence[Mapping[str, Any]], names: ColumnNames, where: str) -> Columns:
    """The columns that `names` gives, and for the other roles the first usual name present."""
    spelt = list(dict.fromkeys(name.strip() for record in records for name in record))
    fields = [flatten(record) for record in records]
    present = {name for one in fields for name, value in one.items() if value not in (None, "")}
    columns = {}
    for role in names.model_fields_set:
        for name in _listed(getattr(names, role)):
            if not any(fold(name) in one for one in fields):
                raise refuse(f"{where} has no column {quoted(name)}. {suggest(name, spelt)}")
        columns[role] = tuple(map(fold, _listed(getattr(names, role))))
    for role in USUAL_NAMES:
        if role not in columns:
            free = present.difference(*columns.values())
            columns[role] = _usual(role, free)
    everything = {name for one in fields for name in one}
    for role in ("prompt", "answer"):  # If such a column is empty, that is the thing to report.
        if not columns[role] and not (
            role == "answer" and (columns["solution"] or columns["tests"])
        ):
            columns[role] = () if role in names.model_fields_set else _usual(role, everything)
    columns = {role: found for role, found in columns.items() if found}
    chats = any(
        isinstance(one.get(name), list) for one in fields for name in columns.get("prompt", ())
    )
    if "prompt" not in columns or not (chats or columns.keys() & {"answer", "solution", "tests"}):
        raise refuse(
            f"{where} has no column that is known to hold the "
            f"{'answer' if 'prompt' in columns else 'prompt'}. Its columns are: "
            f"{', '.join(map(quoted, spelt[:40]))}. Rename them `prompt` and `answer`, or pass a "
            "YAML file as the source, with the lines `source: FILE` and "
            "`columns: {prompt: COLUMN, answer: COLUMN}`."
        )
    return columns


def _usual(role: str, present: set[str]) -> tuple[str, ...]:
    def among(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(fold(name) for name in names if fold(name) in present)

    found = among(USUAL_NAMES[role])
    if role == "setup":
        return found
    if role == "prompt" and found:
        follows = among(["input"]) if found[0] == "instruction" else ()
        return (*among(_CONTEXT), found[0], *follows)
    if role == "choices" and not found:
        families = (among(map(form.format, ascii_lowercase[:10])) for form in _OPTION_COLUMNS)
        return next((family for family in families if len(family) > 2), ())
    if role == "tests" and not found:
        return next((among(pair) for pair in _TEST_COLUMNS if len(among(pair)) == 2), ())
    return found[:1]


def _listed(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else names or []

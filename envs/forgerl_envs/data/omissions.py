"""Refuses a source whose rows show that a column of the question was not recognised."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice

from forgerl_envs.core.errors import quoted
from forgerl_envs.data.cells import as_structure
from forgerl_envs.data.columns import Fields, flatten, fold, header_of
from forgerl_envs.data.description import Description, refuse
from forgerl_envs.data.judges import Row
from forgerl_envs.data.parts import Part
from forgerl_envs.data.repeats import Conflict
from forgerl_envs.data.table import Table

CONFLICT_SHARE = 0.05
"""If more rows than this contradict each other, the cause is no slip in a few labels."""
TOLD_APART_SHARE = 0.01
"""The same, where an unused column tells those rows apart."""
_COMPARED_CONFLICTS = 20
_NO_PART_OF_A_QUESTION = re.compile(
    r"(?i)(?:\b|_|(?-i:(?<=[a-z])(?=[A-Z])))"
    r"(?:u?u?id|qid|idx|index|number|no|unnamed|url|source|license|author|date|topic|category|type|"
    r"rationale|explanation|reasoning|solution|answer|response|generation)s?(?:\b|_)"
)
_NAMES_B = re.compile(r"(?<![A-Za-z])(?:B(?![a-z])|b ?[).:])")


def check_options(sample: Sequence[Row], unused: Sequence[str], where: str) -> None:
    """Refuses rows of short answers that all point at options which no prompt shows."""
    answers = [str(row.get("answer")).strip().strip("()") for row in sample]
    if len(set(answers)) < 2:
        return
    rows = list(zip(sample, answers, strict=True))
    likely = [name for name in unused if _may_be_question(name)]
    if not all(re.fullmatch("[A-E]", one) and not _NAMES_B.search(row.prompt) for row, one in rows):
        likely = [name for name in likely if all(_indexes(*row, name) for row in rows)]
    if likely:
        raise refuse(
            f"{where}: its answers, such as {quoted(answers[0])}, seem to name options that no "
            f"prompt shows. If they are in {', '.join(map(quoted, likely[:10]))}, set "
            "`columns: {choices: [COLUMN, ...]}` in a YAML description. If there are none, set "
            "`columns: {choices: null}`."
        )


def _indexes(row: Row, answer: str, column: str) -> bool:
    items = as_structure(row.fields.get(fold(column)))
    is_list = isinstance(items, list) and len(items) > 1 and all(type(i) is str for i in items)
    return is_list and answer in map(str, range(len(items) + 1))


def check_conflicts(
    conflicts: Sequence[Conflict],
    table: Table,
    parts: Sequence[Part],
    columns: Mapping[str, Sequence[str]],
    description: Description,
) -> None:
    """Refuses a source in which too many rows share a prompt and differ in their answers."""
    count = sum(len(conflict.rows) for conflict in conflicts)
    if description.skip_bad_rows or count <= TOLD_APART_SHARE * len(table):
        return
    compared = conflicts[:_COMPARED_CONFLICTS]
    wanted = {row for conflict in compared for row in (conflict.one, conflict.other)}
    fields = dict(_fields_of(wanted, parts, description))
    code = [name for name in columns.get("solution", ()) if fold(name) == "code"]
    differing = _telling_apart(compared, fields, [*columns["unused"], *code])
    likely = list(filter(_may_be_question, differing))
    named = description.columns.prompt is not None
    if count <= CONFLICT_SHARE * len(table) and (named or not likely):
        return
    first, advice = conflicts[0], "Add what tells them apart to their prompts"
    if missed := likely or differing:
        listing = ", ".join([missed[0], *columns["prompt"]])
        advice = (
            f"They differ in {', '.join(map(quoted, missed))}. If that is part of the question, "
            f"set `columns: {{prompt: [{listing}]}}` in a YAML description"
        )
    raise refuse(
        f"{count:,} of {len(table):,} rows share a prompt with a row whose answer is different, "
        f"such as {table.where(first.one)} and {table.where(first.other)}: "
        f"{quoted(table[first.one].prompt)}. {advice}. To leave such rows out, set "
        "`skip_bad_rows: true` in a description."
    )


def _fields_of(
    rows: Collection[int], parts: Sequence[Part], description: Description
) -> Iterator[tuple[int, Fields]]:
    """Reads the source again, since the table keeps no unused column."""
    records = chain.from_iterable(part.records(header_of(description.columns)) for part in parts)
    for row, (_, record) in enumerate(islice(records, max(rows) + 1)):
        if row in rows:
            yield row, flatten(record)


def _telling_apart(
    conflicts: Sequence[Conflict], fields: Mapping[int, Fields], columns: Sequence[str]
) -> list[str]:
    """Those of `columns` that differ within most of the conflicts."""

    def differs(name: str, conflict: Conflict) -> bool:
        return fields[conflict.one].get(fold(name)) != fields[conflict.other].get(fold(name))

    return [c for c in columns if 2 * sum(differs(c, one) for one in conflicts) > len(conflicts)]


def _may_be_question(column: str) -> bool:
    """False for an id, a label or a worked solution, by its name."""
    return not _NO_PART_OF_A_QUESTION.search(column)

"""Reads a source from end to end into a `Table`, and names each row that cannot be used."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from itertools import chain, islice
from typing import NamedTuple

from forgerl_envs.core.errors import quoted, suggest
from forgerl_envs.data.cells import BadRow, as_text
from forgerl_envs.data.columns import fold, header_of
from forgerl_envs.data.description import Description, refuse
from forgerl_envs.data.judges import Judge, Row, choose_judge
from forgerl_envs.data.levels import difficulty
from forgerl_envs.data.omissions import check_conflicts, check_options
from forgerl_envs.data.parts import SPLIT_NAMES, SPLITS, Part
from forgerl_envs.data.record import Record
from forgerl_envs.data.repeats import Repeats, plain
from forgerl_envs.data.rows import RowReader, is_total
from forgerl_envs.data.table import Table
from forgerl_envs.keyed import Split, owning_split

SAMPLE_ROWS = 1000
"""Columns and the judge are recognised from this many rows."""
_NAMED_FAULTS = 10
_LONGEST_TOTAL = 40

log = logging.getLogger("forgerl.data")


class LeftOut(Enum):
    """Why no seed draws a row that could be read."""

    TOTAL = "a row of totals"
    CONFLICT = "another row has the same prompt and a different answer"
    LEAK = "in `train`, with a prompt that is also held out"
    FORGEABLE = "its tests need the reply's process, where a pass can be forged"


class Contents(NamedTuple):
    table: Table
    judge: Judge
    digest: bytes
    has_solutions: bool
    left_out: Mapping[int, LeftOut]
    columns: Mapping[str, Sequence[str]]
    """The columns of each role, and those of none under `unused`, as the source spells them."""


class Reading(NamedTuple):
    """A way to read records."""

    reader: type[RowReader] = RowReader
    choose_judge: Callable[[Sequence[Row], Description], Judge] = choose_judge
    checks: bool = True
    """False if rows that look misread, or that are left out, are neither refused nor reported."""


def read_parts(parts: Sequence[Part], description: Description, reading: Reading) -> Contents:
    table, faults, readers = Table(), list[str](), list[RowReader]()
    repeats, left_out = Repeats(table), dict[int, LeftOut]()
    judge: Judge | None = None
    forgeable: dict[int, str] = {}
    hashed, held_out, has_solutions = bytearray(), False, True
    for part in parts:
        records = part.records(header_of(description.columns))
        sample = list(islice(records, SAMPLE_ROWS))
        readers.append(reader := reading.reader(sample, description, part.name))
        judge = judge or _choose_judge(sample, reader, description, part, reading)
        table.begin_part(part.name)
        for place, record in chain(sample, records):
            number = len(table)
            try:
                row = reader.read(record)
                split = description.split or part.split or _split(row)
                level = "level" in row.columns
                hardness = difficulty(row.get("level"), description.levels) if level else 1
                problem = judge.prepare(row)
                if description.rewards:
                    problem = problem._replace(fields=json.dumps(record, default=str))
                table.add(place, problem, split, hardness)
            except BadRow as fault:
                table.skip(place)
                hashed.append(0)
                if is_total(record):
                    left_out[number] = LeftOut.TOTAL
                else:
                    named = len(faults) < _NAMED_FAULTS
                    faults.append(f"{table.where(number)}: {fault}." if named else "")
                continue
            if obstacle := judge.forgeable(problem):
                forgeable[number] = obstacle
            has_solutions = has_solutions and bool(problem.solution)
            held_out = held_out or split != "train"
            # Copies of a prompt share a split, and no row moves when others are added.
            question = plain(row.prompt)
            hashed.append(0 if held_out else SPLITS.index(owning_split(question)))
            if len(question) < _LONGEST_TOTAL and is_total(record):
                left_out[number] = LeftOut.TOTAL
            else:
                shown = question if problem.prompt is row.prompt else plain(problem.prompt)
                repeats.add(number, shown)
    assert judge is not None  # A source has at least one part.
    _report(faults, len(table), description)
    _check_rubric_columns(readers, description)
    digest = table.finish(None if held_out or description.split else hashed)
    columns = _columns(readers)
    unsafe = dict.fromkeys(forgeable, LeftOut.FORGEABLE)
    if not reading.checks:
        return Contents(table, judge, digest, has_solutions, unsafe, columns)
    left_out |= dict.fromkeys(repeats.leaks() if held_out else (), LeftOut.LEAK)
    if conflicts := repeats.conflicts(judge):
        left_out |= {row: LeftOut.CONFLICT for conflict in conflicts for row in conflict.rows}
        check_conflicts(conflicts, table, parts, columns, description)
    left_out |= unsafe
    is_empty = all(row in left_out or row not in table for row in range(len(table)))
    _report_forgeable(forgeable, table, is_empty)
    if is_empty:
        raise refuse(f"{parts[0].name} holds no row that can be used.")
    return Contents(table, judge, digest, has_solutions, left_out, columns)


def _choose_judge(
    sample: Sequence[Record],
    reader: RowReader,
    description: Description,
    part: Part,
    reading: Reading,
) -> Judge:
    rows = []
    for _, record in sample:
        with suppress(BadRow):  # It is named when all the rows are read.
            rows.append(reader.read(record))
    try:
        judge = reading.choose_judge(rows, description)
    except BadRow as fault:
        raise refuse(f"{part.name}: {fault}.") from None
    settled = description.judge or "choices" in description.columns.model_fields_set
    if judge.name in ("math", "text") and reading.checks and not settled:
        check_options(rows, reader.unused(), part.name)
    return judge


def _split(row: Row) -> Split:
    if "split" not in row.columns:
        return "train"
    name = as_text(row.get("split"), "split")
    if split := SPLIT_NAMES.get(name.strip().lower()):
        return split
    advice = "To ignore the column, set `columns: {split: null}` in a YAML description"
    raise BadRow(f"its split {quoted(name)} is not train, validation or test. {advice}")


def _columns(readers: Sequence[RowReader]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for reader in readers:
        spelt = {role: list(map(reader.spelt, names)) for role, names in reader.columns.items()}
        for role, names in (spelt | {"unused": reader.unused()}).items():
            columns[role] = list(dict.fromkeys([*columns.get(role, ()), *names]))
    return columns


def _check_rubric_columns(readers: Sequence[RowReader], description: Description) -> None:
    names = [name for reader in readers for name in reader.names()]
    for name in (name for reward in description.rewards for name in reward.columns):
        if fold(name) not in map(fold, names):
            raise refuse(f"`rewards` names the column {quoted(name)}. {suggest(name, names)}")


def _listing(first: Sequence[str], count: int) -> str:
    more = [f"And {count - _NAMED_FAULTS:,} more."] * (count > _NAMED_FAULTS)
    return "\n".join([*first[:_NAMED_FAULTS], *more])


def _report(faults: Sequence[str], rows: int, description: Description) -> None:
    if not faults:
        return
    listing, count = _listing(faults, len(faults)), f"{len(faults):,} of {rows:,} rows"
    if description.skip_bad_rows and len(faults) < rows:
        log.warning("Skipped %s:\n%s", count, listing)
        return
    advice = "Correct them, or set `skip_bad_rows: true` in a YAML description."
    raise refuse(f"{count} cannot be used.\n{listing}\n{advice}")


def _report_forgeable(obstacles: Mapping[int, str], table: Table, none_left: bool) -> None:
    if not obstacles:
        return
    first = islice(obstacles.items(), _NAMED_FAULTS)
    listing = _listing(
        [f"{table.where(row)}: its tests {what}." for row, what in first], len(obstacles)
    )
    message = (
        f"{len(obstacles):,} of {len(table):,} rows are left out. Their tests must run in the "
        f"reply's process, where its code can forge a pass.\n{listing}\nTo play them all the same, "
        "set `shared_process: where_needed` in a YAML description."
    )
    if none_left:
        raise refuse(message)
    log.warning("%s", message)

"""Reads a source from end to end into a `Table`, and names each row that cannot be used."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from forgerl_envs.core.errors import quoted
from forgerl_envs.data.cells import BadRow, as_prompt, as_text
from forgerl_envs.data.columns import Columns, count_known, flatten, recognise
from forgerl_envs.data.description import Description, refuse
from forgerl_envs.data.formats import CommaDecimals, Fault, Record
from forgerl_envs.data.judges import Judge, Row, choose_judge
from forgerl_envs.data.levels import difficulty
from forgerl_envs.data.parts import SPLIT_NAMES, SPLITS, Part
from forgerl_envs.data.table import Table
from forgerl_envs.keyed import Split, owning_split

SAMPLE_ROWS = 1000
"""Columns and the judge are recognised from this many rows."""
_NAMED_FAULTS = 10

log = logging.getLogger("forgerl.data")


class Contents(NamedTuple):
    table: Table
    judge: Judge
    digest: bytes
    has_solutions: bool


def read_parts(parts: Sequence[Part], description: Description) -> Contents:
    table, faults = Table(), list[str]()
    judge: Judge | None = None
    hashed, held_out, has_solutions = bytearray(), False, True
    for part in parts:
        records = part.records(partial(count_known, description.columns))
        sample = list(islice(records, SAMPLE_ROWS))
        columns = _recognise(sample, description, part)
        judge = judge or choose_judge(list(_readable(sample, columns)), description)
        table.begin_part(part.name)
        for place, record in chain(sample, records):
            try:
                fields = _fields(record)
                row = _row(fields, columns, isinstance(record, CommaDecimals))
                split = description.split or part.split or _split(fields, columns)
                level = columns.get("level")
                hardness = difficulty(fields.get(level[0]), description.levels) if level else 1
                problem = judge.prepare(row)
                table.add(place, problem, split, hardness)
            except BadRow as fault:
                table.skip(place)
                hashed.append(0)
                named = len(faults) < _NAMED_FAULTS
                faults.append(f"{table.where(len(table) - 1)}: {fault}." if named else "")
                continue
            has_solutions = has_solutions and bool(problem.solution)
            held_out = held_out or split != "train"
            hashed.append(0 if held_out else SPLITS.index(_split_by_hash(row.prompt)))
    assert judge is not None  # A source has at least one part.
    _report(faults, len(table), description)
    digest = table.finish(None if held_out or description.split else hashed)
    return Contents(table, judge, digest, has_solutions)


def _recognise(sample: Sequence[Record], description: Description, part: Part) -> Columns:
    if not sample:
        raise refuse(f"{part.name} holds no rows.")
    objects = [record for _, record in sample if isinstance(record, dict)]
    try:
        objects = objects or [_fields(sample[0][1])]
    except BadRow as fault:
        raise refuse(f"{part.name}, line {max(sample[0][0], 1)}: {fault}.") from None
    return recognise(objects, description.columns, part.name)


def _readable(sample: Sequence[Record], columns: Columns) -> Iterator[Row]:
    for _, record in sample:
        try:
            yield _row(_fields(record), columns, isinstance(record, CommaDecimals))
        except BadRow:
            continue  # It is named when all the rows are read.


def _fields(record: Any) -> dict[str, Any]:
    if isinstance(record, dict):
        return flatten(record)
    if isinstance(record, Fault):
        raise BadRow(record.reason)
    raise BadRow(f"a row must be a JSON object, not {quoted(record)}")


def _row(fields: Mapping[str, Any], columns: Columns, comma_decimals: bool) -> Row:
    texts, closing = [], ""
    for name in columns["prompt"]:
        text, closing = as_prompt(fields.get(name))
        texts.append(text.strip())
    if not any(texts):
        raise BadRow("its prompt is empty")
    if system := columns.get("system"):
        texts.insert(0, as_text(fields.get(system[0]), "system prompt").strip())
    return Row("\n\n".join(filter(None, texts)), closing, fields, columns, comma_decimals)


def _split(fields: Mapping[str, Any], columns: Columns) -> Split:
    if "split" not in columns:
        return "train"
    name = as_text(fields.get(columns["split"][0]), "split")
    if split := SPLIT_NAMES.get(name.strip().lower()):
        return split
    advice = "To ignore the column, set `columns: {split: null}` in a YAML description"
    raise BadRow(f"its split {quoted(name)} is not train, validation or test. {advice}")


def _split_by_hash(prompt: str) -> Split:
    """Copies of a prompt share a split, and no row moves when others are added."""
    return owning_split(" ".join(prompt.casefold().split()))


def _report(faults: Sequence[str], rows: int, description: Description) -> None:
    if not faults:
        return
    more = [f"And {len(faults) - _NAMED_FAULTS:,} more."] * (len(faults) > _NAMED_FAULTS)
    listing = "\n".join([*faults[:_NAMED_FAULTS], *more])
    count = f"{len(faults):,} of {rows:,} rows"
    if description.skip_bad_rows and len(faults) < rows:
        log.warning("Skipped %s:\n%s", count, listing)
        return
    advice = "Correct them, or set `skip_bad_rows: true` in a YAML description."
    raise refuse(f"{count} cannot be used.\n{listing}\n{advice}")

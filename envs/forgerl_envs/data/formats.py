"""Reads the records of a JSON, JSONL, CSV or Parquet file one at a time, with their lines."""

import csv
import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from forgerl_envs.core.errors import quoted
from forgerl_envs.core.text_files import open_text, read_text
from forgerl_envs.data.description import refuse

Header = Callable[[list[str]], int]
"""Counts the cells of a table's row that are names of known columns."""

BATCH_ROWS = 1024
_DELIMITERS = ",;\t|"
_TITLE_LINES = 20
_MAX_FIELD_CHARS = 2**30
_WRAPPERS = ("data", "rows", "records", "examples", "items", "problems", "questions")
_SPLITS = ("train", "validation", "valid", "val", "dev", "test")
_BETWEEN = re.compile(r"[\s,\ufeff\x1a]*")
_DECODER = json.JSONDecoder(strict=False)


class Fault(NamedTuple):
    """Stands in for a record that could not be read."""

    reason: str


Record = tuple[int, Any]
"""Where a record begins, and its fields or a `Fault`. The place is a line if it is above 0, and
otherwise minus the record's position from 0."""


class CommaDecimals(dict[str, Any]):
    """A record of a table whose cells are parted by semicolons, so that `1,5` may be a decimal."""


def format_of(path: Path) -> str | None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix if suffix in _READERS else None


def read_records(path: Path, header: Header) -> Iterator[Record]:
    suffix = format_of(path)
    if suffix is None:
        known = ", ".join(_READERS)
        raise refuse(f"{path}: a data file's name must end in one of {known}, with or without .gz.")
    try:
        yield from _READERS[suffix](path, header)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise refuse(f"{path} is not a whole gzip file: {error}.") from None


def numbered(records: Iterable[Any]) -> Iterator[Record]:
    return ((-position, record) for position, record in enumerate(records))


def _json(path: Path, header: Header) -> Iterator[Record]:
    """Lines of JSON are streamed. An array, or objects of several lines each, are read whole."""
    with open_text(path) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not _is_blank(line))
        first = list(islice(lines, 2))
        values = [_json_line(line) for _, line in first]
        if len(first) == 2 and first[0][1].strip()[0] != "[" and dict in map(type, values):
            for number, line in chain(first, lines):
                yield number, _json_line(line)
            return
    yield from _json_document(path)


def _is_blank(line: str) -> bool:
    """Or a comment, or a Markdown fence."""
    return line[0] != "{" and line.strip().strip("\ufeff\x1a")[:1] in ("", "#", "/", "`")


def _json_line(line: str) -> Any:
    try:
        return _DECODER.decode(line.strip().lstrip("\ufeff").removesuffix(","))
    except (ValueError, RecursionError) as error:
        return Fault(_not_json(error))


def _not_json(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "this JSON is nested too deeply, or holds too long a number"
    near = (
        quoted(error.doc[error.pos : error.pos + 20]) if error.pos < len(error.doc) else "its end"
    )
    return f"this is not valid JSON: {error.msg.removesuffix(' at')} at {near}"


def _json_document(path: Path) -> Iterator[Record]:
    text = read_text(path)
    line, counted, at, in_array = 1, 0, 0, False
    while (at := _skip(text, at)) < len(text):
        if text[at] == "[]"[in_array]:
            at, in_array = at + 1, not in_array
            continue
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            where = getattr(error, "lineno", line)
            raise refuse(f"{path}, line {where}: {_not_json(error)}.") from None
        wrapped = [] if in_array else _unwrapped(value)
        yield from numbered(wrapped) if wrapped else [(line, value)]
    if in_array:
        raise refuse(f"{path} is cut short: its array has no closing bracket.")


def _skip(text: str, at: int) -> int:
    gap = _BETWEEN.match(text, at)
    return gap.end() if gap else at


def _unwrapped(value: Any) -> list[Any]:
    """The records of `{"data": [...]}`, or of `{"train": [...], "test": [...]}`."""
    found: list[Any] = []
    for key, records in value.items() if isinstance(value, dict) else ():
        if isinstance(records, list) and key in _WRAPPERS:
            found += records
        elif isinstance(records, list) and key in _SPLITS:
            found += [{**one, "split": key} if isinstance(one, dict) else one for one in records]
    return found if found and isinstance(found[0], dict) else []


def _table(path: Path, header: Header) -> Iterator[Record]:
    csv.field_size_limit(_MAX_FIELD_CHARS)
    with open_text(path) as file:
        top = list(islice(file, _TITLE_LINES))
        skipped, delimiter = _find_header(top, header)
        lines = chain(top[skipped:], file)
        reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
        kind = CommaDecimals if delimiter == ";" else dict
        names: list[str] = []
        line = skipped + 1
        try:
            for cells in reader:
                if not names:
                    names = _column_names(path, cells)
                elif "".join(cells).strip().strip("`\x1a") and cells[: len(names)] != names:
                    yield line, _misfit(cells, names) or kind(zip(names, cells, strict=False))
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            advice = 'Close each quote, and write a quote inside a quoted cell twice: "".'
            raise refuse(f"{path}, line {line}: bad quoting ({error}). {advice}") from None


def _find_header(lines: list[str], header: Header) -> tuple[int, str]:
    """The first line, and the delimiter, that give two known names. A title may stand above it."""

    def cells(place: tuple[int, str]) -> list[str]:
        return next(csv.reader([lines[place[0]]], delimiter=place[1], skipinitialspace=True), [])

    places = [(at, delimiter) for at in range(len(lines)) for delimiter in _DELIMITERS]
    named = (place for place in places if header(cells(place)) > 1)
    parted = (place for place in places if sum(map(bool, cells(place))) > 1)
    return next(chain(named, parted), (0, ","))


def _column_names(path: Path, cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    named = [cell.strip().casefold() for cell in cells if cell.strip()]
    if twice := next((name for name in named if named.count(name) > 1), None):
        raise refuse(f"{path} has two columns named {quoted(twice)}. Rename one.")
    return cells


def _misfit(cells: list[str], names: list[str]) -> Fault | None:
    if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
        advice = "Put a cell that holds the delimiter in double quotes"
        return Fault(f"it has {len(cells)} cells, and the header has {len(names)}. {advice}")
    return None


def _parquet(path: Path, header: Header) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            batches = file.iter_batches(BATCH_ROWS, use_threads=False)
            yield from numbered(chain.from_iterable(batch.to_pylist() for batch in batches))
    except pyarrow.ArrowException as error:
        raise refuse(f"{path} cannot be read as Parquet: {error}") from None


_READERS: dict[str, Callable[[Path, Header], Iterator[Record]]] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _json),
    **dict.fromkeys([".csv", ".tsv"], _table),
    ".parquet": _parquet,
}

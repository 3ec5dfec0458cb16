"""Reads the records of a JSON, JSONL, CSV or Parquet file one at a time, with their lines."""

import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from forgerl_envs.core.errors import quoted
from forgerl_envs.core.text_files import open_text
from forgerl_envs.data.description import refuse
from forgerl_envs.data.record import Fault, Header, Record, numbered
from forgerl_envs.data.sheets import read_csv

BATCH_ROWS = 1024
WORKBOOK = ".xlsx"
"""It holds several tables, which `sheets.read_sheets` gives."""
_WRAPPERS = ("data", "rows", "records", "examples", "items", "problems", "questions")
_SPLITS = ("train", "validation", "valid", "val", "dev", "test")
_BETWEEN = re.compile(r"[\s,\ufeff\x1a]*")
_DECODER = json.JSONDecoder(strict=False)


def format_of(path: Path) -> str | None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix if suffix in _READERS else None


def read_records(path: Path, header: Header, encoding: str | None = None) -> Iterator[Record]:
    suffix = format_of(path)
    if suffix is None:
        known = f"{', '.join(_READERS)} (with or without .gz) or {WORKBOOK}"
        raise refuse(f"{path}: a data file's name must end in one of {known}.")
    try:
        yield from _READERS[suffix](path, header, encoding)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise refuse(f"{path} is not a whole gzip file: {error}.") from None


def _json(path: Path, header: Header, encoding: str | None) -> Iterator[Record]:
    """Lines of JSON are streamed. An array, or objects of several lines each, are read whole."""
    with open_text(path, encoding) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not _is_blank(line))
        first = list(islice(lines, 2))
        values = [_json_line(line) for _, line in first]
        if len(first) == 2 and first[0][1].strip()[0] != "[" and dict in map(type, values):
            for number, line in chain(first, lines):
                yield number, _json_line(line)
            return
    with open_text(path, encoding) as file:
        yield from _json_document(path, file.read())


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


def _json_document(path: Path, text: str) -> Iterator[Record]:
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


def _parquet(path: Path, header: Header, encoding: str | None) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            batches = file.iter_batches(BATCH_ROWS, use_threads=False)
            yield from numbered(chain.from_iterable(batch.to_pylist() for batch in batches))
    except pyarrow.ArrowException as error:
        raise refuse(f"{path} cannot be read as Parquet: {error}") from None


_READERS: dict[str, Callable[[Path, Header, str | None], Iterator[Record]]] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _json),
    **dict.fromkeys([".csv", ".tsv"], read_csv),
    ".parquet": _parquet,
}

"""Files of records: one a line, or as `jq` and editors leave them."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.text_files import open_text

_BETWEEN = re.compile(r"[\s\ufeff]*")  # Files joined with `cat` keep their byte order marks.
_RECORD_KEY = re.compile(rb'"env_version"\s*:')
_HEAD_BYTES = 4096


def read_records(path: Path) -> Iterator[tuple[int, Any]]:
    """Each record's data with the line that it starts on. It may be indented, or in an array.

    A file with one record a line is never held in memory whole.
    """
    found = False
    try:
        for line, data in _values(path):
            for record in data if isinstance(data, list) else [data]:
                found = True
                yield line, record
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise RequestError("invalid_json", f"{path} is cut off, or is not gzipped.") from None
    if not found:
        raise RequestError("no_records", f"{path} holds no record.")


def _values(path: Path) -> Iterator[tuple[int, Any]]:
    with open_text(path) as file:
        for line, text in enumerate(file, start=1):
            if _BETWEEN.fullmatch(text):
                continue
            try:
                data = json.loads(text.lstrip("\ufeff"))
            except (ValueError, RecursionError):
                yield from _values_across_lines(path, text + file.read(), line)
            else:
                yield line, data


def _values_across_lines(path: Path, text: str, line: int) -> Iterator[tuple[int, Any]]:
    decoder, counted = json.JSONDecoder(), 0
    while (at := _BETWEEN.match(text, counted).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", counted, at)
        try:
            data, counted = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it nests too deep")
            message = f"{path}, line {line}: this is not JSON ({cause}). Was the file cut off?"
            raise RequestError("invalid_json", message) from None
        yield line, data
        line += text.count("\n", at, counted)


def open_to_add(path: Path) -> TextIO:
    """Open a file for more records, one a line. One that holds anything else is refused."""
    if path.suffix.lower() == ".gz":
        message = f"{path} would not be compressed. Give a .jsonl file, and gzip it afterwards."
        raise RequestError("invalid_request", message)
    line_is_open = False
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not _RECORD_KEY.search(file.read(_HEAD_BYTES)):
                message = f"{path} exists and holds no records in UTF-8. Choose another file."
                raise RequestError("output_taken", message)
            file.seek(-1, os.SEEK_END)
            line_is_open = file.read() != b"\n"
    stream = path.open("a", encoding="utf-8")
    stream.write("\n" * line_is_open)
    return stream

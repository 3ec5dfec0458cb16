"""Reading a text file as people's editors and shells save it."""

import gzip
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from forgerl_envs.core.errors import RequestError


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """By default UTF-8, UTF-16 or UTF-32, with or without a byte order mark, with any line ends.

    A file whose name ends in `.gz` is decompressed.
    """
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as raw:
        try:
            yield io.TextIOWrapper(raw, encoding or json.detect_encoding(raw.peek(4)[:4]))
        except UnicodeDecodeError as error:
            # The error holds the piece that was read last.
            undecoded = len(error.object) - error.start
            decoded = raw.tell() - undecoded if raw.seekable() else 0
            if decoded:
                raw.seek(0)
            line = raw.read(decoded).count(b"\n") + 1
            name = encoding if encoding and "utf-8" not in encoding.lower() else "UTF-8"
            message = f"{path}, line {line}: this is not {name} text. Save the file as UTF-8."
            raise RequestError("bad_encoding", message) from None


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()

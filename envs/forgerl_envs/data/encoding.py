"""Opens a table as Excel saves one: in Unicode, or in Windows-1252."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse, islice
from pathlib import Path

import chardet

from forgerl_envs.core.text_files import open_text
from forgerl_envs.data.description import refuse

# With more to choose from, chardet reads a sheet of `8 ÷ 2` as Hebrew or Russian.
# It names none of these for UTF-16 or UTF-32, which `open_text` reads by default.
_READ = ("utf-8", "utf-8-sig", "cp1252")
_OTHERS = "cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp874 cp932 cp949 gb18030 big5".split()  # noqa: SIM905
_LIKELY = 0.07
"""chardet's confidence is below this where it takes arithmetic's signs for letters."""
_SAMPLE_LINES = 200


@contextmanager
def open_table(path: Path, encoding: str | None) -> Iterator[Iterator[str]]:
    """Its lines. With no `encoding`, a file that would be garbled is refused."""
    sample = b"" if encoding else _sample(path)
    found = chardet.detect(
        sample, include_encodings=_READ, no_match_encoding=None, empty_input_encoding=None
    )["encoding"]
    with open_text(path, encoding or found) as file:
        yield _ungarbled(path, file, sample) if found == "Windows-1252" else file


def _sample(path: Path) -> bytes:
    """The first lines that are not ASCII, wherever they are."""
    with open_text(path, "latin-1") as file:  # Each byte stays as it is.
        return "".join(islice(filterfalse(str.isascii, file), _SAMPLE_LINES)).encode("latin-1")


def _ungarbled(path: Path, lines: Iterator[str], sample: bytes) -> Iterator[str]:
    """Nearly any bytes decode as Windows-1252, so decoding alone would refuse nothing."""
    advice = "Save the file as UTF-8, or name its `encoding` in a YAML description."
    other = chardet.detect(sample, include_encodings=["cp1252", *_OTHERS])
    if other["encoding"] != "Windows-1252" and other["confidence"] >= _LIKELY:
        raise refuse(f"{path} seems to be in {other['encoding']}. {advice}")
    for number, line in enumerate(lines, 1):
        raw = b"" if line.isascii() else line.encode("cp1252")
        if raw and raw.decode(errors="ignore").encode() == raw:
            raise refuse(f"{path}, line {number}: this is UTF-8, and other lines are not. {advice}")
        yield line

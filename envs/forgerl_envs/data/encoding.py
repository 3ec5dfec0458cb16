"""Opens a table as Excel saves one: in Unicode, or in Windows-1252."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse, islice
from pathlib import Path

import chardet

from forgerl_envs.core.text_files import open_text
from forgerl_envs.data.description import refuse

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
_PAGES = "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp874 cp932 cp949 gb18030 big5".split()  # noqa: SIM905
_LATIN = ("cp1250", "cp1254")
_LIKELY = 0.07
"""chardet's confidence is below this where it takes a sheet of `8 ÷ 2` for another script."""
_SAMPLE_LINES = 200
_ADVICE = "Save the file as UTF-8, or name its `encoding` in a YAML description."


@contextmanager
def open_table(path: Path, encoding: str | None) -> Iterator[Iterator[str]]:
    """Its lines. With no `encoding`, a file that would be garbled is refused."""
    western = not encoding and _is_western(path)
    with open_text(path, "cp1252" if western else encoding) as file:
        yield _unmixed(path, file) if western else file


def _is_western(path: Path) -> bool:
    """By the first lines that are not ASCII, wherever they are."""
    with open_text(path, "latin-1") as file:  # Each byte stays as it is.
        sample = "".join(islice(filterfalse(str.isascii, file), _SAMPLE_LINES)).encode("latin-1")
    found = chardet.detect(sample, include_encodings=[*_UNICODE, *_PAGES], compat_names=False)
    name = found["encoding"]
    if name is None or name in _UNICODE:
        return False
    likely = name in _LATIN or found["confidence"] >= _LIKELY
    if likely and sample.decode(name, "replace") != sample.decode("cp1252", "replace"):
        raise refuse(f"{path} seems to be in {name}, or in two encodings. {_ADVICE}")
    return True


def _unmixed(path: Path, lines: Iterator[str]) -> Iterator[str]:
    """Nearly any bytes decode as Windows-1252, those of UTF-8 too."""
    for number, line in enumerate(lines, 1):
        raw = b"" if line.isascii() else line.encode("cp1252")
        if raw and raw.decode(errors="ignore").encode() == raw:
            cause = "this is UTF-8, and other lines are not"
            raise refuse(f"{path}, line {number}: {cause}. {_ADVICE}")
        yield line

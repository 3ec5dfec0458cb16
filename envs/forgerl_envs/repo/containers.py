"""Opens a file to all that it holds, through archives and compression."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import IO, Any

from forgerl_envs.repo.fetching import MAX_BYTES

_DEPTH = 6
_DAMAGED = (
    *(tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error),
    *(EOFError, OSError, RuntimeError, ValueError),
)
_COMPRESSED: Mapping[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"]\0\0": lzma.open,
}
_CLOSED = {
    # A PDF places glyphs, so the text that is extracted from one need not have the same words.
    "PDF": rb"\s*%PDF-",
    "PostScript": rb"%!PS",
    "DVI": rb"\xf7\x02.{13} TeX",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "RAR": rb"Rar!\x1a",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "LZ4": rb"\x04\x22\x4d\x18",
    "lzip": rb"LZIP\x01",
    "compress": rb"\x1f\x9d",
    "Cabinet": rb"MSCF\0",
    "compiled help": rb"ITSF\x03",
    "Debian or RPM package": rb"!<arch>\ndebian|\xed\xab\xee\xdb",
    "Parquet": rb"PAR1\x15",
    "Git pack or bundle": rb"PACK\0\0\0|# v\d git bundle\n",
    "Python bytecode": rb".[\x0c-\x0e]\r\n[\0-\x03]\0\0\0",
}
"""How each format begins that may hold source, and whose content is not read."""
_CLOSED_SUFFIXES = {".br": "Brotli"}
_ZLIB = re.compile(rb"\x78[\x01\x5e\x9c\xda]")
_PIXELS = b"\x89PNG"
_ZLIB_WINDOW = 2**16


class Unreadable(Exception):
    """Some of a file's content cannot be seen. The argument says what stands in the way."""


def contents(name: str, content: bytes) -> Iterator[bytes]:
    """The content itself, and then all that is packed in it. Raises `Unreadable`."""
    room = MAX_BYTES

    def walk(name: str, content: bytes, depth: int) -> Iterator[bytes]:
        nonlocal room
        if (room := room - len(content)) < 0 or depth > _DEPTH:
            raise Unreadable("too much once unpacked")
        yield content
        closed = [kind for kind, start in _CLOSED.items() if re.match(start, content, re.DOTALL)]
        closed += [kind for suffix, kind in _CLOSED_SUFFIXES.items() if name.endswith(suffix)]
        if closed:
            raise Unreadable(closed[0])
        for inner, packed in _members(content, room + 1):
            yield from walk(inner, packed, depth + 1)

    try:
        yield from walk(name, content, 0)
    except _DAMAGED:
        raise Unreadable("a damaged or encrypted archive") from None


def _members(content: bytes, most: int) -> Iterator[tuple[str, bytes]]:
    """The name and the first `most` bytes of each."""
    file = io.BytesIO(content)
    if start := next(filter(content.startswith, _COMPRESSED), None):
        yield "", _COMPRESSED[start](file).read(most)
    elif content[257:262] == b"ustar":
        with tarfile.open(fileobj=file) as tar:
            for member in tar:
                if member.isfile() and (stream := tar.extractfile(member)):
                    yield member.name, stream.read(most)
    elif content.startswith(b"PK\x03\x04") or zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as zipped:
            for info in zipped.infolist():
                yield info.filename, zipped.open(info).read(most)
    elif not content.startswith(_PIXELS):
        for header in _ZLIB.finditer(content):
            if inflated := _inflated(memoryview(content)[header.start() :], most):
                yield "", inflated


def _inflated(data: memoryview, most: int) -> bytes:
    """The zlib stream that `data` begins with, as in a database or an index, if it is one."""
    stream, found = zlib.decompressobj(), bytearray()
    with suppress(zlib.error):
        for start in range(0, len(data), _ZLIB_WINDOW):
            found += stream.decompress(data[start : start + _ZLIB_WINDOW], most - len(found))
            if stream.eof or len(found) == most:
                return bytes(found)
    return b""

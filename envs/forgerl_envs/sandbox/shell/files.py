"""A tree of files as a value, and the changes to one as a record holds them."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, NonNegativeInt

PROJECT, SCRATCH = "testbed", "tmp"
"""The two folders that a command can write. Every path begins with one of them."""
MAX_CHANGED_BYTES = 8 * 2**20
"""The size of all the entries that differ from a tree."""
_MAX_DEPTH, _MAX_PATH_BYTES, _MAX_NAME_BYTES = 30, 1000, 255
_LEAST_BYTES = 1024
"""What an entry counts as, however small, so that their number is bounded too."""
_SHORTEST_COPY = 16

Kind = Literal["file", "program", "link", "folder"]


class Entry(NamedTuple):
    content: bytes = b""
    """Of a link, its target."""
    kind: Kind = "file"

    @property
    def size(self) -> int:
        return max(len(self.content), _LEAST_BYTES)


FOLDER = Entry(kind="folder")
Tree = Mapping[str, Entry]
"""By path. Each folder on the way to an entry is an entry too."""
Changes = Mapping[str, Entry | None]
"""None is a deleted path. All that was in a deleted folder is listed."""
Lookup = Callable[[str], Entry | None]


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def as_entry(content: bytes) -> Entry:
    """A file whose mode is not known. A script is taken to be executable."""
    return Entry(content, "program" if content.startswith(b"#!") else "file")


def project_tree(files: Mapping[str, bytes]) -> dict[str, Entry]:
    """The tree that has these files in the project's folder."""
    tree = {f"{PROJECT}/{path}": as_entry(content) for path, content in files.items()}
    return tree | folders_of(tree)


def folders_of(paths: Iterable[str]) -> dict[str, Entry]:
    return {parent: FOLDER for path in paths for parent in parents(path) if "/" in parent}


def is_plain(path: str) -> bool:
    """Whether a new entry can have this path."""
    top, *parts = path.split("/")
    return (
        top in (PROJECT, SCRATCH)
        and 0 < len(parts) <= _MAX_DEPTH
        and path.isprintable()
        and len(path.encode()) <= _MAX_PATH_BYTES
        and {"", ".", ".."}.isdisjoint(parts)
        and max(len(part.encode()) for part in parts) <= _MAX_NAME_BYTES
    )


def is_too_large(changes: Changes) -> bool:
    return sum(entry.size for entry in changes.values() if entry) > MAX_CHANGED_BYTES


class Delta(BaseModel):
    """An entry, told as new text and as ranges of the bytes that its path held before."""

    model_config = ConfigDict(extra="forbid")

    kind: Kind = "file"
    parts: list[str | tuple[NonNegativeInt, NonNegativeInt]] = []
    binary: bool = False
    """If true, the new text is in base64."""

    @classmethod
    def between(cls, old: Entry | None, new: Entry) -> "Delta":
        binary = b"\0" in new.content or new.content.decode(errors="ignore").encode() != new.content
        parts: list[str | tuple[int, int]] = [
            (part[0], part[1])
            if isinstance(part, list)
            else (base64.b64encode(part) if binary else part).decode()
            for part in _copies_and_additions(old.content if old else b"", new.content)
        ]
        return cls(kind=new.kind, parts=parts, binary=binary)

    def applied(self, old: Entry | None, most_bytes: int) -> Entry:
        """Raises `ValueError` if it does not fit `old`, or gives more than `most_bytes`."""
        before, content = old.content if old else b"", bytearray()
        for part in self.parts:
            if isinstance(part, str):
                content += base64.b64decode(part) if self.binary else part.encode()
            elif part[1] <= len(before):
                content += before[part[0] : part[1]]
            else:
                raise ValueError("a change does not fit its file")
            if len(content) > most_bytes:
                raise ValueError("its changes are too large")
        if self.kind == "link" and not (0 < len(content) < _MAX_PATH_BYTES and 0 not in content):
            raise ValueError("a link has no usable target")
        return FOLDER if self.kind == "folder" else Entry(bytes(content), self.kind)


def _copies_and_additions(before: bytes, after: bytes) -> list[list[int] | bytearray]:
    """Matches whole lines, in one pass. `difflib` takes quadratic time on a file made for it."""
    starts, at = dict[bytes, int](), 0
    for line in before.splitlines(keepends=True):
        starts.setdefault(line, at)
        at += len(line)
    parts: list[list[int] | bytearray] = []
    for line in after.splitlines(keepends=True) if before else [after]:
        last = parts[-1] if parts else None
        if isinstance(last, list) and before.startswith(line, last[1]):
            last[1] += len(line)
        elif len(line) >= _SHORTEST_COPY and line in starts:
            parts.append([starts[line], starts[line] + len(line)])
        elif isinstance(last, bytearray):
            last += line
        else:
            parts.append(bytearray(line))
    return parts

"""A workspace as files that plain pytest and Git can use."""

import difflib
import io
import tokenize
from collections.abc import Iterator

from forgerl_envs.repo import storage
from forgerl_envs.repo.corpus import Corpus, Overlay


def export(corpus: Corpus, overlay: Overlay) -> dict[str, bytes]:
    """The repository with `overlay` in place, its metadata, and a list for `pytest @FILE`."""
    storage.require_intact(corpus)
    files = {path: (corpus.tree / path).read_bytes() for path in corpus.paths}
    edited = {path: _encoded(corpus, path, text) for path, text in overlay.items()}
    steady = "".join(f"{case}\n" for case in corpus.index.order).encode()
    metadata = corpus.folder / "metadata"
    files |= {str(p.relative_to(metadata)): p.read_bytes() for p in metadata.glob("*/METADATA")}
    return {**files, **corpus.python_files, **edited, "steady-tests.txt": steady}


def patch(corpus: Corpus, before: Overlay, after: Overlay) -> bytes:
    return b"".join(
        line
        for path in sorted({*before, *after})
        for line in _diff(path, _stored(corpus, before, path), _stored(corpus, after, path))
    )


def _stored(corpus: Corpus, overlay: Overlay, path: str) -> bytes:
    return _encoded(corpus, path, overlay[path]) if path in overlay else corpus.python_files[path]


def _encoded(corpus: Corpus, path: str, text: str) -> bytes:
    """With the encoding and line ends that the file came with."""
    raw = corpus.python_files[path]
    encoding, _ = tokenize.detect_encoding(io.BytesIO(raw).readline)
    return text.replace("\n", "\r\n" if b"\r\n" in raw else "\n").encode(
        encoding, "backslashreplace"
    )


def _diff(path: str, old: bytes, new: bytes) -> Iterator[bytes]:
    sides = (io.BytesIO(content).readlines() for content in (old, new))
    names = (f"{side}/{path}".encode() for side in "ab")
    for line in difflib.diff_bytes(difflib.unified_diff, *sides, *names):  # type: ignore[arg-type]
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"

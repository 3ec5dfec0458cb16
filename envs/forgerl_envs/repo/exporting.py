"""A workspace as files that plain pytest and Git can use."""

import difflib
import io
from collections.abc import Iterator

from forgerl_envs.repo import storage
from forgerl_envs.repo.checkout import Edits, as_files, stored_file, stored_files
from forgerl_envs.repo.corpus import Corpus


def export(corpus: Corpus, edits: Edits) -> dict[str, bytes]:
    """The repository with `edits` in place, its metadata, and lists for pytest and for pip."""
    storage.require_intact(corpus)
    edited = {**stored_files(corpus), **as_files(corpus, edits)}
    files = {path: content for path, content in edited.items() if content is not None}
    steady = "".join(f"{case}\n" for case in corpus.index.order).encode()
    metadata = corpus.folder / "metadata"
    installed = (*metadata.glob("*/METADATA"), *metadata.glob("*.py"))
    files |= {str(path.relative_to(metadata)): path.read_bytes() for path in installed}
    if pins := corpus.index.setup.packages:
        files["pinned-packages.txt"] = "".join(f"{pin}\n" for pin in pins).encode()
    return {**files, "steady-tests.txt": steady}


def patch(corpus: Corpus, before: Edits, after: Edits) -> bytes:
    paths = sorted({*before, *after})
    stored = {path: stored_file(corpus, path) for path in paths if path in corpus.paths}
    old, new = ({**stored, **as_files(corpus, edits)} for edits in (before, after))
    return b"".join(diff(path, old.get(path), new.get(path)) for path in paths)


def diff(path: str, old: bytes | None, new: bytes | None) -> bytes:
    """Of one file, for `git apply`. None is a file that is absent."""
    return b"".join(_diff(path, old, new))


def _diff(path: str, old: bytes | None, new: bytes | None) -> Iterator[bytes]:
    if (old is None) != (new is None):  # Without this, an empty file would not be told.
        mode = "new" if old is None else "deleted"
        yield f"diff --git a/{path} b/{path}\n{mode} file mode 100644\n".encode()
    elif old != new:
        yield f"diff --git a/{path} b/{path}\n".encode()
    sides = (io.BytesIO(content or b"").readlines() for content in (old, new))
    names = (
        b"/dev/null" if content is None else f"{side}/{path}".encode()
        for side, content in (("a", old), ("b", new))
    )
    for line in difflib.diff_bytes(difflib.unified_diff, *sides, *names):  # type: ignore[arg-type]
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"

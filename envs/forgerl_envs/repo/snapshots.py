"""The corpora of commit tasks, stored by content so that each costs about its diff.

`snapshots.zip` has a member for each snapshot, with its index and the ids of its files. Its member
`content` holds each distinct paragraph of all those files once, and each file as a list of them.
"""

import json
import tempfile
import weakref
import zipfile
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from forgerl_envs.core.errors import Outage
from forgerl_envs.core.temporary import TemporaryFolder, remove
from forgerl_envs.repo import storage
from forgerl_envs.repo.corpus import Corpus, Index
from forgerl_envs.repo.layout import Files

_FILE, _CONTENT, _BREAK = "snapshots.zip", "content", b"\n\n"
_homes = weakref.WeakValueDictionary[str, TemporaryFolder]()


@dataclass(frozen=True)
class Snapshot:
    index: Index
    files: Files
    """By path in a corpus's folder."""

    @property
    def version(self) -> str:
        return storage.version_of(self.index, self.files)

    def unpack(self, name: str, library: Path) -> Corpus:
        """Into a temporary folder, which is deleted with the corpus."""
        try:
            home = _home()
            folder = Path(tempfile.mkdtemp(dir=home.path))
            try:
                corpus = storage.unpack(name, folder, self.index, self.files, library)
            except OSError:
                remove(folder)
                raise
        except OSError as error:
            message = f"A task's files cannot be written to the temporary folder: {error.strerror}."
            raise Outage("sandbox_failed", message, retry_after=5) from None
        # Copies of a corpus with another index share `verified`.
        weakref.finalize(corpus.verified, _release, home, folder.name)
        return corpus


def _home() -> TemporaryFolder:
    """Shared by the unpacked snapshots, which may outnumber the files that we may hold open."""
    place = tempfile.gettempdir()
    if (home := _homes.get(place)) is None or not home.path.exists():
        home = _homes[place] = TemporaryFolder("forgerl-snapshots-")
    return home


def _release(home: TemporaryFolder, name: str) -> None:
    remove(home.path / name)


def write_archive(folder: Path, snapshots: Iterable[Snapshot]) -> None:
    """Store them in a corpus's folder."""
    paragraphs: dict[bytes, int] = {}
    contents: dict[tuple[int, ...], int] = {}
    latest: dict[str, tuple[bytes, int]] = {}

    def id_of(path: str, content: bytes) -> int:
        if path not in latest or latest[path][0] != content:
            parts = (paragraphs.setdefault(p, len(paragraphs)) for p in content.split(_BREAK))
            latest[path] = content, contents.setdefault(tuple(parts), len(contents))
        return latest[path][1]

    with zipfile.ZipFile(folder / _FILE, "w") as archive:
        for snapshot in snapshots:
            index = snapshot.index.model_dump(mode="json", exclude_defaults=True)
            before = index["commit"]["before"]
            before |= {path: id_of(path, text.encode()) for path, text in before.items()}
            files = {path: id_of(path, content) for path, content in snapshot.files.items()}
            member = json.dumps({"index": index, "files": files})
            archive.writestr(zipfile.ZipInfo(snapshot.version), member, zipfile.ZIP_DEFLATED)
        text = [paragraph.decode("latin-1") for paragraph in paragraphs]
        archive.writestr(
            zipfile.ZipInfo(_CONTENT), json.dumps([text, [*contents]]), zipfile.ZIP_LZMA
        )


class Archive:
    """Raises what `storage.reading` catches. It keeps `content` in memory."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _FILE
        with zipfile.ZipFile(self._path) as archive:
            paragraphs, contents = json.loads(archive.read(_CONTENT))
        self._paragraphs = [paragraph.encode("latin-1") for paragraph in paragraphs]
        self._contents = [array("I", parts) for parts in contents]

    def read(self, version: str) -> Snapshot:
        with zipfile.ZipFile(self._path) as archive:
            member = json.loads(archive.read(version))
        before = member["index"]["commit"]["before"]
        before |= {path: self._content(number).decode() for path, number in before.items()}
        files = {path: self._content(number) for path, number in member["files"].items()}
        snapshot = Snapshot(Index.model_validate(member["index"]), files)
        if snapshot.version != version:
            raise ValueError(f"{_FILE} has changed")
        return snapshot

    def _content(self, number: int) -> bytes:
        return _BREAK.join(map(self._paragraphs.__getitem__, self._contents[number]))

"""A build's folder: the journal from which it resumes, and files that replace none of the user's.

The journal has one JSON object a line. After its head come, as they happen, the manager's moves,
the model's replies, the checksums of the files about to be written, and the end.
"""

import fcntl
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO, Self

from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge.teams.live.asking import completion_from, completion_to_json
from forgerl_envs.llm.endpoint import Completion

JOURNAL = ".forgerl-build.jsonl"
FORMAT = 1
_FIRST_KIND = "service"  # The only kind when journals named none.
_DRAFT = ".forgerl-build.draft"
_LITTER = (".DS_Store", ".git", ".gitkeep", _DRAFT)
_HEAD = {
    "brief": "another brief",
    "kind": "another kind of product",
    "repository": "a patch to other files: the repository has changed since",
}


class BuildFolder:
    """Enter it to start a build in an empty folder, or to take up the unfinished one there."""

    def __init__(
        self, path: Path, brief: str, kind: str = _FIRST_KIND, repository: str = ""
    ) -> None:
        """`repository` is a checksum of the one that a patch is for."""
        self.path = path
        self.moves: list[tuple[str, int]] = []
        """Each legal move, or "" for another reply, with the tokens that the manager took."""
        self.replies: dict[str, Completion] = {}
        self._head = _head(brief, kind, repository)
        self._ours: dict[str, set[str]] = {}
        self._journal: BinaryIO

    @property
    def spent(self) -> int:
        """Every token paid for, in this run and those before it."""
        return sum(reply.tokens for reply in self.replies.values()) + sum(t for _, t in self.moves)

    def __enter__(self) -> Self:
        journal = self.path / JOURNAL
        if self.path.exists() and not journal.is_file():
            if not self.path.is_dir():
                raise self._refusal("is a file")
            if any(entry.name not in _LITTER for entry in self.path.iterdir()):
                raise self._refusal("is not empty, and a build overwrites nothing")
        self.path.mkdir(parents=True, exist_ok=True)
        self._journal = journal.open("a+b")
        try:
            self._take_up()
        except BaseException:
            self._journal.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._journal.close()

    def add_move(self, text: str, tokens: int) -> None:
        self._append({"move": text, "tokens": tokens})
        self.moves.append((text, tokens))

    def add_reply(self, label: str, reply: Completion) -> None:
        self._append({"ask": label, "reply": completion_to_json(reply)})
        self.replies[label] = reply

    def abandon(self) -> None:
        """Remove the journal of a build that has made nothing, so that the folder is free again."""
        if not self._ours:
            (self.path / JOURNAL).unlink()

    def write(self, files: Mapping[str, bytes], finished: bool) -> None:
        """Put these files in the place of those that an earlier run left."""
        checksums = {name: _checksum(data) for name, data in files.items()}
        self._append({"files": checksums})
        self._claim(checksums)
        self._refuse_foreign_files()
        draft = self.path / _DRAFT
        for name in sorted(self._ours):
            target = self.path / name
            if name in files:
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.unlink(missing_ok=True)
                draft.write_bytes(files[name])
                draft.replace(target)
            else:
                target.unlink(missing_ok=True)
        if finished:
            self._append({"finished": True})

    def _take_up(self) -> None:
        try:
            fcntl.flock(self._journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise self._refusal("is in use by another build") from None
        self._journal.seek(0)
        *lines, torn = self._journal.read().split(b"\n")
        head: dict[str, Any] = {}
        for number, line in enumerate(lines, 1):
            try:
                entry = json.loads(line)
                if number == 1:
                    head = self._head_in(entry)
                else:
                    self._read(entry)
            except (ValueError, RecursionError):
                raise self._refusal(f"has a journal that is damaged at line {number}") from None
        changed = [name for key, name in _HEAD.items() if head.get(key) != self._head[key]]
        if changed and (self.spent or self._ours):
            raise self._refusal(f"holds the build of {changed[0]}")
        self._refuse_foreign_files()
        if changed:  # Nothing was paid for, so nothing is lost.
            self.moves.clear()
            self._journal.truncate(0)
            self._append({"format": FORMAT, **self._head})
        elif torn:  # The last run was killed as it wrote this.
            self._journal.truncate(self._journal.tell() - len(torn))

    def _head_in(self, head: Any) -> dict[str, Any]:
        if not isinstance(head, dict) or head.get("format") != FORMAT:
            raise self._refusal("holds a build whose journal this release cannot read")
        return {"kind": _FIRST_KIND, "repository": "", **head}

    def _read(self, entry: Any) -> None:
        match entry:
            case {"move": str(text), "tokens": int(tokens)}:
                self.moves.append((text, tokens))
            case {"ask": str(label), "reply": reply}:
                self.replies[label] = completion_from(reply)
            case {"files": dict(checksums)}:
                self._claim(checksums)
            case {"finished": True}:
                raise self._refusal("holds a finished build, and a build overwrites nothing")
            case _:
                raise ValueError("unknown entry")

    def _claim(self, checksums: Mapping[str, Any]) -> None:
        for name, checksum in checksums.items():
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise ValueError(f"{name!r} leads out of the folder")
            self._ours.setdefault(name, set()).add(str(checksum))

    def _refuse_foreign_files(self) -> None:
        root = self.path.resolve()
        for name, checksums in self._ours.items():
            target = root / name
            linked = target.resolve() != target
            edited = target.exists() and not (
                target.is_file() and _checksum(target.read_bytes()) in checksums
            )
            if linked or edited:
                raise RequestError(
                    "output_taken",
                    f"{self.path / name} is not as this build left it, and a build overwrites "
                    "nothing. Move it away, and run the same command again.",
                )

    def _append(self, entry: Mapping[str, Any]) -> None:
        self._journal.write(json.dumps(entry).encode() + b"\n")
        self._journal.flush()
        os.fsync(self._journal.fileno())

    def _refusal(self, problem: str) -> RequestError:
        return RequestError("output_taken", f"{self.path} {problem}. Choose another --output.")


def started_as(path: Path, brief: str) -> str | None:
    """The kind of the build of this brief that the folder holds, if one has been paid for."""
    with suppress(OSError, ValueError, RecursionError), (path / JOURNAL).open("rb") as journal:
        head = json.loads(journal.readline())
        ours = isinstance(head, dict) and head.get("brief") == _head(brief, "", "")["brief"]
        if ours and any(line.startswith(b'{"ask"') for line in journal):
            return str(head.get("kind", _FIRST_KIND))
    return None


def _head(brief: str, kind: str, repository: str) -> dict[str, str]:
    checksum = _checksum(brief.encode(errors="replace"))
    return {"brief": checksum, "kind": kind, "repository": repository}


def _checksum(data: bytes) -> str:
    return sha256(data).hexdigest()

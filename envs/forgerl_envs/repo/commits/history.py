"""Reads a Git history through a temporary clone, so that the source is never written to."""

import os
import re
import subprocess
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from forgerl_envs.core.temporary import TemporaryFolder
from forgerl_envs.repo import fetching, layout
from forgerl_envs.repo.fetching import refusal
from forgerl_envs.repo.ignoring import complaint, git_bytes

MOST_FILES, MOST_LINES = 5, 300
"""Of the package's source, that a candidate may change."""
_MOST_MERGED, _PAGE, _KEPT_BYTES = 10, 500, 64 * 2**20

Tree = Mapping[str, tuple[str, int]]
"""The id and the size of each file, by path."""


class Change(NamedTuple):
    """A candidate for a task."""

    id: str
    parent: str
    result: str
    """The hash of the commit, or of the tree that an instance's patches give."""
    date: str
    message: str
    is_instance: bool = False


class _Logged(NamedTuple):
    commit: str
    date: str
    parents: Sequence[str]
    lines: Mapping[str, int]
    """How many it changes, by path."""

    @property
    def is_candidate(self) -> bool:
        source = [lines for path, lines in self.lines.items() if layout.is_source(path)]
        tests = any(layout.is_own_test(path) and path.endswith(".py") for path in self.lines)
        small = 0 < len(source) <= MOST_FILES and sum(source) <= MOST_LINES
        return bool(self.parents) and tests and small


class History:
    """Its methods block, and raise `RequestError` if Git fails."""

    def __init__(self, folder: Path, tip: str) -> None:
        self._folder, self._tip = folder, tip
        self._blobs: dict[str, bytes] = {}
        self._lock = threading.Lock()

    def candidates(self, most: int) -> list[Change]:
        """The newest commits that change both tests and a little source, newest first.

        A merge counts where no commit that it brings does, as when a fix and its test came apart.
        """
        found = (each for each in self._every_commit() if self._stands_alone(each))
        return [self._as_change(each) for each in islice(found, most)]

    def oldest_first(self, changes: Collection[Change]) -> list[Change]:
        """No change comes before one that it builds on."""
        anchors = {c: c.parent if c.is_instance else c.result for c in changes}
        given = "\n".join(anchors.values()).encode()
        order = self._git("rev-list", "--date-order", "--reverse", "--stdin", given=given).split()
        place = {commit: number for number, commit in enumerate(order)}
        return sorted(changes, key=lambda c: (place[anchors[c]], c.is_instance, c.id))

    def find(self, name: str) -> tuple[str, str] | None:
        """The hash and the day of the commit that a full or short hash names."""
        if not re.fullmatch(r"[0-9a-fA-F]{7,64}", name):
            return None
        answer = self._git("cat-file", "--batch-check", given=f"{name}^{{commit}}".encode()).split()
        if answer[1] != "commit":
            return None
        return answer[0], self._git("log", "-1", "--format=%cs", answer[0]).strip()

    def patched(self, commit: str, patches: Iterable[str]) -> str | None:
        """The tree that these give, or None if one does not apply."""
        self._git("read-tree", commit)
        for patch in patches:
            try:
                git_bytes(self._folder, "--git-dir=.", "apply", "--cached", given=patch.encode())
            except subprocess.CalledProcessError:
                return None
        return self._git("write-tree").strip()

    def tree(self, name: str) -> Tree:
        """Without links, submodules, and the files that `fetching` leaves out."""
        rows = self._git("ls-tree", "-r", "-z", "--long", name).split("\0")[:-1]
        found = {}
        for about, _, path in (row.partition("\t") for row in rows):
            mode, _, blob, size = about.split()
            if mode.startswith("100") and path.isprintable() and fetching.is_wanted(path):
                if not size.isdecimal():
                    raise refusal(f"Its history lacks the content of {path}. {_ADVICE}")
                found[path] = blob, int(size)
        return found

    def read(self, tree: Tree) -> dict[str, bytes]:
        with self._lock:
            if sum(map(len, self._blobs.values())) > _KEPT_BYTES:
                self._blobs.clear()
            missing = {blob: size for blob, size in tree.values() if blob not in self._blobs}
            given = "\n".join(missing).encode()
            output, at = self._bytes("cat-file", "--batch", given=given) if missing else b"", 0
            for blob, size in missing.items():
                start = output.index(b"\n", at) + 1
                self._blobs[blob], at = output[start : start + size], start + size + 1
            return {path: self._blobs[blob] for path, (blob, _) in tree.items()}

    def _every_commit(self) -> Iterator[_Logged]:
        for skipped in count(0, _PAGE):
            yield from (page := self._log(self._tip, f"--skip={skipped}", f"--max-count={_PAGE}"))
            if len(page) < _PAGE:
                return

    def _log(self, *arguments: str) -> list[_Logged]:
        options = "--date-order", "--diff-merges=first-parent", "--no-renames", "--numstat", "-z"
        found = []
        for entry in self._git("log", *options, "--format=%x01%H %cs %P", *arguments).split("\1")[
            1:
        ]:
            head, *rows = entry.split("\0")
            commit, date, *parents = head.split()
            counts = (row.lstrip("\n").split("\t", 2) for row in rows if "\t" in row)
            lines = {path: 0 if a == "-" else int(a) + int(d) for a, d, path in counts}
            found.append(_Logged(commit, date, parents, lines))
        return found

    def _stands_alone(self, logged: _Logged) -> bool:
        if not logged.is_candidate or len(logged.parents) == 1:
            return logged.is_candidate
        merged = f"{logged.parents[0]}..{logged.parents[1]}"
        brought = self._log(merged, f"--max-count={_MOST_MERGED + 1}")
        simple = len(logged.parents) == 2 and len(brought) <= _MOST_MERGED
        return simple and not any(each.is_candidate for each in brought)

    def _as_change(self, logged: _Logged) -> Change:
        commit, parent = logged.commit, logged.parents[0]
        message = self._git("log", "--format=%B", f"{parent}..{commit}")
        return Change(f"commit-{commit[:12]}", parent, commit, logged.date, message)

    def _git(self, *arguments: str, given: bytes = b"") -> str:
        return self._bytes(*arguments, given=given).decode(errors="replace")

    def _bytes(self, *arguments: str, given: bytes = b"") -> bytes:
        try:
            return git_bytes(self._folder, "--git-dir=.", *_PLAIN, *arguments, given=given)
        except subprocess.SubprocessError as error:
            raise refusal(f"git could not read its history: {complaint(error)} {_ADVICE}") from None


_PLAIN = ("-c", "log.showSignature=false", "-c", "i18n.logOutputEncoding=UTF-8")
_ADVICE = "Give a whole clone, or add it with --commits 0."


@contextmanager
def open_history(source: str) -> Iterator[History | None]:
    """None unless the source is a Git URL, or the top folder of a repository with a commit."""
    if (found := fetching.git_source(source)) is None:
        yield None
        return
    address, ref = found
    with TemporaryFolder("forgerl-history-") as folder:
        try:
            git_bytes(folder, "clone", "--quiet", "--bare", "--shared", "--", address, ".")
            asked = os.fsencode(f"{ref}^{{commit}}")
            tip = git_bytes(folder, "--git-dir=.", "cat-file", "--batch-check", given=asked).split()
        except subprocess.SubprocessError as error:
            raise refusal(f"git could not read its history: {complaint(error)} {_ADVICE}") from None
        yield History(folder, tip[0].decode()) if tip[1] == b"commit" else None

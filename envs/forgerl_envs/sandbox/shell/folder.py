"""A folder on disk that is made to hold a tree, and tells what a command did to it."""

import os
import posixpath
import re
import stat
import zlib
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from forgerl_envs.core import temporary
from forgerl_envs.sandbox import paths
from forgerl_envs.sandbox.forkserver import kernel
from forgerl_envs.sandbox.shell.files import (
    FOLDER,
    MAX_CHANGED_BYTES,
    PROJECT,
    SCRATCH,
    Changes,
    Entry,
    Kind,
    Tree,
    is_plain,
    parents,
)
from forgerl_envs.sandbox.shell.inotify import Touched
from forgerl_envs.sandbox.shell.names import Names
from forgerl_envs.sandbox.shell.venv import Install
from forgerl_envs.sandbox.worker import clean_environment

SYSTEM_PATH = "/usr/bin:/bin"
WRITTEN_AT = 1_700_000_000
"""The time of every file of a tree, so that a listing does not tell which were changed."""
_MODES: Mapping[Kind, int] = {"file": 0o644, "program": 0o755, "folder": 0o755}
_CACHES = re.compile(r"__pycache__|\.pytest_cache|\.hypothesis|pytest-of-.*")
_MAX_LINK_BYTES = 900


class TooLarge(Exception):
    """A command left more than can be kept."""


@dataclass(frozen=True)
class Source:
    """What a folder is made from. Equal sources share folders."""

    identity: Hashable
    install: Install
    tree: Callable[[], Tree] = field(compare=False)
    """It may block."""
    writable: bool = True
    """False if only the scratch folder can be written."""
    renamed: bool = True
    """Whether `/testbed` and `/tmp` in a new file stand for this folder's own."""


@dataclass
class _Scan:
    bytes_left: int = MAX_CHANGED_BYTES
    found: dict[str, Entry] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Folder:
    """Its methods block. Use them only while no command runs, and discard it if one raises.

    Nothing here follows a link.
    """

    def __init__(self, place: Path, source: Source) -> None:
        self.place, self.source = place, source
        self.tree = {PROJECT: FOLDER, SCRATCH: FOLDER, **source.tree()}
        self.files, self.venv = place / "files", place / "venv"
        self.changes: Changes = {}
        """How the disk differs from `tree`."""
        self.size = sum(len(entry.content) + 4096 for entry in self.tree.values())
        self.variables = {
            **clean_environment(),
            **dict.fromkeys(("HOME", "TMPDIR"), f"{self.files}/{SCRATCH}"),
            "PATH": f"{self.venv}/bin:{SYSTEM_PATH}",
            "VIRTUAL_ENV": str(self.venv),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            **dict.fromkeys(("GIT_CONFIG_NOSYSTEM", "GIT_ATTR_NOSYSTEM"), "1"),
            "GIT_CEILING_DIRECTORIES": str(self.files),
        }
        self.files.mkdir()
        source.install.create(self.venv, self.files / PROJECT)
        self.descriptor = os.open(self.files, os.O_RDONLY)
        self._touched = Touched(str(self.files))
        try:
            self._write_all(self.tree)
        except BaseException:
            self.remove()
            raise

    @cached_property
    def names(self) -> Names:
        return Names(str(self.files), str(self.venv), (e.content for e in self.tree.values()))

    @cached_property
    def ruleset(self) -> tuple[int, ...]:
        """The descriptor of its Landlock rules, if any. Making them costs more than a command."""
        if not kernel.landlock_version():
            return ()
        install = self.source.install
        project = kernel.WRITE_AND_LINK if self.source.writable else kernel.READ
        own = {PROJECT: project, SCRATCH: kernel.WRITE_AND_LINK}
        rules = [(f"{self.files}/{top}", rights) for top, rights in own.items()]
        rules += [*paths.rules(install.readable, install.runtime), (str(self.venv), kernel.READ)]
        # Programs list /proc/self/fd to close descriptors. It shows no more than `stat` does.
        rules += [("/proc", kernel.LIST)]
        return (kernel.Ruleset(rules).descriptor,)

    def entry(self, path: str) -> Entry | None:
        return self.changes[path] if path in self.changes else self.tree.get(path)

    def was_touched(self) -> bool:
        """By something other than a command, such as a cleaner of temporary files."""
        return bool(self._touched.take()) or not self.files.exists()

    def touched(self) -> set[str]:
        """The topmost paths at or below which a command may have changed something."""
        if (found := self._touched.take()) is None:
            found = {
                f"{top}/{p.name}"
                for top in (PROJECT, SCRATCH)
                for p in (self.files / top).iterdir()
            }
            found |= {path for path in (*self.tree, *self.changes) if path.count("/") == 1}
        return {path for path in found if found.isdisjoint(parents(path))}

    def hold(self, changes: Changes) -> None:
        """Make the disk hold the tree with these changes."""
        before = {path: self.entry(path) for path in {*self.changes, *changes}}
        self.changes = changes
        differing = sorted(path for path, old in before.items() if old != self.entry(path))
        for path in reversed(differing):
            if old := before[path]:
                (os.rmdir if old == FOLDER else os.unlink)(self.files / path)
        self._write_all(differing)

    def undo(self, touched: Collection[str]) -> None:
        for path in touched:
            temporary.remove(self.files / path)
        self._write_all(self._known_below(touched))

    def _known_below(self, touched: Collection[str]) -> set[str]:
        folders = tuple(f"{path}/" for path in touched if self.entry(path) == FOLDER)
        known = (*self.tree, *self.changes) if folders else ()
        return {*touched, *(path for path in known if path.startswith(folders))}

    def _write_all(self, wanted: Collection[str]) -> None:
        for path in sorted(wanted):
            if entry := self.entry(path):
                if "/" in path and self.entry(path.rpartition("/")[0]) != FOLDER:
                    raise NotADirectoryError(f"{path} lies in no folder")
                self._write(path, entry)
        self._settle(wanted)

    def _write(self, path: str, entry: Entry) -> None:
        target = self.files / path
        if entry == FOLDER:
            target.mkdir(_MODES["folder"])
            self._touched.watch(path)
        elif entry.kind == "link":
            target.symlink_to(os.fsdecode(self.names.real(entry.content)))
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(os.open(target, flags, _MODES[entry.kind]), "wb") as file:
                file.write(self._on_disk(path, entry))

    def _on_disk(self, path: str, entry: Entry) -> bytes:
        is_new = self.source.renamed and path not in self.tree
        return self.names.real(entry.content) if is_new else entry.content

    def _settle(self, changed: Collection[str]) -> None:
        """A time follows from the content: every folder shows the same, and Git sees each edit."""
        for path in {*changed, *(path.rpartition("/")[0] for path in changed)}:
            if entry := self.entry(path):
                same = entry == FOLDER or entry == self.tree.get(path)
                time = WRITTEN_AT + (0 if same else 1 + zlib.crc32(entry.content) % 2**24)
                os.utime(f"{self.files}/{path}", (time, time), follow_symlinks=False)
        self._touched.take()

    def read(self, touched: Collection[str]) -> tuple[Changes, list[str]]:
        """What has changed there, and a sentence on each thing that is not kept.

        Follow it with `keep` or `undo`. Raises `TooLarge`.
        """
        scan = _Scan()
        for path in sorted(touched):
            self._scan(path, scan)
        now = {**dict.fromkeys(self._known_below(touched)), **scan.found}
        return {p: new for p, new in sorted(now.items()) if new != self.entry(p)}, scan.notes

    def keep(self, touched: Collection[str], changed: Changes) -> None:
        self.changes = {**self.changes, **changed}
        self._settle(self._known_below(touched))

    def _scan(self, path: str, scan: _Scan) -> None:
        target, old = self.files / path, self.entry(path)
        try:
            status = target.lstat()
        except FileNotFoundError:
            return
        if status.st_size > scan.bytes_left + (old.size if old else 0):
            raise TooLarge
        if old is None and _CACHES.fullmatch(target.name):
            temporary.remove(target)
        elif reason := self._why_not_kept(path, status):
            scan.notes.append(f"{'/' + path[:100]!a} was not kept: {reason}.")
            temporary.remove(target)
        else:
            scan.found[path] = entry = self._read_entry(path, status)
            scan.bytes_left -= 0 if entry == old else entry.size
            if scan.bytes_left < 0:
                raise TooLarge
            if entry == FOLDER:
                self._touched.watch(path)
                for inner in sorted(target.iterdir()):
                    self._scan(f"{path}/{inner.name}", scan)

    def _why_not_kept(self, path: str, status: os.stat_result) -> str | None:
        if path not in self.tree and not is_plain(path):
            return "its path is too long, too deep or unprintable"
        if stat.S_ISLNK(status.st_mode):
            # By its text alone. Where links in a row get further, Landlock stops the reader.
            start = f"{self.files}/{posixpath.dirname(path)}"
            reached = posixpath.normpath(posixpath.join(start, (self.files / path).readlink()))
            inside = f"{reached}/".startswith(
                (f"{self.files}/{PROJECT}/", f"{self.files}/{SCRATCH}/")
            )
            usable = inside and status.st_size < _MAX_LINK_BYTES
            return None if usable else "it is a link that leads out of the workspace"
        ordinary = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
        return None if ordinary else "it is no file, folder or link"

    def _read_entry(self, path: str, status: os.stat_result) -> Entry:
        """It leaves the disk as `_write` would."""
        target = self.files / path
        if stat.S_ISLNK(status.st_mode):
            return Entry(self.names.shown(bytes(target.readlink())), "link")
        kind: Kind = "program" if status.st_mode & stat.S_IXUSR else "file"
        kind = "folder" if stat.S_ISDIR(status.st_mode) else kind
        if stat.S_IMODE(status.st_mode) != _MODES[kind]:
            target.chmod(_MODES[kind])
        if kind == "folder":
            return FOLDER
        content = target.read_bytes()
        entry = Entry(content if b"\0" in content else self.names.shown(content), kind)
        if (wanted := self._on_disk(path, entry)) != content:
            target.write_bytes(wanted)
        return entry

    def remove(self) -> None:
        self._touched.close()
        for descriptor in (self.descriptor, *vars(self).pop("ruleset", ())):
            os.close(descriptor)
        temporary.remove(self.place)

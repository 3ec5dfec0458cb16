"""The folder in which a command runs."""

import errno
import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.core.temporary import TemporaryFolder
from forgerl_envs.sandbox.limits import Limits

MAX_FILES = 2000
_MAX_DEPTH = 20
_MAX_NAME_BYTES = 200
_MAX_PATH_BYTES = 800
_ROOM_MB, _ROOM_FILES = 16, 100


def check_paths(files: Mapping[str, object]) -> None:
    """Raise `RequestError` unless every path names a file of its own, inside the folder."""
    if len(files) > MAX_FILES:
        raise RequestError("bad_files", f"A run takes {MAX_FILES} files, not {len(files)}.")
    for name in files:
        parts = name.split("/")
        plain = name.isprintable() and not {"", ".", ".."} & set(parts)
        if not plain or len(parts) > _MAX_DEPTH or _too_long(name, parts):
            message = f"{quoted(name)} is not a plain relative path, such as 'app/orders.py'."
            raise RequestError("bad_files", message)
        if any(str(parent) in files for parent in PurePosixPath(name).parents):
            raise RequestError("bad_files", f"{quoted(name)} lies inside another file.")


def _too_long(name: str, parts: list[str]) -> bool:
    longest = max(len(part.encode()) for part in parts)
    return len(name.encode()) > _MAX_PATH_BYTES or longest > _MAX_NAME_BYTES


def create(files: Mapping[str, str | bytes]) -> TemporaryFolder:
    folder = TemporaryFolder("forgerl-run-")
    try:
        for name, content in files.items():
            (folder.path / name).parent.mkdir(parents=True, exist_ok=True)
            (folder.path / name).write_bytes(as_bytes(content))
    except OSError:
        folder.close()
        raise
    return folder


def require_room(folder: Path, limits: Limits) -> None:
    """Raise `OSError` if the disk is so full that a run may have failed for that reason."""
    disk = os.statvfs(folder)
    few_files = disk.f_files and disk.f_favail < _ROOM_FILES  # Some file systems count none.
    needed = min(limits.disk_mb, _ROOM_MB) * 2**20
    if needed and (few_files or disk.f_bavail * disk.f_frsize < needed):
        raise OSError(errno.ENOSPC, f"the temporary folder {folder.parent} is full")


def as_bytes(content: str | bytes) -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else content


def collect(folder: Path, name: str) -> bytes:
    """A file that the command left, or nothing."""
    try:
        with os.fdopen(os.open(folder / name, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            return file.read()
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        return b""

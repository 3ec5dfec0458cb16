"""Temporary folders that are removed even if their process is killed.

Each has a lock file beside it. The lock ends with the process, however that ends, and the next
process to make a temporary folder in that place removes those whose locks are free.
"""

import fcntl
import os
import shutil
import subprocess
import tempfile
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

_LOCK = ".forgerl-lock"


class TemporaryFolder:
    """A new private folder at `path`, in `parent` or else in the system's temporary folder.

    It is removed on `close`, at the end of a `with` block, or with this object.
    """

    def __init__(self, prefix: str, parent: Path | None = None) -> None:
        parent = Path(parent or tempfile.gettempdir()).resolve()
        remove_abandoned(parent)
        descriptor, lock = _new_lock(prefix, parent)
        self.path = lock.with_suffix("")
        try:
            self.path.mkdir(0o700)
        except OSError:
            lock.unlink()
            os.close(descriptor)
            raise
        self._release = weakref.finalize(self, _release, descriptor, lock)

    def close(self) -> None:
        self._release()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *exception: object) -> None:
        self.close()


def remove(path: Path) -> None:
    """A folder with all that it holds, a file or a link."""
    try:
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
        else:
            shutil.rmtree(path)
    except (OSError, RecursionError):
        # A command can nest folders deeper than `shutil.rmtree` recurses, and lock us out of them.
        for tool in (["/bin/chmod", "-R", "u+rwX"], ["/bin/rm", "-rf"]):
            subprocess.run([*tool, path], capture_output=True, check=False)


def _new_lock(prefix: str, parent: Path) -> tuple[int, Path]:
    while True:
        descriptor, name = tempfile.mkstemp(_LOCK, prefix, parent)
        with suppress(OSError):  # Where a file system has no locks, none is ever found free.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if (lock := Path(name)).exists():
            return descriptor, lock
        os.close(descriptor)  # Another process took it for abandoned before it was locked.


def _release(descriptor: int, lock: Path) -> None:
    try:
        remove(lock.with_suffix(""))
        remove(lock)
    finally:
        os.close(descriptor)


@cache
def remove_abandoned(parent: Path) -> None:
    """The folders of this user's killed processes. It runs once for each place."""
    for lock in parent.glob(f"?*{_LOCK}"):
        with suppress(OSError), lock.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # `..forgerl-lock` would name the place itself.
            if lock.lstat().st_uid == os.getuid() and lock.stem.strip("."):
                _release(os.dup(file.fileno()), lock)

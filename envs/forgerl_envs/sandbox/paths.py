"""Which files confined code may read: the system's libraries and Python's, but never ForgeRL."""

import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from forgerl_envs.sandbox.forkserver.kernel import LIST, READ, WRITE

Rule = tuple[str, int]

# It holds the reference solutions, wherever it is installed.
_OWN_PACKAGE = Path(__file__).resolve().parent.parent
_SYSTEM = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/share/zoneinfo",
    "/etc/ld.so.cache",
    "/dev/urandom",
)


@lru_cache(maxsize=64)
def rules(readable: tuple[str, ...] = ()) -> tuple[Rule, ...]:
    """Landlock rules for what every run may read, and for `readable` too."""
    python = (sysconfig.get_path("stdlib"), str(Path(sys.base_prefix, "lib")))
    installed = site.getsitepackages([sys.prefix, sys.base_prefix])
    hidden = {_OWN_PACKAGE, *_resolved(installed)}
    common = (rule for path in _resolved((*_SYSTEM, *python)) for rule in _around(path, hidden))
    asked = (rule for path in _resolved(readable) for rule in _around(path, {_OWN_PACKAGE}))
    return (("/dev/null", WRITE), *sorted({*common, *asked}))


def _resolved(paths: Iterable[str]) -> set[Path]:
    found = set()
    for path in paths:
        with suppress(OSError):
            found.add(Path(path).resolve(strict=True))
    return found


def _around(path: Path, hidden: set[Path]) -> Iterator[Rule]:
    """Landlock can only grant, so a folder that holds a hidden one is granted piece by piece."""
    if path in hidden:
        return
    if not any(path in secret.parents for secret in hidden):
        yield str(path), READ
        return
    yield str(path), LIST
    with suppress(PermissionError):
        for entry in path.iterdir():
            if not entry.is_symlink():
                yield from _around(entry, hidden)

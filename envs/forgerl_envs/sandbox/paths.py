"""Which files confined code may read: the system's libraries and Python's, and no package."""

import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from forgerl_envs.sandbox.forkserver.kernel import LIST, READ, WRITE
from forgerl_envs.sandbox.runtime import Runtime

Rule = tuple[str, int]

# It holds the reference solutions, wherever it is installed.
_OWN_PACKAGE = Path(__file__).resolve().parent.parent
_PLAIN = Runtime()
PROGRAMS = ("/bin", "/usr/bin", "/usr/libexec", "/usr/share/git-core", "/dev/zero", "/dev/random")
"""What a job that starts the system's programs must be able to read."""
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
def rules(readable: tuple[str, ...] = (), runtime: Runtime = _PLAIN) -> tuple[Rule, ...]:
    """Landlock rules for what every run may read, and for `readable` and `runtime` too."""
    common = _for_every_run(python_libraries(runtime))
    unread = {_OWN_PACKAGE, *_resolved(runtime.hidden)}
    wanted = _resolved((*readable, *runtime.readable))
    asked = (rule for path in wanted for rule in _around(path, unread))
    sites = ((folder, LIST) for folder, _ in runtime.sites)
    return (("/dev/null", WRITE), *sorted({*common, *asked, *sites}))


@lru_cache(maxsize=8)
def _for_every_run(python: tuple[str, ...]) -> tuple[Rule, ...]:
    roots = _resolved((*_SYSTEM, *python))
    hidden = {_OWN_PACKAGE, *_installed_packages(roots, Path(python[0]).resolve())}
    return tuple(rule for path in roots for rule in _around(path, hidden))


def python_libraries(runtime: Runtime) -> tuple[str, ...]:
    """The standard library's folder, and the `lib` of the interpreter's installation."""
    return runtime.libraries or (sysconfig.get_path("stdlib"), str(Path(sys.base_prefix, "lib")))


def _installed_packages(roots: set[Path], stdlib: Path) -> set[Path]:
    """Where any Python keeps packages. Each may be the answer to a repository's task."""
    others = _resolved(str(path) for root in roots for path in root.glob("python[23]*"))
    ours = (str(stdlib / name) for name in ("site-packages", "dist-packages", "ensurepip"))
    sites = site.getsitepackages([sys.prefix, sys.base_prefix])
    # Some systems keep the compiled modules in lib64, beside a standard library in lib.
    foreign = {path for path in others - {stdlib} if not _extends(path, stdlib)}
    beside = (str(path / "site-packages") for path in others - foreign)
    return foreign | _resolved((*ours, *sites, *beside))


def _extends(folder: Path, stdlib: Path) -> bool:
    return (folder.name, folder.parent.parent) == (stdlib.name, stdlib.parent.parent)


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

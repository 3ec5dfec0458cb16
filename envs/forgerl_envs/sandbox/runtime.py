"""A Python interpreter, and the installed distributions that confined code may import from it."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Runner
from forgerl_envs.sandbox.probe import probe

_DESCRIBE = """
import json, sys, sysconfig
print(json.dumps([sys.version_info[:2], sysconfig.get_path("stdlib"), sys.base_prefix, sys.path]))
"""


@dataclass(frozen=True)
class Runtime:
    """What a worker is started with. The default is this interpreter and its standard library."""

    python: str | None = None
    libraries: tuple[str, ...] = ()
    """Where another interpreter keeps its standard library."""
    sites: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each folder of packages, with the names that can be imported from it."""
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    """Paths inside `readable` that stay unread."""
    preload: tuple[str, ...] = ()
    """Modules that the worker imports once, unconfined. One that fails to import is skipped."""
    driver: str | None = None
    """The folder of a package of ours whose `warm_up()` the worker calls, and `run` each job."""
    shell: bool = False
    """True if the worker only starts commands. It then imports nothing, and so forks faster."""


@dataclass(frozen=True)
class Installed:
    """One distribution. `files` are relative to `site`."""

    name: str
    version: str
    site: str
    files: tuple[str, ...]
    requires: tuple[str, ...]

    @cached_property
    def entries(self) -> set[str]:
        # The shared __pycache__ holds the bytecode of other distributions' single modules.
        return {file.partition("/")[0] for file in self.files} - {"", "..", "__pycache__"}

    @property
    def modules(self) -> set[str]:
        named = (entry for entry in self.entries if not entry.endswith(("-info", ".pth", ".libs")))
        return {name for entry in named if (name := entry.partition(".")[0]).isidentifier()}


class Interpreter:
    """Its methods block. Each raises `RequestError` if something is not installed."""

    def __init__(self, python: str | None = None) -> None:
        self.python = python
        self.libraries: tuple[str, ...] = ()
        version, self._path = sys.version_info[:2], [entry for entry in sys.path if entry]
        if python:
            version, stdlib, prefix, self._path = _describe(python)
            self.libraries = (stdlib, str(Path(prefix, "lib")))
        self.version = ".".join(map(str, version))
        if tuple(version) < (3, 11):
            raise _missing(f"{python} is Python {self.version}. The sandbox needs 3.11 or later.")

    def names(self) -> list[str]:
        found = metadata.distributions(path=self._path)
        return sorted({canonicalize_name(each.name) for each in found if each.name})

    def find(self, name: str) -> Installed | None:
        found = next(iter(metadata.distributions(name=name, path=self._path)), None)
        if found is None:
            return None
        # Debian's packages have no RECORD.
        record = found.read_text("RECORD") or ""
        tops = (found.read_text("top_level.txt") or name).split()
        files = [line.rsplit(",", 2)[0].strip('"') for line in record.splitlines()]
        files = files or [file for top in tops for file in (top, f"{top}.py")]
        requires = tuple(self.needed(found.requires or ()))
        site = str(found.locate_file(""))
        return Installed(canonicalize_name(name), found.version, site, tuple(files), requires)

    def needed(self, requirements: Iterable[str]) -> Iterator[str]:
        """The names of those that apply to this interpreter, with no extra."""
        for text in requirements:
            try:
                wanted = Requirement(text)
            except ValueError:
                continue
            where = {"extra": "", "python_version": self.version}
            if wanted.marker is None or wanted.marker.evaluate(where):
                yield canonicalize_name(wanted.name)

    def closure(self, names: Collection[str]) -> Mapping[str, Installed]:
        """These distributions, and those of their requirements that are installed."""
        found: dict[str, Installed] = {}
        waiting = list(names)
        while waiting:
            name = waiting.pop()
            if canonicalize_name(name) in found:
                continue
            if installed := self.find(name):
                found[installed.name] = installed
                waiting += installed.requires
            elif name in names:
                where = self.python or "the server's Python"
                raise _missing(f"{name} is not installed in {where}. Run: pip install {name}")
        return found

    def runtime(self, names: Collection[str], without: Collection[str] = ()) -> Runtime:
        """No copy of the modules in `without` can be read, not even one inside another package."""
        sites: dict[str, set[str]] = {}
        readable, hidden = set(), set()
        secret = {*without, *(f"{module}.py" for module in without)}
        for installed in self.closure(names).values():
            if installed.modules & set(without):
                continue
            sites.setdefault(installed.site, set()).update(installed.modules)
            readable |= {f"{installed.site}/{entry}" for entry in installed.entries}
            hidden |= {f"{installed.site}/{copy}" for copy in _vendored(installed, secret)}
        exposed = tuple((site, tuple(sorted(modules))) for site, modules in sorted(sites.items()))
        return Runtime(
            self.python, self.libraries, exposed, tuple(sorted(readable)), tuple(sorted(hidden))
        )


def _vendored(installed: Installed, secret: Collection[str]) -> Iterator[str]:
    for file in installed.files if secret else ():
        parts = file.split("/")
        for depth in range(2, len(parts)):
            if parts[depth] in secret and ("vendor" in file or "extern" in file):
                yield "/".join(parts[: depth + 1])
                yield "/".join([*parts[:depth], "__pycache__"])


def _describe(python: str) -> tuple[tuple[int, int], str, str, list[str]]:
    try:
        done = probe(python, "-I", "-c", _DESCRIBE)
        done.check_returncode()
        version, stdlib, prefix, path = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
        cause = getattr(error, "strerror", None) or "it does not answer as one"
        raise _missing(f"{python} cannot be used as a Python interpreter: {cause}.") from None
    return version, stdlib, prefix, path


def _missing(message: str) -> RequestError:
    return RequestError("toolchain_missing", message)


@cache
def _with_packages(packages: tuple[str, ...]) -> Runtime:
    interpreter = Interpreter()
    found = interpreter.closure(packages)
    preload = sorted({m for name in packages for m in found[canonicalize_name(name)].modules})
    return replace(interpreter.runtime(packages), preload=tuple(preload))


async def require_packages(runner: Runner, packages: Iterable[str]) -> Runtime:
    """The runtime with these distributions. Raises `RequestError` if one is not installed."""
    names = tuple(sorted(packages))
    return await asyncio.to_thread(_with_packages, names) if names else Runtime()

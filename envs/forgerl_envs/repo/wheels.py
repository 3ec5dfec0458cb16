"""Chooses and unpacks wheels with uv. No build is run, and none of their code is imported."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Sequence
from functools import cached_property
from importlib import metadata
from pathlib import Path

from uv import find_uv_bin

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import content_key
from forgerl_envs.core.temporary import TemporaryFolder
from forgerl_envs.repo.ignoring import complaint

_SECONDS = 900
_NO_SOLUTION = b"No solution found"


def index_url() -> str:
    """The package index that the user has set, or nothing."""
    if url := os.environ.get("PIP_INDEX_URL") or os.environ.get("UV_DEFAULT_INDEX"):
        return url
    ask = [sys.executable, "-m", "pip", "config", "get", "global.index-url"]
    return subprocess.run(ask, capture_output=True, text=True, check=False).stdout.strip()


class Wheels:
    """Keeps its choices, and a folder for each wheel, in `folder`. Its methods block.

    They raise `RequestError` if uv fails, as where the index cannot be reached.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def choose(self, requirements: Sequence[str], before: str | None = None) -> dict[str, str]:
        """A version of each, and of what those need, by name: the newest released before a day.

        One that had no wheel then gets its newest. One that has none at all is left out.
        """
        if (found := self._resolve(requirements, before)) is not None:
            return found
        solved = [each for each in requirements if self._resolve([each], before) is not None]
        found = self._resolve(solved, before) or {}
        for each in requirements:
            found = (self._resolve([each], before) or self._resolve([each], None) or {}) | found
        return found

    def unpack(self, name: str, version: str, without: Collection[str]) -> Path:
        """The wheel's folder. It holds no copy of the modules in `without`."""
        target = self._folder / f"{name}-{version}"
        if not target.exists():
            with TemporaryFolder(".", self._folder) as scratch:
                new = Path(scratch, "wheel")
                wanted = f"--target={new}", "--no-deps", "--compile-bytecode", "--link-mode=copy"
                self._uv("install", *wanted, f"{name}=={version}")
                shutil.rmtree(new / "bin", ignore_errors=True)  # Its scripts name this Python.
                _remove_copies(new, without)
                new.rename(target)
        return target

    @cached_property
    def _index(self) -> str:
        return index_url()

    def _resolve(self, requirements: Sequence[str], before: str | None) -> dict[str, str] | None:
        if not requirements:
            return {}
        given = "\n".join(sorted(requirements))
        kept = self._folder / f"{content_key(given, before or '').hex()}.json"
        if kept.exists():
            return dict(json.loads(kept.read_text()))
        self._folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFolder(".", self._folder) as scratch:
            # The tests run on our own pytest, which is newer than any day.
            Path(scratch, "ours").write_text(
                "" if before else f"pytest=={metadata.version('pytest')}"
            )
            options = ["--no-header", "--no-annotate", f"--constraints={scratch}/ours"]
            options += [f"--exclude-newer={before}T00:00:00Z"] if before else []
            if (printed := self._uv("compile", "-", *options, given=given)) is None:
                return None
            found = dict(re.findall(r"^([\w.-]+)==([\w.!+]+)", printed, re.MULTILINE))
            Path(scratch, "found").write_text(json.dumps(found))
            Path(scratch, "found").replace(kept)
        return found

    def _uv(self, command: str, *arguments: str, given: str = "") -> str | None:
        """None if no versions satisfy what `compile` was given."""
        # Bytecode that goes by the source's time would be stale in a copy of the repository.
        variables = {"UV_PYTHON_DOWNLOADS": "never", "PYC_INVALIDATION_MODE": "CHECKED_HASH"}
        variables |= {"UV_DEFAULT_INDEX": self._index} if self._index else {}
        fixed = "--quiet", "--only-binary=:all:", f"--python={sys.executable}"
        try:
            return subprocess.run(
                [find_uv_bin(), "pip", command, *fixed, *arguments],
                cwd="/",  # So that it reads the user's settings, and no project's.
                env=os.environ | variables,
                input=given.encode(),
                capture_output=True,
                timeout=_SECONDS,
                check=True,
            ).stdout.decode()
        except subprocess.SubprocessError as error:
            if command == "compile" and _NO_SOLUTION in (getattr(error, "stderr", None) or b""):
                return None
            raise RequestError(
                "toolchain_missing",
                f"uv could not get its dependencies: {complaint(error)}\n"
                "Set PIP_INDEX_URL, or give --python an environment that has them.",
            ) from None


def _remove_copies(folder: Path, modules: Collection[str]) -> None:
    """A dependency may bring, or vendor, the package whose code is the answer."""
    for path in sorted(folder.rglob("*"), reverse=True):
        above = path.relative_to(folder).parent.as_posix().replace("__pycache__", ".")
        vendored = above == "." or "vendor" in above or "extern" in above
        if vendored and path.name.partition(".")[0] in modules:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

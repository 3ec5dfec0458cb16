"""Asks Git which files of a working folder it ignores. Credentials and builds are among them."""

import os
import re
import subprocess
from pathlib import Path

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.temporary import TemporaryFolder

_SECONDS = 600
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""A hook sets these, and they would lead Git to another repository."""
_LIST = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
_BUILT_IN_PLACE = re.compile(r"(?:.*/)?(?:[^/]+\.so|_{0,2}version_{0,2}\.py)")
"""A package cannot be imported without its extension modules and its version file."""


def git(folder: Path | str, *arguments: str) -> str:
    """Git's output. Raises `SubprocessError` if it fails."""
    return os.fsdecode(git_bytes(folder, *arguments))


def git_bytes(folder: Path | str, *arguments: str, given: bytes = b"") -> bytes:
    variables = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE}
    try:
        return subprocess.run(
            # A repository's settings may name a program as its monitor, which Git would run.
            ["git", "-c", "core.fsmonitor=false", "-C", folder, *arguments],
            env={**variables, "GIT_TERMINAL_PROMPT": "0"},
            input=given,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        ).stdout
    except FileNotFoundError:
        message = "Reading a Git repository or a .gitignore needs git, which is not on the PATH."
        raise RequestError("bad_repository", message) from None


def complaint(error: subprocess.SubprocessError) -> str:
    """What a program said when it failed."""
    timed_out = isinstance(error, subprocess.TimeoutExpired)
    said = b"it took too long" if timed_out else getattr(error, "stderr", b"")
    return said.decode(errors="replace").strip()[-300:]


def ignored_in(folder: Path) -> set[Path]:
    """The ignored files and whole folders, apart from what a build leaves beside the source.

    A tracked file is never ignored. A repository inside this one has to be asked by itself.
    """
    if not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
        listed = _by_its_own_rules(folder) if any(folder.rglob(".gitignore")) else []
    elif (in_repository := _by_its_repository(folder)) is None:
        listed = _by_its_own_rules(folder)
    else:
        listed = in_repository
    return {folder / path for path in listed if path and not _BUILT_IN_PLACE.fullmatch(path)}


def _by_its_repository(folder: Path) -> list[str] | None:
    """None if Git will not open the repository, or if that ignores the whole folder."""
    try:
        listed = git(folder, *_LIST).split("\0")
    except subprocess.CalledProcessError:
        return None
    return None if "./" in listed else listed


def _by_its_own_rules(folder: Path) -> list[str]:
    """As if the folder were a new repository, in which nothing is tracked."""
    exclude = folder / ".git/info/exclude"
    also = [f"--exclude-from={exclude}"] if exclude.is_file() else []
    with TemporaryFolder("forgerl-git-") as empty:
        git(empty, "init", "--quiet")
        return git(folder, f"--git-dir={empty}/.git", "--work-tree=.", *_LIST, *also).split("\0")

"""Reads a repository's files from a folder, an archive or a Git URL. Nothing in it is run."""

import io
import os
import re
import subprocess
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, cast

from forgerl_envs.errors import RequestError

MAX_FILES, MAX_BYTES = 20_000, 200 * 2**20
_GIT_URL = re.compile(r"(?:git\+)?(?P<url>(?:\w+://|[\w.-]+@[\w.-]+:).+?)(?:@(?P<ref>[^@/:]+))?")
_CLONE_SECONDS = 600
# Each may hold a copy of the source, or is no part of the project.
_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages", "htmlcov"}
_SKIPPED_AT_THE_TOP = {"build", "dist", "venv", "env"}
_SKIPPED_FILES = (".pyc", ".pyo", ".orig", ".rej", ".bak", ".swp", "~", ".whl", ".egg")

Entry = tuple[str, int, Callable[[], bytes]]
"""A file's path, its size, and how to read it."""


def refusal(message: str) -> RequestError:
    return RequestError("bad_repository", message)


def fetch(source: str) -> dict[str, bytes]:
    path = Path(source).expanduser()
    if url := _GIT_URL.fullmatch(source):
        return _clone(url["url"], url["ref"])
    if path.is_dir():
        return _read(_in_folder(path), source)
    if not path.is_file():
        raise refusal(f"{source} is not a folder, an sdist or a Git URL.")
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(source)
    return unpack(path.read_bytes(), source)


def unpack(archive: bytes, source: str) -> dict[str, bytes]:
    try:
        files = _read(_in_archive(io.BytesIO(archive)), source)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError):
        raise refusal(f"{source} is not a whole sdist (a .tar.gz or .zip file).") from None
    tops = {path.partition("/")[0] for path in files}
    if len(tops) == 1 and not tops & files.keys():
        files = {path.partition("/")[2]: content for path, content in files.items()}
    return {path: content for path, content in files.items() if _wanted(path)}


def _in_archive(file: io.BytesIO) -> Iterator[Entry]:
    if file.getvalue().startswith(b"PK"):
        with zipfile.ZipFile(file) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    yield info.filename, info.file_size, zipped.open(info).read
        return
    with tarfile.open(fileobj=file) as tar:
        for member in tar:
            if member.isfile():
                yield member.name, member.size, cast(IO[bytes], tar.extractfile(member)).read


def _in_folder(folder: Path) -> Iterator[Entry]:
    for parent, folders, names in os.walk(folder):
        relative = Path(parent).relative_to(folder)
        folders[:] = [
            name
            for name in folders
            if _wanted((relative / name / "file").as_posix())
            and not Path(parent, name, "pyvenv.cfg").exists()
        ]
        for name in names:
            file = Path(parent, name)
            # A link may lead to a private file, which a policy could then read.
            if file.is_file() and file.resolve().is_relative_to(folder.resolve()):
                yield (relative / name).as_posix(), file.stat().st_size, file.read_bytes


def _wanted(path: str) -> bool:
    *folders, name = PurePosixPath(path).parts
    # Dot files are where keys and version control live.
    hidden = any(part.startswith(".") for part in (*folders, name)) and name != ".pytest.ini"
    built = bool(folders) and folders[0] in _SKIPPED_AT_THE_TOP
    skipped = any(part in _SKIPPED_FOLDERS or part == "__MACOSX" for part in folders)
    return not (hidden or built or skipped or name.endswith(_SKIPPED_FILES))


def _read(entries: Iterable[Entry], source: str) -> dict[str, bytes]:
    files, total = dict[str, bytes](), 0
    for name, size, read in entries:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            raise refusal(f"{source} holds the path {name!r}, which leads outside it.")
        total += size
        if total > MAX_BYTES or len(files) >= MAX_FILES:
            raise _too_large(source)
        if name.isprintable() and path.parts and _wanted(name):
            files[str(path)] = read()
    return files


def _too_large(source: str) -> RequestError:
    return refusal(f"{source} holds more than {MAX_FILES} files or {MAX_BYTES // 2**20} MB.")


def _clone(url: str, ref: str | None) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory(prefix="forgerl-clone-") as folder:
        steps = (
            ["init", "--quiet"],
            ["fetch", "--quiet", "--depth=1", "--", url, ref or "HEAD"],
            ["checkout", "--quiet", "FETCH_HEAD"],
        )
        for step in steps:
            try:
                subprocess.run(
                    ["git", "-C", folder, *step],
                    env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
                    capture_output=True,
                    text=True,
                    timeout=_CLONE_SECONDS,
                    check=True,
                )
            except FileNotFoundError:
                raise refusal("A Git URL needs git, which is not on the PATH.") from None
            except subprocess.SubprocessError as error:
                cause = str(getattr(error, "stderr", "") or "it took too long").strip()[-300:]
                raise refusal(f"git could not fetch the repository: {cause}") from None
        return _read(_in_folder(Path(folder)), "The repository")

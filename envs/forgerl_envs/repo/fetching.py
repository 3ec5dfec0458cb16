"""Reads a repository's files from a folder, an archive or a Git URL. Nothing in it is run."""

import io
import os
import re
import subprocess
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, cast

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.temporary import TemporaryFolder
from forgerl_envs.repo.ignoring import complaint, git, ignored_in

MAX_FILES, MAX_BYTES = 20_000, 200 * 2**20
_GIT_URL = re.compile(r"(?:git\+)?(?P<url>(?:\w+://|[\w.-]+@[\w.-]+:).+?)(?:@(?P<ref>[^@/:]+))?")
_NO_ARCHIVE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
# Each may hold a copy of the source, or is no part of the project.
_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages", "htmlcov"}
_SKIPPED_AT_THE_TOP = {"build", "dist", "venv", "env"}
_SKIPPED_FILES = (".pyc", ".pyo", ".orig", ".rej", ".bak", ".swp", "~", ".whl", ".egg")

Entry = tuple[str, int, Callable[[], bytes]]
"""A file's path, its size, and how to read it."""
Ignored = Callable[[str], None]
"""Told the path of each file or folder that is left out because Git ignores it."""


def refusal(message: str) -> RequestError:
    return RequestError("bad_repository", message)


def fetch(source: str, ignored: Ignored = lambda path: None) -> dict[str, bytes]:
    path = Path(source).expanduser()
    if url := _GIT_URL.fullmatch(source):
        return _clone(url["url"], url["ref"])
    if _is_bare(path):
        return _clone(str(path.resolve()), None)
    if path.is_dir():
        return _read(_in_folder(path.resolve(), ignored), source)
    if not path.is_file():
        raise refusal(f"{source} is not a folder, an sdist or a Git URL.")
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(source)
    return unpack(path.read_bytes(), source, ignored)


def git_source(source: str) -> tuple[str, str] | None:
    """The address and the ref of a source's history. A folder inside a repository has none."""
    if url := _GIT_URL.fullmatch(source):
        return url["url"], url["ref"] or "HEAD"
    path = Path(source).expanduser().resolve()
    return (str(path), "HEAD") if (path / ".git").exists() or _is_bare(path) else None


def _is_bare(path: Path) -> bool:
    return (path / "HEAD").is_file() and (path / "objects").is_dir()


def unpack(archive: bytes, source: str, ignored: Ignored = lambda path: None) -> dict[str, bytes]:
    try:
        files = _read(_in_archive(io.BytesIO(archive)), source, _wanted_or_rules)
    except _NO_ARCHIVE:
        raise refusal(f"{source} is not a whole sdist (a .tar.gz or .zip file).") from None
    tops = {path.partition("/")[0] for path in files}
    if len(tops) == 1 and not tops & files.keys():
        files = {path.partition("/")[2]: content for path, content in files.items()}
    # A build chose an sdist's files. Any other archive may be of someone's working folder.
    if "PKG-INFO" in files or all(map(is_wanted, files)):
        return {path: content for path, content in files.items() if is_wanted(path)}
    with TemporaryFolder("forgerl-archive-") as folder:
        try:
            for path, content in files.items():
                Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, path).write_bytes(content)
        except OSError as error:
            raise refusal(f"{source} cannot be unpacked: {error.strerror}.") from None
        return fetch(str(folder), ignored)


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


def _in_folder(folder: Path, ignored: Ignored) -> Iterator[Entry]:
    """`folder` is resolved."""
    by_git: set[Path] = set()

    def kept(path: Path) -> bool:
        name = path.relative_to(folder).as_posix()
        if (
            not is_wanted(f"{name}/file" if path.is_dir() else name)
            or (path / "pyvenv.cfg").exists()
        ):
            return False
        if path in by_git:
            ignored(name)
        return path not in by_git

    def may_follow(link: Path) -> bool:
        """A link may lead to a private file, which a policy could then read."""
        target = link.resolve()
        inside = target.is_relative_to(folder) and is_wanted(target.relative_to(folder).as_posix())
        return inside and by_git.isdisjoint((target, *target.parents))

    files = []
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        if here == folder or ".git" in (*folders, *names):
            by_git |= ignored_in(here)
        folders[:] = [name for name in sorted(folders) if kept(here / name)]
        files += [here / name for name in sorted(names) if kept(here / name)]
        if len(files) > MAX_FILES:
            raise _too_large(str(folder))
    for file in files:
        if file.is_file() and (not file.is_symlink() or may_follow(file)):
            yield file.relative_to(folder).as_posix(), file.stat().st_size, file.read_bytes


def _wanted_or_rules(path: str) -> bool:
    return is_wanted(re.sub(r"(?<![^/])\.gitignore$", "file", path))


def is_wanted(path: str) -> bool:
    *folders, name = PurePosixPath(path).parts
    # Dot files are where keys and version control live.
    hidden = any(part.startswith(".") for part in (*folders, name)) and name != ".pytest.ini"
    built = bool(folders) and folders[0] in _SKIPPED_AT_THE_TOP
    skipped = any(part in _SKIPPED_FOLDERS or part == "__MACOSX" for part in folders)
    return not (hidden or built or skipped or name.endswith(_SKIPPED_FILES))


def _read(
    entries: Iterable[Entry], source: str, wanted: Callable[[str], bool] = is_wanted
) -> dict[str, bytes]:
    files, total = dict[str, bytes](), 0
    for name, size, read in entries:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            raise refusal(f"{source} holds the path {name!r}, which leads outside it.")
        total += size
        if total > MAX_BYTES or len(files) >= MAX_FILES:
            raise _too_large(source)
        if name.isprintable() and path.parts and wanted(name):
            files[str(path)] = read()
    return files


def _too_large(source: str) -> RequestError:
    return refusal(f"{source} holds more than {MAX_FILES} files or {MAX_BYTES // 2**20} MB.")


def _clone(url: str, ref: str | None) -> dict[str, bytes]:
    with TemporaryFolder("forgerl-clone-") as folder:
        steps = (
            ["init", "--quiet"],
            ["fetch", "--quiet", "--depth=1", "--", url, ref or "HEAD"],
            ["checkout", "--quiet", "FETCH_HEAD"],
        )
        for step in steps:
            try:
                git(folder, *step)
            except subprocess.SubprocessError as error:
                raise refusal(f"git could not fetch the repository: {complaint(error)}") from None
        return _read(_in_folder(folder, lambda path: None), "The repository")

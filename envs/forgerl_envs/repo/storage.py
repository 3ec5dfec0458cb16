"""A corpus on disk. Its solutions are in the archives, which the sandbox cannot read.

manifest.json   the name, version and counts
index.json.gz   functions, tests and tasks
python.zip      the Python files
tree/           every other file, and an empty file for each Python file
metadata/       the package's name and version, for `importlib.metadata`
packages/       the dependencies, one unpacked wheel in each folder
snapshots.zip   the corpus of each commit task: see `snapshots`
left-out.txt    the tests, functions and commits that were left out, and why

The version is a hash of the index and the files, so it also shows whether the content is whole.
The index names the version of each snapshot and of each dependency.
"""

import gzip
import lzma
import os
import re
import sysconfig
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from forgerl_envs.core.errors import Outage, RequestError, quoted, suggest
from forgerl_envs.core.runner import content_key
from forgerl_envs.core.temporary import TemporaryFolder
from forgerl_envs.repo.corpus import Corpus, Index, SplitBy, Stamps, Stored, Verified
from forgerl_envs.repo.drawing import Counts, TaskList
from forgerl_envs.repo.layout import Files, python_files

FORMAT = 2
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
_PARTS = {"manifest.json", "index.json.gz", "python.zip", "tree", "metadata"}
_PARTS |= {"packages", "snapshots.zip", "left-out.txt"}
_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_ABI = sysconfig.get_config_var("SOABI")
_LITTER = re.compile(r"\.DS_Store|\._.*|__pycache__")
"""What a file manager or an interpreter may leave in a copy. No stored file has such a name."""


class Manifest(Stored):
    format: int = FORMAT
    version: str
    """Made from the content. The letter keeps it from being read as a number."""
    package: str
    functions: int
    tests: int
    tasks: Mapping[str, int]
    counts: Counts | None = None
    """None in format 1."""
    split_by: SplitBy = "function"
    abi: str | None = None
    """The kind of Python that its dependencies need, if any of them is compiled."""


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        rule = "Use up to 64 letters, digits, dots, hyphens and underscores, with --name."
        raise RequestError(
            "bad_repository", f"{quoted(name)} cannot be a repository's name. {rule}"
        )
    return name


def write_tree(folder: Path, files: Files, python: Files) -> None:
    for parent in {path.rpartition("/")[0] for path in files}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (folder / path).write_bytes(b"" if path.removeprefix("tree/") in python else content)


def save(corpus: Corpus, files: Mapping[str, bytes], package: str) -> Manifest:
    index = corpus.index.model_dump_json(exclude_defaults=True).encode()
    (corpus.folder / "index.json.gz").write_bytes(gzip.compress(index, mtime=0))
    with zipfile.ZipFile(corpus.folder / "python.zip", "w") as archive:
        for path, content in sorted(corpus.python_files.items()):
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    manifest = Manifest(
        version=version_of(corpus.index, files),
        package=package,
        functions=sum(bool(f.stub or f.mutants) for f in corpus.functions),
        tests=len(corpus.index.order),
        tasks=Counter(task.kind for task in corpus.index.tasks),
        counts=TaskList(corpus.index).counts,
        split_by=corpus.index.split_by or "function",
        abi=_ABI if any(corpus.folder.glob("packages/**/*.so")) else None,
    )
    (corpus.folder / "manifest.json").write_text(manifest.model_dump_json(indent=2) + "\n")
    return manifest


def unpack(name: str, folder: Path, index: Index, files: Files, library: Path) -> Corpus:
    """Write a corpus that is used by this process alone, and so needs no archive."""
    python = python_files({p[5:]: raw for p, raw in files.items() if p.startswith("tree/")})
    write_tree(folder, files, python)
    version = version_of(index, files)
    manifest = Manifest(version=version, package=name, functions=0, tests=0, tasks={})
    (folder / "manifest.json").write_text(manifest.model_dump_json())
    return Corpus(name, version, folder, python, index, Verified(_stamps(folder)), library)


def version_of(index: Index, files: Mapping[str, bytes]) -> str:
    """Stored corpora are checked against this, so a field added to the index must not change it."""
    # Times and the interpreter's path say nothing about which problems are posed.
    incidental = {"tests": {"__all__": {"ms"}}, "setup": {"python"}}
    posed = index.model_dump_json(exclude=incidental)  # type: ignore[arg-type]
    digest = content_key(posed, *(part for file in sorted(files.items()) for part in file))
    return f"c{digest.hex()[:12]}"


def read_manifest(folder: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json((folder / "manifest.json").read_bytes())
    except FileNotFoundError:
        raise _damaged(folder, "it has no manifest.json") from None
    except (OSError, ValueError) as error:
        raise _damaged(folder, error) from None
    if manifest.format > FORMAT:
        message = f"{folder} was written by a newer ForgeRL. Upgrade, or add the repository again."
        raise RequestError("bad_repository", message)
    return manifest


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turns a failure to read a part of this corpus into a `RequestError` that says so."""
    try:
        yield
    except (OSError, ValueError, LookupError, EOFError, *_BAD_ARCHIVE) as error:
        raise _damaged(folder, error) from None


def read_index(folder: Path, version: str) -> Index:
    """Not yet verified. Raises `Outage` if the corpus is no longer of `version`."""
    require_version(folder, version)
    with reading(folder):
        return Index.model_validate_json(gzip.decompress((folder / "index.json.gz").read_bytes()))


def load(folder: Path, version: str, index: Index | None = None) -> Corpus:
    """Read a corpus and verify its content. Raises as `read_index`."""
    require_version(folder, version)
    index = index or read_index(folder, version)
    with reading(folder):
        with zipfile.ZipFile(folder / "python.zip") as archive:
            python = {path: archive.read(path) for path in archive.namelist()}
        corpus = Corpus(folder.name, version, folder.resolve(), python, index)
        _verify(corpus, _stamps(corpus.folder))
    return corpus


def require_packages(folder: Path, corpus: Corpus) -> None:
    """Raise `RequestError` unless this Python can import the corpus's stored dependencies."""
    if (abi := read_manifest(folder).abi) not in (None, _ABI):
        raise RequestError(
            "toolchain_missing",
            f"The dependencies of repo/{folder.name} are compiled for {abi}, and this is {_ABI}. "
            "Add the repository again here.",
        )
    if missing := [package.name for package in corpus.packages if not package.is_dir()]:
        raise _damaged(folder, f"packages/{missing[0]} is missing")


def require_intact(corpus: Corpus) -> None:
    """Raise `Outage` unless the files on disk still match. It reads them if one was touched."""
    require_version(corpus.folder, corpus.version)
    try:
        if (stamps := _stamps(corpus.folder)) != corpus.verified.stamps:
            _verify(corpus, stamps)
    except (OSError, ValueError) as error:
        raise Outage("repository_changed", _damaged(corpus.folder, error).message) from None


def intact_file(corpus: Corpus, path: str) -> Path:
    """A file to read, given by its path in the corpus's folder. Raises as `require_intact`."""
    file = corpus.folder / path
    if not file.is_file() or _stamp(file.stat()) != corpus.verified.stamps[path]:
        require_intact(corpus)
    return file


def require_version(folder: Path, version: str) -> None:
    if not (folder / "manifest.json").exists() or read_manifest(folder).version != version:
        message = f"repo/{folder.name} was removed or replaced while in use. Restart the server."
        raise Outage("repository_changed", message)


def _verify(corpus: Corpus, stamps: Stamps) -> None:
    """Raises `ValueError`, which names the file where that is known."""
    python = {f"tree/{path}": content for path, content in corpus.python_files.items()}
    known = corpus.verified.stamps
    if missing := {*known, *python} - stamps.keys():
        raise ValueError(f"{min(missing)} is missing")
    files = {path: (corpus.folder / path).read_bytes() + python.get(path, b"") for path in stamps}
    if version_of(corpus.index, files) != corpus.version:
        touched = [path for path in stamps if known and stamps[path] != known.get(path)]
        if len(touched) == 1:
            raise ValueError(f"{touched[0]} has changed")
        raise ValueError("a file is missing, changed or added")
    corpus.verified.stamps = stamps


def _stamps(folder: Path) -> Stamps:
    def under(path: str) -> Iterator[tuple[str, tuple[int, int]]]:
        for entry in list(os.scandir(f"{folder}/{path}")):
            if _LITTER.fullmatch(entry.name):
                continue
            if entry.is_dir():
                yield from under(f"{path}/{entry.name}")
            else:
                yield f"{path}/{entry.name}", _stamp(entry.stat())

    return dict((*under("tree"), *under("metadata")))


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_ctime_ns


def _damaged(folder: Path, error: Exception | str) -> RequestError:
    cause = str(error).partition("\n")[0]
    advice = f"Copy it again, or run `forgerl repo remove {folder.name}` and add it again."
    return RequestError("bad_repository", f"The corpus in {folder} is damaged ({cause}). {advice}")


def folders(repositories: Path) -> list[Path]:
    """A corpus that is being made has a name that starts with a dot."""
    found = sorted(repositories.iterdir()) if repositories.is_dir() else []
    return [folder for folder in found if folder.is_dir() and _NAME.fullmatch(folder.name)]


def find(repositories: Path, name: str) -> Path:
    known = {folder.name: folder for folder in folders(repositories)}
    if (folder := known.get(name.removeprefix("repo/"))) is None:
        message = f"There is no repository {quoted(name)} in {repositories}."
        raise RequestError("unknown_env", f"{message} {suggest(name, known)}")
    return folder


def remove(repositories: Path, name: str) -> None:
    folder = find(repositories, name)
    held = (entry.name for entry in folder.iterdir() if not _LITTER.fullmatch(entry.name))
    if foreign := set(held) - _PARTS:
        message = f"{folder} holds {quoted(min(foreign))}, which ForgeRL did not write."
        raise RequestError("bad_repository", f"{message} Nothing was deleted: move that away.")
    # Moved first, so that an interrupted removal leaves no half of a corpus under its name.
    with TemporaryFolder(f".{folder.name}-", repositories) as removed:
        folder.rename(Path(removed, folder.name))

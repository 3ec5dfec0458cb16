"""A corpus on disk. Only `tree` and `metadata` can be read from the sandbox.

manifest.json   the name, version and counts
index.json.gz   functions, tests and tasks
python.zip      the Python files
tree/           every other file, and an empty file for each Python file
metadata/       the package's name and version, for `importlib.metadata`
"""

import gzip
import re
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from forgerl_envs.errors import RequestError, quoted, suggest
from forgerl_envs.repo.corpus import Corpus, Index, Stored
from forgerl_envs.runner import content_key

FORMAT = 1
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)


class Manifest(Stored):
    format: int = FORMAT
    version: str
    """Made from the content. The letter keeps it from being read as a number."""
    package: str
    functions: int
    tests: int
    tasks: Mapping[str, int]


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        rule = "Use up to 64 letters, digits, dots, hyphens and underscores, with --name."
        raise RequestError(
            "bad_repository", f"{quoted(name)} cannot be a repository's name. {rule}"
        )
    return name


def write_tree(folder: Path, files: Mapping[str, bytes], python_files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(b"" if path.removeprefix("tree/") in python_files else content)


def save(corpus: Corpus, files: Mapping[str, bytes], package: str) -> Manifest:
    index = corpus.index.model_dump_json(exclude_defaults=True).encode()
    (corpus.folder / "index.json.gz").write_bytes(gzip.compress(index, mtime=0))
    with zipfile.ZipFile(corpus.folder / "python.zip", "w") as archive:
        for path, content in sorted(corpus.python_files.items()):
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    # Times and the interpreter's path say nothing about which problems are posed.
    incidental = {"tests": {"__all__": {"ms"}}, "setup": {"python"}}
    posed = corpus.index.model_dump_json(exclude=incidental)  # type: ignore[arg-type]
    digest = content_key(posed, *(part for file in sorted(files.items()) for part in file))
    manifest = Manifest(
        version=f"c{digest.hex()[:12]}",
        package=package,
        functions=sum(bool(f.stub or f.mutants) for f in corpus.functions),
        tests=len(corpus.index.order),
        tasks=Counter(task.kind for task in corpus.index.tasks),
    )
    (corpus.folder / "manifest.json").write_text(manifest.model_dump_json(indent=2) + "\n")
    return manifest


def read_manifest(folder: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json((folder / "manifest.json").read_bytes())
    except (OSError, ValueError) as error:
        raise _damaged(folder, error) from None
    if manifest.format != FORMAT:
        message = f"{folder} was written by a newer ForgeRL. Upgrade, or add the repository again."
        raise RequestError("bad_repository", message)
    return manifest


def load(folder: Path) -> Corpus:
    version = read_manifest(folder).version
    try:
        index = Index.model_validate_json(gzip.decompress((folder / "index.json.gz").read_bytes()))
        with zipfile.ZipFile(folder / "python.zip") as archive:
            python_files = {path: archive.read(path) for path in archive.namelist()}
        corpus = Corpus(folder.name, version, folder.resolve(), python_files, index)
        if missing := corpus.sources.keys() - set(corpus.paths):
            raise ValueError(f"tree/{min(missing)} is missing")
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise _damaged(folder, error) from None
    return corpus


def _damaged(folder: Path, error: Exception) -> RequestError:
    cause = str(error).partition("\n")[0]
    advice = f"Copy it again, or run `forgerl repo remove {folder.name}` and add it again."
    return RequestError("bad_repository", f"The corpus in {folder} is damaged ({cause}). {advice}")


def folders(repositories: Path) -> list[Path]:
    """A corpus that is being made has a name that starts with a dot."""
    found = sorted(repositories.iterdir()) if repositories.is_dir() else []
    return [folder for folder in found if folder.is_dir() and _NAME.fullmatch(folder.name)]


def remove(repositories: Path, name: str) -> None:
    known = {folder.name: folder for folder in folders(repositories)}
    if (folder := known.get(name.removeprefix("repo/"))) is None:
        message = f"There is no repository {quoted(name)} in {repositories}."
        raise RequestError("unknown_env", f"{message} {suggest(name, known)}")
    shutil.rmtree(folder)

"""A corpus as files for the sandbox: how it is installed, and a task's files as they are posed."""

import io
import re
import tokenize
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from importlib.util import decode_source
from pathlib import Path

from forgerl_envs.core.runner import content_key
from forgerl_envs.repo import storage
from forgerl_envs.repo.corpus import Corpus, Overlay
from forgerl_envs.sandbox.pytest.runs import DRIVER
from forgerl_envs.sandbox.runtime import Interpreter, Runtime
from forgerl_envs.sandbox.shell import Install, Source, project_tree
from forgerl_envs.sandbox.shell.files import FOLDER, PROJECT, Entry, Tree, as_entry

Edits = Mapping[str, str | bytes | None]
"""The files that differ from the stored ones: Python source, other bytes, or None if deleted."""

_OFTEN_IMPORTED = """
    asyncio calendar csv doctest gettext html inspect locale logging numbers pdb pickle platform
    random shutil statistics struct subprocess unittest unittest.mock weakref
"""
_PYTEST_MODULES = ("_pytest", "py", "pytest")
_SCRIPT = re.compile(r"([\w.-]+) *= *([\w.]+) *: *([\w.]+)")


def runtime_for(corpus: Corpus) -> Runtime:
    """A corpus that was copied from elsewhere uses this server's Python if its own is not here."""
    setup = corpus.index.setup
    pytest = str(corpus.package(setup.older_pytest)) if setup.older_pytest else None
    return _runtime(setup.python, setup.distributions, setup.modules, setup.preload, pytest)


@cache
def _runtime(
    python: str | None,
    names: tuple[str, ...],
    modules: tuple[str, ...],
    preload: tuple[str, ...],
    pytest: str | None,
) -> Runtime:
    """`pytest` is the folder of one that takes the installed one's place."""
    python = python if python and Path(python).exists() else None
    runtime = Interpreter(python).runtime(names, (*modules, "_pytest") if pytest else modules)
    sites = ((pytest, _PYTEST_MODULES), *runtime.sites) if pytest else runtime.sites
    often = (name for name in _OFTEN_IMPORTED.split() if name not in modules)
    return replace(runtime, sites=sites, preload=(*often, *preload), driver=DRIVER)


@lru_cache(maxsize=8)
def install_of(corpus: Corpus) -> Install:
    """It blocks."""
    setup, folders = corpus.index.setup, (corpus.folder / "metadata", *corpus.packages)
    places = setup.roots, tuple(map(str, folders))
    return Install(runtime_for(corpus), *places, _scripts(corpus), setup.imported_first)


def _scripts(corpus: Corpus) -> tuple[tuple[str, str], ...]:
    """The commands that installing the package would make. `setup.py` is read, and never run."""
    lines = [corpus.sources.get("setup.py", "").partition("console_scripts")[2]]
    with suppress(OSError, ValueError):
        lines.append((corpus.tree / "setup.cfg").read_text("utf-8").partition("console_scripts")[2])
    with suppress(OSError, ValueError, AttributeError):
        pyproject = tomllib.loads((corpus.tree / "pyproject.toml").read_text("utf-8-sig"))
        for table in (pyproject.get("project", {}), pyproject.get("tool", {}).get("poetry", {})):
            lines += [f"{name}={entry}" for name, entry in table.get("scripts", {}).items()]
    found = _SCRIPT.findall("\n".join(lines))
    return tuple(
        (name, f"{module}:{function}") for name, module, function in found if name.strip(".")
    )


def stored_files(corpus: Corpus) -> dict[str, bytes]:
    """With the task solved. One that is still being added has no version to be checked against."""
    if corpus.version:
        return {path: stored_file(corpus, path) for path in corpus.paths}
    found = (path for path in corpus.tree.rglob("*") if path.is_file())
    files = {str(path.relative_to(corpus.tree)): path.read_bytes() for path in found}
    return {**files, **corpus.python_files}


def stored_file(corpus: Corpus, path: str) -> bytes:
    if path in corpus.python_files:
        return corpus.python_files[path]
    return storage.intact_file(corpus, f"tree/{path}").read_bytes()


def decoded(raw: bytes) -> str | None:
    """A file's text, as Python would read it. None if it has none."""
    with suppress(SyntaxError, ValueError, LookupError):
        if b"\0" not in raw and (text := decode_source(raw)).encode() is not None:
            return text
    return None


def encoded(text: str, like: bytes) -> bytes:
    """With the encoding and line ends of a file that `decoded` can read."""
    encoding, _ = tokenize.detect_encoding(io.BytesIO(like).readline)
    ends = "\r\n" if b"\r\n" in like else "\n"
    return text.replace("\n", ends).encode(encoding, "backslashreplace")


def as_files(corpus: Corpus, edits: Edits) -> dict[str, bytes | None]:
    return {
        path: encoded(edit, corpus.python_files.get(path, b"")) if isinstance(edit, str) else edit
        for path, edit in edits.items()
    }


def blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Without the functions at these lines. Every other line keeps its number."""
    lines = text.split("\n")
    for first, last in spans:
        line = lines[first - 1]
        indent = line[: len(line) - len(line.lstrip())]
        lines[first - 1 : last] = [indent and f"{indent}pass", *[""] * (last - first)]
    return "\n".join(lines)


class Checkout:
    """The files of one task as a policy first sees them, without its hidden tests."""

    def __init__(self, corpus: Corpus, posed: Overlay, hidden: Sequence[int]) -> None:
        self.corpus, self.posed, self.hidden = corpus, posed, tuple(hidden)
        spans: dict[str, list[tuple[int, int]]] = {}
        for test in map(corpus.tests.__getitem__, hidden):
            spans.setdefault(test.path, []).append((test.first, test.last))
        tests = {path: blanked(corpus.sources[path], each) for path, each in spans.items()}
        self.shown = {
            path: encoded(text, corpus.python_files[path])
            for path, text in {**tests, **posed}.items()
        }
        """The files that are not as they are stored."""

    def files(self) -> dict[str, bytes]:
        return {**stored_files(self.corpus), **self.shown}

    @cached_property
    def source(self) -> Source:
        """A folder is made for each task, so that its files' times do not tell where a bug is."""
        shown = content_key(*(part for file in sorted(self.shown.items()) for part in file))
        identity = shown, self.corpus.folder, self.corpus.version
        return Source(identity, install_of(self.corpus), lambda: _tree(self))

    def lookup(self, path: str) -> Entry | None:
        """An entry of the source's tree. Only one of Git's needs the whole tree to be made."""
        top, _, name = path.partition("/")
        if top != PROJECT:
            return None
        if name.partition("/")[0] == ".git":
            return _tree(self).get(path)
        if name in self.shown:
            return as_entry(self.shown[name])
        if f"tree/{name}" in self.corpus.verified.stamps:
            return as_entry(stored_file(self.corpus, name))
        return FOLDER if any(each.startswith(f"{name}/") for each in self.corpus.paths) else None


@lru_cache(maxsize=2)
def _tree(checkout: Checkout) -> Tree:
    from forgerl_envs.sandbox.shell.git import with_git  # dulwich takes 0.1 s to import.

    return with_git(project_tree(checkout.files()))

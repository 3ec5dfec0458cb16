"""Tells a repository's package from its tests, and reads its metadata without building it."""

import email
import re
import tomllib
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib import resources
from importlib.util import decode_source
from pathlib import PurePosixPath
from typing import Any

from forgerl_envs.repo.corpus import RESTORING_OPTION, Setup
from forgerl_envs.repo.fetching import refusal

Files = Mapping[str, bytes]

_TEST = re.compile(
    r"(?:.*/)?(?:(?:tests?|unit_?tests?)/.*|conftest\.py|tests?\.py|test_[^/]*|[^/]*_tests?\.py)"
    r"|(?:testing|specs?)/.*"
)
_NOT_THE_PACKAGE = re.compile(
    r"(?:docs?|examples?|samples?|demos?|bench\w*|scripts?|tools|misc|bin|dev)/.*"
    r"|(?:setup|noxfile|tasks|fabfile|versioneer|conf|bench\w*)\.py"
)
_MARKS = re.compile(
    r"""^addopts\b(?:.|\n[ \t])*?(?<![\w-])-m(?:[ =]|["'],\s*)"""
    r"""\\?(?:(["'])([\w ()]+)\\?\1|(\w+))""",
    re.MULTILINE,
)
_REMOVED_NAME = re.compile(
    rb"\b(?:collections\.|from collections import (?:\([\w\s,]*|[\w ,]*))"
    rb"\b(?:(?:Mutable)?(?:Mapping|Sequence|Set)|Callable|Container|Hashable|Iterable|Iterator|Sized"
    rb"|\w+View)\b|\bgetargspec\b"
)
_CONFIGS = {
    "pytest.toml": b"",
    "pytest.ini": b"",
    ".pytest.ini": b"",
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    generated: Files
    """What building it would have written, by path in a corpus's folder."""


def python_files(files: Files) -> dict[str, bytes]:
    """Those that can be decoded. Any other is a test's data."""
    return {path: raw for path, raw in files.items() if path.endswith(".py") and _decodes(raw)}


def _decodes(raw: bytes) -> bool:
    try:
        return decode_source(raw).encode() is not None
    except (SyntaxError, UnicodeError):
        return False


def is_test(path: str) -> bool:
    return bool(_TEST.fullmatch(path))


def is_own_test(path: str) -> bool:
    """Not one of an example or of the docs, which may need what the package's tests do not."""
    return is_test(path) and not _NOT_THE_PACKAGE.fullmatch(path)


def is_source(path: str) -> bool:
    return path.endswith(".py") and not (is_test(path) or _NOT_THE_PACKAGE.fullmatch(path))


def find_setup(files: Files) -> Setup:
    python = sorted(python_files(files))
    tests = [path for path in python if is_test(path)]
    sources = list(filter(is_source, python))
    if not sources:
        raise refusal("It holds no Python package or module, apart from tests and examples.")
    if not tests:
        raise refusal("It holds no tests. An sdist may leave them out: try the project's Git URL.")
    tops = {path.partition("/")[0] for path in sources}
    roots = [top for top in ("src", "lib") if top in tops and f"{top}/__init__.py" not in files]
    parts = (PurePosixPath(path).with_suffix("").parts for path in sources)
    modules = sorted({part[1] if part[0] in roots else part[0] for part in parts})
    config = next((n for n, mark in _CONFIGS.items() if n in files and mark in files[n]), None)
    settings = files[config].decode(errors="replace") if config else ""
    options = [] if "python_files" in settings else ["-opython_files=test*.py *_test.py"]
    if mode := re.search(r"--import-mode\W+(importlib|append)", settings):
        options.append(f"--import-mode={mode[1]}")
    # Its `addopts` are not used, but tests that they leave out may be a soak or need a network.
    if marks := _MARKS.search(settings):
        options.append(f"-m={marks[2] or marks[3]}")
    options += [RESTORING_OPTION] * _uses_removed_names(files)
    return Setup(
        sources=tuple(sources),
        modules=tuple(modules),
        roots=(*roots, "."),
        config=config,
        options=tuple(options),
    )


def _uses_removed_names(files: Files) -> bool:
    run = (p for p in files if p.endswith(".py") and not _NOT_THE_PACKAGE.fullmatch(p))
    return any(_holds_removed_name(files[path]) for path in run)


@lru_cache(maxsize=1024)
def _holds_removed_name(source: bytes) -> bool:
    return bool(_REMOVED_NAME.search(source))


def describe_package(files: Files, fallback: str, withheld: Container[str] = ()) -> Package:
    """No text of a file in `withheld` goes into what is generated."""
    try:
        pyproject = tomllib.loads(files.get("pyproject.toml", b"").decode("utf-8-sig"))
    except ValueError as error:
        raise refusal(f"Its pyproject.toml cannot be read: {error}.") from None
    project = pyproject.get("project") or at(pyproject, "tool.poetry") or {}
    built = email.message_from_bytes(files.get("PKG-INFO", b""))
    name = str(built["Name"] or project.get("name") or _name_in_setup(files) or fallback)
    version = str(built["Version"] or project.get("version") or "0.0.0")
    info = "-".join(re.sub(r"[^\w.]+", "_", part) for part in (name, version))
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".encode()
    if "PKG-INFO" not in withheld:
        metadata = files.get("PKG-INFO", metadata)
    generated = {f"metadata/{info}.dist-info/METADATA": metadata}
    if _uses_removed_names(files):
        module = resources.files(__package__) / "removed_names.py"
        generated[f"metadata/{module.name}"] = module.read_bytes()
    keys = ("setuptools_scm.write_to", "setuptools_scm.version_file", _HATCH_VERSION_FILE)
    in_setup = re.findall(r"write_to\W+([\w/.]+)", files.get("setup.py", b"").decode("latin-1"))
    for path in (*(at(pyproject, f"tool.{key}") for key in keys), *in_setup):
        if isinstance(path, str) and path not in files and re.fullmatch(r"(\w+/)*\w+\.py", path):
            numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
            generated[f"tree/{path}"] = _VERSION_FILE.format(version, numbers).encode()
    return Package(name, version, generated)


def _name_in_setup(files: Files) -> str | None:
    text = b"\n".join(files.get(name, b"") for name in ("setup.cfg", "setup.py")).decode("latin-1")
    found = re.search(r"""(?am)^name *= *([\w.-]+)\s*$|\bname=["']([\w.-]+)["']""", text)
    return found and (found[1] or found[2])


def stored(files: Files, name: str, withheld: Container[str] = ()) -> dict[str, bytes]:
    """The files and what a build would add to them, by path in a corpus's folder."""
    kept = {f"tree/{path}": content for path, content in files.items() if path not in withheld}
    return {**kept, **describe_package(files, name, withheld).generated}


_HATCH_VERSION_FILE = "hatch.build.hooks.vcs.version-file"
_VERSION_FILE = "__version__ = version = {!r}\n__version_tuple__ = version_tuple = {!r}\n"


def at(table: Any, dotted: str) -> Any:
    """The value under a dotted key of nested tables, or None."""
    for key in dotted.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table

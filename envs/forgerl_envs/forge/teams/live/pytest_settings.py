"""A repository's own pytest settings, as far as they hold without its plugins."""

import argparse
import configparser
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import PurePosixPath
from typing import Any

from forgerl_envs.core.errors import RequestError

SETTINGS_FILES = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
"""In the order in which pytest looks for them."""
_DEFAULT_NAMES = ("test_*.py", "*_test.py")
_OTHER_NAMES = ("test*.py", "*_tests.py")
"""unittest and Django find these, and pytest only when it is told to."""
_BY_LINE = ("markers", "filterwarnings")
_FOR_EVERY_TEST = (
    *(*_BY_LINE, "pythonpath", "usefixtures", "consider_namespace_packages"),
    *("xfail_strict", "strict_xfail", "doctest_optionflags", "doctest_encoding"),
)
_SELECTING = ("python_files", "python_classes", "python_functions", "testpaths", "norecursedirs")
_SELECTING_OPTIONS = ("-k", "-m", "--ignore", "--ignore-glob", "--deselect", "--doctest-glob")

Values = Mapping[str, list[str]]


def is_test_file(path: str, content: bytes = b"") -> bool:
    """Where no settings say. A `tests.py` or a `testing.py` counts only if it defines a test."""
    return _matches(path, _DEFAULT_NAMES) or (
        _matches(path, _OTHER_NAMES) and b"def test" in content
    )


@dataclass(frozen=True)
class PytestSettings:
    test_files: tuple[str, ...] = ()
    for_every_test: Values = field(default_factory=dict)
    selecting: Values = field(default_factory=dict)
    """What picks the repository's own tests. It must not hide the agents' or the user's."""

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> "PytestSettings":
        """Raises `RequestError` for a settings file that pytest could not read either."""
        for name in (name for name in SETTINGS_FILES if name in files):
            try:
                if (table := _table(name, files[name].decode("utf-8-sig"))) is not None:
                    return cls._from_table(table, files)
            except (ValueError, TypeError, configparser.Error, argparse.ArgumentError) as error:
                message = f"The pytest settings in the repository's {name} cannot be read: {error}"
                raise RequestError("bad_repository", message) from None
        return cls._from_table({}, files)

    @classmethod
    def _from_table(cls, table: Mapping[str, Any], files: Mapping[str, bytes]) -> "PytestSettings":
        shared, selecting = (
            {key: _listed(key, table[key]) for key in keys if key in table}
            for keys in (_FOR_EVERY_TEST, _SELECTING)
        )
        shared["addopts"], selecting["addopts"] = _options(_listed("", table.get("addopts", "")))
        sources = [path for path in files if path.endswith(".py")]
        if patterns := selecting.get("python_files"):
            tests = [path for path in sources if _matches(path, tuple(patterns))]
        else:
            tests = [path for path in sources if is_test_file(path, files[path])]
            selecting["python_files"] = names_to_collect(tests)
        return cls(tuple(tests), shared, selecting)

    def ini(self, tests: list[str] | None = None) -> bytes:
        """A `pytest.ini` for these test files, or else for the repository's own tests."""
        chosen = self.selecting if tests is None else {"python_files": names_to_collect(tests)}
        ours = {
            "pythonpath": [".", "src"],
            # A plugin's marks are unknown here, and the repository may make warnings errors.
            "filterwarnings": ["ignore::pytest.PytestUnknownMarkWarning"],
        }
        merged: dict[str, list[str]] = {}
        for key, values in (*self.for_every_test.items(), *chosen.items(), *ours.items()):
            merged.setdefault(key, []).extend(values)
        lines = (
            f"{key} = " + ("\n  ".join(values) if key in _BY_LINE else shlex.join(values))
            for key, values in merged.items()
        )
        return "\n".join(["[pytest]", *lines, ""]).encode()


def names_to_collect(tests: list[str]) -> list[str]:
    """A value of `python_files` under which pytest collects all of these."""
    return [*_DEFAULT_NAMES, *(path for path in tests if not _matches(path, _DEFAULT_NAMES))]


def _matches(path: str, patterns: tuple[str, ...]) -> bool:
    name = PurePosixPath(path).name
    return any(fnmatch(f"/{path}", f"*/{p}") if "/" in p else fnmatch(name, p) for p in patterns)


def _table(name: str, text: str) -> Mapping[str, Any] | None:
    """None if the file leaves the settings to the next."""
    if name == "pyproject.toml":
        match tomllib.loads(text):
            case {"tool": {"pytest": {"ini_options": dict(table)} | dict(table)}}:
                return table
        return None
    if name.endswith(".toml"):
        return dict(tomllib.loads(text).get("pytest", {}))
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    section = "tool:pytest" if name == "setup.cfg" else "pytest"
    if parser.has_section(section):
        return dict(parser[section])
    return {} if name.endswith("pytest.ini") else None


def _listed(key: str, value: Any) -> list[str]:
    if isinstance(value, list):
        return [" ".join(str(each).splitlines()) for each in value]
    return str(value).strip().splitlines() if key in _BY_LINE else shlex.split(str(value))


def _options(given: list[str]) -> tuple[list[str], list[str]]:
    """Of `addopts`: those for every test, and those that select. The rest may be a plugin's."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for option in ("--import-mode", "-W", *_SELECTING_OPTIONS):
        parser.add_argument(option, dest=option, action="append", default=[])
    parser.add_argument("--doctest-modules", action="store_true")
    found = vars(parser.parse_known_args(given)[0])
    shared, selecting = (
        [word for option in options for value in found[option] for word in (option, value)]
        for options in (("--import-mode", "-W"), _SELECTING_OPTIONS)
    )
    return shared, selecting + ["--doctest-modules"] * found["doctest_modules"]

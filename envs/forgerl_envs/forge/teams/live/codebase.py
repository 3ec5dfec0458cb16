"""Python code that pytest judges: a new library or command-line tool, or a user's repository."""

import difflib
import keyword
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path, PurePosixPath

from forgerl_envs.core.errors import quoted
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project import (
    Artefact,
    Failure,
    Files,
    Project,
    Report,
    Suite,
    Symptom,
    Task,
    quality,
)
from forgerl_envs.forge.teams.live.pytest_settings import (
    SETTINGS_FILES,
    PytestSettings,
    is_test_file,
)
from forgerl_envs.sandbox import PytestRun, run_pytest

CLI_MODULE = "cli.py"
_TEMPLATES = Path(__file__).with_name("templates")
_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
_RESERVED = {*sys.stdlib_module_names, "tests", "user_tests", "docs", "conftest", "pytest", "src"}
_PLAIN_PATH = re.compile(r"(?:\w[\w-]{0,59}/){0,8}\w{1,60}\.py", re.ASCII)
_REPLACES = re.compile(r"^\s*# Replaces: *(\S.*?)\s*$", re.MULTILINE)


class Kind(StrEnum):
    SERVICE = "service"
    LIBRARY = "library"
    CLI = "cli"
    PATCH = "patch"


@dataclass(frozen=True, slots=True)
class Design(Artefact):
    """A codebase's architecture. `command` is the name under which a tool is installed."""

    modules: tuple[str, ...] = ()
    command: str = ""


@dataclass(frozen=True, eq=False)
class Codebase:
    """A `Software`. A new package is a codebase with no files yet."""

    kind: Kind
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    packages: tuple[str, ...] = ()
    """The installed distributions that its code may import."""

    @cached_property
    def pytest(self) -> PytestSettings:
        return PytestSettings.of(self.files)

    def module_path(self, given: str) -> str:
        """The one gate for a path from a model. Raises `ValueError`, with what to write instead."""
        path = given.strip().strip("`").removeprefix("./")
        if self.kind is not Kind.PATCH:
            return _new_module_path(path.removeprefix("src/"))
        if not _PLAIN_PATH.fullmatch(path):
            raise ValueError(f"{quoted(given)} is no path of a Python file in the repository")
        if is_test_file(path) or path in self.pytest.test_files or path.endswith("conftest.py"):
            raise ValueError(f"{path} is a test file, and QA writes the tests")
        try:
            self.original(path)
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not in UTF-8, and cannot be changed") from None
        return path

    def original(self, path: str) -> str | None:
        data = self.files.get(path)
        return None if data is None else data.decode("utf-8-sig").replace("\r\n", "\n")

    def test_path(self, task: Task, taken: Iterable[str]) -> str:
        """A new file, where the repository keeps most of its tests."""
        folders = Counter(PurePosixPath(path).parent for path in self.pytest.test_files)
        folder = folders.most_common(1)[0][0] if folders else PurePosixPath("tests")
        # pytest refuses two test files of one name, even in different folders.
        names = {PurePosixPath(path).name for path in (*self.files, *taken)}
        stem, number = f"test_{PurePosixPath(task.path).stem.strip('_')}", 1
        while (name := f"{stem}_{number}.py" if number > 1 else f"{stem}.py") in names:
            number += 1
        return str(folder / name)

    def tree(self, code: Files, suites: Iterable[Suite] = ()) -> dict[str, bytes]:
        """All the files, with this code and these tests in place."""
        texts = {**self._scaffold(code), **code, **{each.path: each.source for each in suites}}
        return {**self.files, **{path: self._encoded(path, text) for path, text in texts.items()}}

    def patch(self, code: Files, suites: Iterable[Suite] = ()) -> str:
        tree = self.tree(code, suites)
        changed = (path for path in sorted(tree) if tree[path] != self.files.get(path))
        return "".join(_diff(path, self.files.get(path), tree[path]) for path in changed)

    async def run_existing_tests(
        self, effects: Effects, code: Files, before: Files | None = None
    ) -> PytestRun:
        """`before` is earlier code, to compare with where a test fails on a busy machine."""
        ini = self.pytest.ini()
        original = None if before is None else _with_settings(self.tree(before), ini)
        files = _with_settings(self.tree(code), ini)
        return await run_pytest(effects, files, "", packages=self.packages, original=original)

    async def run_new_tests(
        self, effects: Effects, tree: Mapping[str, bytes], place: str
    ) -> PytestRun:
        """Those in the file or folder `place`, whichever the repository's settings select."""
        tests = [p for p in tree if p.startswith(place) and is_test_file(p, tree[p])]
        files = _with_settings(tree, self.pytest.ini(tests))
        return await run_pytest(effects, files, place, packages=self.packages)

    async def regressions(self, effects: Effects, before: Files, after: Files) -> Report:
        """The repository's own tests that pass with the first code, run with the second."""
        passed = (await self.run_existing_tests(effects, before)).passed if self.files else ()
        if not passed:
            return Report(0)
        return report_of(await self.run_existing_tests(effects, after, before), expected=passed)

    def given_files(self, project: Project) -> Files:
        sources = (path for path in self.files if path.endswith(".py"))
        return {path: self.files[path].decode(errors="replace") for path in sources}

    async def run_tests(
        self,
        effects: Effects,
        project: Project,
        task: Task,
        code: Files,
        suite: Suite,
        trusted: bool,
    ) -> Report:
        """The task's tests, and each existing test that its code breaks, unless QA replaced it."""
        own = report_of(await self.run_new_tests(effects, self.tree(code, [suite]), suite.path))
        others = {path: text for path, text in code.items() if path != task.path}
        replaced = {name.rpartition("::")[2] for name in _REPLACES.findall(suite.source)}
        broken = tuple(
            failure
            for failure in (await self.regressions(effects, others, code)).failures
            if not replaced & {name := failure.scenario.rpartition("::")[2], name.partition("[")[0]}
        )
        return Report(own.total + len(broken), own.failures + broken)

    async def run_acceptance(
        self, effects: Effects, project: Project, code: Files, trusted: bool
    ) -> Report:
        return Report(0)

    def quality(self, code: Files) -> float:
        return quality(code)

    def export(self, project: Project, code: Files, suites: Iterable[Suite]) -> dict[str, str]:
        if self.kind is not Kind.PATCH:
            return {path: data.decode() for path, data in self.tree(code, suites).items()}
        return {"changes.patch": patch} if (patch := self.patch(code, suites)) else {}

    def _scaffold(self, code: Files) -> dict[str, str]:
        if self.kind is Kind.PATCH or not code:
            return {}
        package = min(code).partition("/")[0]
        files = {f"{package}/__init__.py": ""}
        if self.kind is Kind.CLI and f"{package}/{CLI_MODULE}" in code:
            for path in (f"{package}/__main__.py", "conftest.py"):
                template = _TEMPLATES / f"{PurePosixPath(path).name}.jinja"
                files[path] = template.read_text("utf-8").replace("{{ package }}", package)
        return files

    def _encoded(self, path: str, text: str) -> bytes:
        """With the line ends and the byte order mark that the file had."""
        old = self.files.get(path, b"")
        text = text.replace("\n", "\r\n") if 2 * old.count(b"\r\n") > old.count(b"\n") else text
        return text.encode("utf-8-sig" if old.startswith(b"\xef\xbb\xbf") else "utf-8")


def codebase_of(project: Project) -> Codebase | None:
    return project.software if isinstance(project.software, Codebase) else None


def report_of(run: PytestRun, expected: Sequence[str] | None = None) -> Report:
    """On the `expected` tests, each of which must pass, or else on all that ran."""
    symptom = Symptom.WRONG_ANSWER if run.status in ("ok", "error") else Symptom.ABORTED

    def failure(name: str) -> Failure:
        text = run.details.get(name) or next(iter(run.details.values()), run.output)
        return Failure(" ".join(name.split())[:200], symptom, text[-3000:])

    if expected is not None:
        passed = set(run.passed)
        return Report(len(expected), tuple(failure(n) for n in expected if n not in passed))
    failed = run.failed or (() if run.status == "ok" else ("pytest did not finish any test",))
    return Report(len(run.passed) + len(failed), tuple(map(failure, failed)))


def _with_settings(tree: Mapping[str, bytes], ini: bytes) -> dict[str, bytes]:
    """`ini` takes the place of the tree's settings, which may ask for missing plugins."""
    kept = {path: data for path, data in tree.items() if path not in SETTINGS_FILES[:2]}
    return kept | {"pytest.ini": ini}


def _new_module_path(path: str) -> str:
    package, _, name = path.partition("/")
    stem = name.removesuffix(".py")
    usable = _NAME.fullmatch(package) and (_NAME.fullmatch(stem) or stem == "__init__")
    if not usable or stem == name or keyword.iskeyword(package) or keyword.iskeyword(stem):
        raise ValueError(f"{quoted(path)} is not like package/name.py, with lower-case names")
    if package in _RESERVED:
        raise ValueError(f"the package cannot be called {package}, so choose another name")
    if is_test_file(path) or stem == "conftest":
        raise ValueError(f"{path} is named like a test file, and QA writes the tests")
    return path


def _diff(path: str, old: bytes | None, new: bytes) -> str:
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", data.decode()) for data in (old or b"", new))
    lines = difflib.unified_diff(
        before, after, "/dev/null" if old is None else f"a/{path}", f"b/{path}"
    )
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )

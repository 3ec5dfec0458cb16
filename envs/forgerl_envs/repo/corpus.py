"""What `repo add` learned of a repository: its functions, its steady tests and its tasks.

A commit task is played on a corpus of its own, a snapshot, whose files are the task solved.
Lines count from 1. An integer that stands for a function or a test is its place in the corpus.
"""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from forgerl_envs.keyed import Split

TaskKind = Literal["implement", "repair", "commit"]
SplitBy = Literal["time", "repository", "function"]
"""Only the first two keep a held-out task's solution out of the files of a `train` task."""
Overlay = Mapping[str, str]
"""The source files that differ from the stored ones, by path."""

Stamps = Mapping[str, tuple[int, int]]
"""The size and the time of the last change of each file, by its path in a corpus's folder."""

LEVELS = 5
STUB = "stub"
RESTORING_OPTION = "-premoved_names"
"""In `Setup.options`, where the corpus's metadata holds that module."""
_CALLS_AT_LEVEL = (30, 30, 40, 50, 70)
_CALLS, _CALLS_FOR_EACH_FAULT = 20, 10


def optional(default: Any) -> Any:
    """A field that is stored only when it is set, so that older corpora keep their versions."""
    return Field(default, exclude_if=lambda value: value == default)


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Test(Stored):
    """One test function. With parameters or subclasses, it has several cases."""

    __test__ = False

    name: str
    path: str
    first: int
    last: int
    removable: bool
    """True if its file works without it, so that it can be hidden."""
    cases: tuple[str, ...]
    ms: float


class Fault(Stored):
    """An edit of one function: the characters from `start` to `end` of its file become `text`."""

    function: int
    start: int
    end: int
    text: str
    line: int
    operator: str
    failing: tuple[int, ...] = ()
    """One or two tests that were seen to fail. The last can be hidden."""
    report: str = ""
    """How the first of them failed."""


class Function(Stored):
    path: str
    name: str
    split: Split
    first: int
    last: int
    doc: str
    statements: int
    tests: tuple[int, ...] = ()
    """Those that reach it, the most specific first."""
    calls: tuple[int, ...] = ()
    stub: Fault | None = None
    mutants: tuple[Fault, ...] = ()
    at_import: bool = optional(False)
    """True if it runs while the tests are imported, so that `tests` may lack some that need it."""
    shown: tuple[int, ...] = optional(())
    """Tests that are never hidden if its body is removed, since they alone tell what it must do."""


class Task(Stored):
    kind: TaskKind
    level: int
    faults: tuple[tuple[int, int], ...]
    """Each as a function and the place of a mutant among its own; a stub has the place 0."""
    reports: tuple[str, ...] = ()
    """Of several faults together. A single fault has its own."""
    id: str = optional("")
    split: Split | None = optional(None)
    snapshot: str = optional("")
    """These three are of a commit task. The last is the version of its own corpus."""

    @property
    def calls(self) -> int:
        """The default limit on tool calls."""
        for_faults = _CALLS + _CALLS_FOR_EACH_FAULT * len(self.faults)
        return max(_CALLS_AT_LEVEL[self.level - 1], for_faults)


class Commit(Stored):
    """The real change that a snapshot poses."""

    parent: str
    """The hash of the Git commit that the change was made on."""
    date: str
    statement: str
    before: Overlay
    """The changed source files as they were. One that the change creates is empty."""
    visible: tuple[int, ...]
    hidden: tuple[int, ...]
    """Each was seen to fail as posed."""
    failing: tuple[int, ...]
    """The visible tests that were, too."""


class Setup(Stored):
    """How to run the repository's tests."""

    sources: tuple[str, ...]
    """The files of the package, which are all that a policy may edit."""
    modules: tuple[str, ...]
    roots: tuple[str, ...]
    config: str | None
    options: tuple[str, ...]
    python: str | None = None
    distributions: tuple[str, ...] = ("pytest",)
    preload: tuple[str, ...] = ()
    packages: tuple[str, ...] = optional(())
    """The wheels that were installed for it, each as `name==version`."""

    @property
    def imported_first(self) -> tuple[str, ...]:
        return (RESTORING_OPTION[2:],) if RESTORING_OPTION in self.options else ()

    @property
    def older_pytest(self) -> str | None:
        """The one of `packages` that runs its tests, where the installed pytest is too new."""
        return next((pin for pin in self.packages if pin.startswith("pytest==")), None)


class Index(Stored):
    setup: Setup
    functions: tuple[Function, ...] = ()
    tests: tuple[Test, ...] = ()
    order: tuple[str, ...] = ()
    """The steady cases, as pytest orders them."""
    removable: Mapping[str, tuple[tuple[int, int], ...]] = {}
    """For each file, the lines of every test function that can be left out of a run."""
    tasks: tuple[Task, ...] = ()
    split_by: SplitBy | None = optional(None)
    """None in a snapshot, and in a corpus of format 1, which is split by function."""
    commit: Commit | None = optional(None)
    """In a snapshot."""


@dataclass
class Verified:
    """The files on disk as they were when they last matched the corpus's version."""

    stamps: Stamps = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Corpus:
    name: str
    version: str
    folder: Path
    python_files: Mapping[str, bytes]
    index: Index
    verified: Verified = field(default_factory=Verified)
    library: Path | None = None
    """The folder that holds `packages`, if that is not the one in `folder`."""

    @property
    def functions(self) -> Sequence[Function]:
        return self.index.functions

    @property
    def tests(self) -> Sequence[Test]:
        return self.index.tests

    @property
    def tree(self) -> Path:
        """The repository on disk, with every Python file empty."""
        return self.folder / "tree"

    @property
    def packages(self) -> tuple[Path, ...]:
        """The folders to import its dependencies from. Only pytest may run outside the sandbox."""
        return tuple(map(self.package, self.index.setup.packages))

    def package(self, pin: str) -> Path:
        return (self.library or self.folder / "packages") / pin.replace("==", "-")

    @cached_property
    def sources(self) -> Mapping[str, str]:
        return {path: decode_source(raw) for path, raw in self.python_files.items()}

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(sorted(p[5:] for p in self.verified.stamps if p.startswith("tree/")))

    def source(self, path: str) -> str:
        return self.sources[path]

    def faults_of(self, task: Task) -> list[Fault]:
        functions = ((self.functions[function], place) for function, place in task.faults)
        found = (f.stub if task.kind == "implement" else f.mutants[at] for f, at in functions)
        return [fault for fault in found if fault]

    def posed(self, task: Task) -> Overlay:
        """The overlay that poses one of its tasks. Dropping it solves the task."""
        return self.index.commit.before if self.index.commit else self.apply(self.faults_of(task))

    def apply(self, faults: Iterable[Fault]) -> dict[str, str]:
        """The overlay with these faults, of which no two may be in one function."""
        overlay: dict[str, str] = {}
        for fault in sorted(faults, key=lambda fault: -fault.start):
            path = self.functions[fault.function].path
            text = overlay.get(path, self.sources[path])
            overlay[path] = text[: fault.start] + fault.text + text[fault.end :]
        return overlay

    def function_source(self, function: Function, fault: Fault | None = None) -> str:
        original = self.sources[function.path]
        text = self.apply([fault])[function.path] if fault else original
        last = function.last + text.count("\n") - original.count("\n")
        return _lines(text, function.first, last)

    def test_source(self, test: Test) -> str:
        return _lines(self.sources.get(test.path, ""), test.first, test.last)

    def call_order(self, functions: Iterable[int]) -> list[int]:
        """Callees before their callers. A cycle is cut at an arbitrary but fixed call."""
        chosen = sorted(set(functions))
        calls = {at: [to for to in self.functions[at].calls if to in chosen] for at in chosen}
        while True:
            try:
                return list(graphlib.TopologicalSorter(calls).static_order())
            except graphlib.CycleError as error:
                callee, caller = error.args[1][:2]
                calls[caller].remove(callee)


def _lines(text: str, first: int, last: int) -> str:
    return "".join(f"{line}\n" for line in text.split("\n", last)[first - 1 : last])

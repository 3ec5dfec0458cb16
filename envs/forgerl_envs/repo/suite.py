"""Runs some of a repository's tests on an overlay, in a worker that has pytest imported."""

import asyncio
import json
import marshal
import os
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import Runner
from forgerl_envs.keyed import Key
from forgerl_envs.repo import storage
from forgerl_envs.repo.corpus import Corpus, Overlay, Setup, Stored
from forgerl_envs.sandbox.driven import Driven, drive
from forgerl_envs.sandbox.limits import Limits, Status
from forgerl_envs.sandbox.runtime import Interpreter, Runtime
from forgerl_envs.sandbox.text import steady

LIMITS = Limits(cpu_ms=10_000, memory_mb=2048, disk_mb=256, threads=2048)
_DRIVER = str(Path(__file__).with_name("forgerl_pytest_driver"))
_OFTEN_IMPORTED = """
    asyncio calendar csv doctest gettext html inspect locale logging numbers pdb pickle platform
    random shutil statistics struct subprocess unittest unittest.mock weakref
"""
_MARGIN = 10
"""A run may take this many times what its tests took with the original, beyond `LIMITS`."""
_CASE_MS = 3000
_RUNS_ON_TOUCHED_FILES = 3
_BYTECODE_BYTES = 32 * 2**20


class _Bytecode:
    """What the driver compiled, by content. Only children of a worker ever load it."""

    def __init__(self, settings: object) -> None:
        self._code: OrderedDict[Hashable, bytes] = OrderedDict()
        self._size = 0

    def get(self, key: Hashable) -> bytes | None:
        if key in self._code:
            self._code.move_to_end(key)
        return self._code.get(key)

    def put(self, key: tuple[Any, ...], code: bytes) -> None:
        if key not in self._code:
            self._code[key] = code
            self._size += len(code) + len(key[-1])
        while self._size > _BYTECODE_BYTES:
            old, dropped = self._code.popitem(last=False)
            self._size -= len(dropped) + len(old[-1])  # type: ignore[index]

    async def aclose(self) -> None:
        self._code.clear()


def runtime_for(setup: Setup) -> Runtime:
    """A corpus that was copied from elsewhere uses this server's Python if its own is not here."""
    return _runtime(setup.python, setup.distributions, setup.modules, setup.preload)


@cache
def _runtime(
    python: str | None, names: tuple[str, ...], modules: tuple[str, ...], preload: tuple[str, ...]
) -> Runtime:
    python = python if python and Path(python).exists() else None
    runtime = Interpreter(python).runtime(names, without=modules)
    often = (name for name in _OFTEN_IMPORTED.split() if name not in modules)
    return replace(runtime, preload=(*often, *preload), driver=_DRIVER)


async def run_job(
    runner: Runner, corpus: Corpus, sources: Overlay, limits: Limits, **job: Any
) -> Driven:
    """`job` overrides the driver's defaults, which are below."""
    setup, root = corpus.index.setup, str(corpus.tree)
    runtime = await asyncio.to_thread(runtime_for, setup)
    explained = sources.keys() - set(setup.sources) if job.pop("explain", False) else set()
    bytecode = runner.resource(_Bytecode)
    keys = {p: (runtime.python, p, p in explained, text) for p, text in sources.items()}
    installed = [str(folder) for folder in (corpus.folder / "metadata", *corpus.packages)]
    config = f"{root}/{setup.config}" if setup.config else os.devnull
    named = (*job.pop("files", ()), *job.get("cases", ()))
    files = dict.fromkeys(case.partition("::")[0] for case in named)
    arguments = [f"--rootdir={root}", f"--confcutdir={root}", "-c", config, *setup.options, *files]
    whole = {
        "root": root,
        "path": [*(str(corpus.tree / folder) for folder in setup.roots), *installed],
        "arguments": arguments,
        "sources": dict(sources),
        "compiled": {p: code for p, key in keys.items() if (code := bytecode.get(key)) is not None},
        "explained": explained,
        **dict.fromkeys(("cases", "probed", "edited", "controls"), ()),
        **dict.fromkeys(("seed", "case_ms", "list_modules", "together"), 0),
        "mode": "run",
        **job,
    }
    driven = await drive(runner, runtime, whole, (root, *installed), limits)
    try:
        fresh = marshal.loads(driven.early)
    except (EOFError, ValueError):  # The run was stopped while it compiled.
        fresh = {}
    for path, code in fresh.items():
        bytecode.put(keys[path], code)
    return driven


def sources_with(corpus: Corpus, overlay: Overlay, tests: Iterable[int]) -> dict[str, str]:
    """Every Python file. Other tests are blanked, so a run neither collects them nor leaks them."""
    kept: dict[str, set[int]] = {}
    for test in map(corpus.tests.__getitem__, tests):
        kept.setdefault(test.path, set()).add(test.first)
    reduced = {
        path: _reduced(corpus.sources[path], spans, frozenset(kept.get(path, ())))
        for path, spans in corpus.index.removable.items()
    }
    return {**corpus.sources, **reduced, **overlay}


def _reduced(text: str, spans: tuple[tuple[int, int], ...], kept: frozenset[int]) -> str:
    """Copies of a long file would fill the cache with far more than the server's memory bound."""
    return (_blanked if len(text) < 32_000 else _blanked.__wrapped__)(text, spans, kept)


@lru_cache(maxsize=512)
def _blanked(text: str, spans: tuple[tuple[int, int], ...], kept: frozenset[int]) -> str:
    lines = text.split("\n")
    for first, last in spans:
        if first not in kept:
            line = lines[first - 1]
            indent = line[: len(line) - len(line.lstrip())]
            lines[first - 1 : last] = [f"{indent}pass", *[""] * (last - first)]
    return "\n".join(lines)


class _Result(Stored):
    passed: list[str] = []  # noqa: RUF012
    failures: dict[str, str] = {}  # noqa: RUF012
    errors: dict[str, str]
    tampering: list[str] = []  # noqa: RUF012
    modules: list[str] = []  # noqa: RUF012
    seconds: dict[str, float] = {}  # noqa: RUF012
    delayed: list[str] = []  # noqa: RUF012


@dataclass(frozen=True, slots=True)
class SuiteRun:
    """`status` is `ok` if pytest came to its end, however the tests went."""

    status: Status
    cases: Sequence[str]
    passed: frozenset[str] = frozenset()
    failures: Mapping[str, str] = field(default_factory=dict)
    """A traceback for each case that failed, and for each file that could not be imported."""
    tampering: frozenset[str] = frozenset()
    modules: Sequence[str] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)
    """The wall time of each case that was run."""
    delayed: frozenset[str] = frozenset()
    """The cases that had to wait for a core."""

    @property
    def all_passed(self) -> bool:
        return self.passed.issuperset(self.cases)


@dataclass(frozen=True)
class Suite:
    """Some of a corpus's tests, and the code to run them on."""

    corpus: Corpus
    overlay: Overlay
    tests: Sequence[int] | None
    """None is every steady test."""
    grading: bool = False
    """Adds the checks for tampering, and leaves out the work of explaining failures."""
    watched: Sequence[str] = ()
    """Files to check for tampering, beside those of the overlay."""

    @property
    def _tests(self) -> Sequence[int]:
        return range(len(self.corpus.tests)) if self.tests is None else self.tests

    @property
    def cases(self) -> list[str]:
        wanted = {case for test in self._tests for case in self.corpus.tests[test].cases}
        return [case for case in self.corpus.index.order if case in wanted]

    @property
    def original(self) -> "Suite":
        """The same tests and checks, on the repository's own code."""
        return Suite(self.corpus, {}, self.tests, self.grading, (*self.overlay, *self.watched))

    async def run_once(self, runner: Runner) -> SuiteRun:
        if not (cases := self.cases):
            return SuiteRun("ok", cases)
        job: dict[str, Any] = {"explain": True, "case_ms": _CASE_MS}
        if self.grading:
            names = (Key().fold(self.corpus.version, n).digest.hex()[:8] for n in range(3))
            job = {
                "edited": [*self.overlay, *self.watched],
                "controls": [f"test_{name}" for name in names],
            }
        return read_run(await self.drive(runner, **job), cases)

    async def drive(self, runner: Runner, **job: Any) -> Driven:
        """Tests fail without their files, so a run during which one was touched is made again."""
        corpus = self.corpus
        usual_ms = sum(corpus.tests[test].ms for test in self._tests)
        limits = replace(LIMITS, cpu_ms=LIMITS.cpu_ms + round(_MARGIN * usual_ms))
        sources = sources_with(corpus, self.overlay, self._tests)
        for _ in range(_RUNS_ON_TOUCHED_FILES):
            before = corpus.verified.stamps
            driven = await run_job(runner, corpus, sources, limits, cases=self.cases, **job)
            await asyncio.to_thread(storage.require_intact, corpus)
            if corpus.verified.stamps == before:
                return driven
        message = f"The files of repo/{corpus.name} are being written. Send the request again."
        raise Outage("repository_changed", message, retry_after=5)


def read_run(driven: Driven, cases: Sequence[str]) -> SuiteRun:
    if driven.status != "ok":
        return SuiteRun(driven.status, cases)
    try:
        result = _Result.model_validate(json.loads(driven.result))
    except (ValidationError, ValueError, RecursionError):
        return SuiteRun("crashed", cases)
    failures = {
        steady(name) or "pytest": steady(text if name else driven.output[-1500:].strip() or text)
        for name, text in (result.errors | result.failures).items()
    }
    failures = {name: text.replace("\r", "") for name, text in failures.items()}
    passed = frozenset(result.passed).intersection(cases)
    tampering, delayed = frozenset(result.tampering), frozenset(result.delayed)
    return SuiteRun(
        "ok", cases, passed, failures, tampering, result.modules, result.seconds, delayed
    )

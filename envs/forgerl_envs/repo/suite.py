"""Runs some of a repository's tests on edits of its files."""

import asyncio
import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from forgerl_envs.core.runner import Runner
from forgerl_envs.keyed import Key
from forgerl_envs.repo import storage
from forgerl_envs.repo.checkout import Edits, as_files, blanked, install_of, stored_files
from forgerl_envs.repo.corpus import Corpus, Setup
from forgerl_envs.sandbox.limits import Limits
from forgerl_envs.sandbox.pytest.results import SuiteRun
from forgerl_envs.sandbox.pytest.runs import Driven, drive, read_run
from forgerl_envs.sandbox.shell import Source, project_tree
from forgerl_envs.sandbox.shell.files import PROJECT, Changes, as_entry, folders_of

LIMITS = Limits(cpu_ms=10_000, memory_mb=2048, disk_mb=256, threads=2048, processes=64)
PYTEST_OPTIONS = (
    *("-oaddopts=", "-orequired_plugins="),
    *("-Wignore::pytest.PytestConfigWarning", "-Wignore::pytest.PytestUnknownMarkWarning"),
    "-Wignore::pytest.PytestDeprecationWarning",
)
"""A project's settings may ask for plugins that are not loaded, or date from an older pytest."""
_MARGIN = 10
"""A run may take this many times what its tests took with the original, beyond `LIMITS`."""
_CASE_MS = 3000
_blanked = lru_cache(maxsize=512)(blanked)


async def run_job(
    runner: Runner, corpus: Corpus, sources: Edits, limits: Limits, **job: Any
) -> Driven:
    """`sources` are as from `sources_with`, and `job` overrides the driver's defaults.

    The tests cannot write the repository, where code could replace their expected results.
    """
    setup, install = corpus.index.setup, await asyncio.to_thread(install_of, corpus)
    identity = corpus.folder, corpus.version
    source = Source(identity, install, lambda: project_tree(stored_files(corpus)), False, False)
    texts = {path: text for path, text in sources.items() if isinstance(text, str)}
    tests = texts.keys() - set(setup.sources)
    named = (*job.pop("files", ()), *job.get("cases", ()))
    job |= {"explained": tests if job.pop("explain", False) else (), "sources": texts}
    job["arguments"] = arguments(setup, named)
    return await drive(runner, source, _on_disk(corpus, sources), limits, **job)


def arguments(setup: Setup, named: Iterable[str]) -> list[str]:
    """pytest's, for the driver to collect these files or cases."""
    files = dict.fromkeys(case.partition("::")[0] for case in named)
    options = ("-c", setup.config or os.devnull, "--assert=plain", "-pno:doctest", *PYTEST_OPTIONS)
    return [*options, *setup.options, *files]


def shell_options(corpus: Corpus) -> str:
    """`PYTEST_ADDOPTS`, so that pytest in a shell starts, and loads the same plugins."""
    setup, settings = corpus.index.setup, corpus.tree / "setup.cfg"
    options = ["-pno:cacheprovider", *PYTEST_OPTIONS, *setup.options]
    if settings.is_file() and b"[pytest]" in settings.read_bytes():  # Refused since pytest 4.
        options += ["-c", setup.config or os.devnull, "--rootdir=.", "--confcutdir=."]
    return shlex.join(options)


def _on_disk(corpus: Corpus, sources: Edits) -> Changes:
    """What a subprocess finds: the code under test, and test files without their tests."""
    edits = {path: text for path, text in sources.items() if text != corpus.sources.get(path)}
    files = as_files(corpus, {**edits, **only_tests(corpus, ())}).items()
    changes = {f"{PROJECT}/{path}": None if raw is None else as_entry(raw) for path, raw in files}
    return {**changes, **folders_of(path for path, entry in changes.items() if entry)}


def sources_with(corpus: Corpus, edits: Edits, tests: Iterable[int]) -> Edits:
    """Every Python file. Other tests are blanked, so a run neither collects them nor leaks them."""
    return {**corpus.sources, **only_tests(corpus, tests), **edits}


def only_tests(corpus: Corpus, tests: Iterable[int]) -> dict[str, str]:
    """The test files, with all other tests blanked. A long one would fill the cache."""
    kept, files = {(corpus.tests[test].path, corpus.tests[test].first) for test in tests}, {}
    for path, spans in corpus.index.removable.items():
        text, others = corpus.sources[path], tuple(s for s in spans if (path, s[0]) not in kept)
        files[path] = (_blanked if len(text) < 32_000 else blanked)(text, others)
    return files


@dataclass(frozen=True)
class Suite:
    """Some of a corpus's tests, and the code to run them on."""

    corpus: Corpus
    overlay: Edits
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
    def controls(self) -> list[str]:
        """Names for the tests that the driver adds, which must fail."""
        return [f"test_{Key().fold(self.corpus.version, n).digest.hex()[:8]}" for n in range(3)]

    @property
    def limits(self) -> Limits:
        usual_ms = sum(self.corpus.tests[test].ms for test in self._tests)
        return replace(LIMITS, cpu_ms=LIMITS.cpu_ms + round(_MARGIN * usual_ms))

    @property
    def original(self) -> "Suite":
        """The same tests and checks, on the repository's own code."""
        return Suite(self.corpus, {}, self.tests, self.grading, (*self.overlay, *self.watched))

    async def run_once(self, runner: Runner) -> SuiteRun:
        if not (cases := self.cases):
            return SuiteRun("ok", cases)
        job: dict[str, Any] = {"explain": True, "case_ms": _CASE_MS}
        if self.grading:
            job = {"edited": [*self.overlay, *self.watched], "controls": self.controls}
        return read_run(await self.drive(runner, **job), cases)

    async def drive(self, runner: Runner, **job: Any) -> Driven:
        corpus = self.corpus
        if corpus.version:
            await asyncio.to_thread(storage.require_intact, corpus)
        sources = sources_with(corpus, self.overlay, self._tests)
        return await run_job(runner, corpus, sources, self.limits, cases=self.cases, **job)

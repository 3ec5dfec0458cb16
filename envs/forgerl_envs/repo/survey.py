"""Finds the tests that pass steadily, and the lines that each reaches.

A test stays if it passes five times: alone with coverage, in pytest's order twice, in reverse, and
with half of the other tests. Each run gives `random` another seed, and each stage has new workers,
since the order of a set can differ between processes.
"""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from forgerl_envs.core.runner import Runner
from forgerl_envs.repo.checkout import runtime_for
from forgerl_envs.repo.corpus import Corpus, Test
from forgerl_envs.repo.fetching import refusal
from forgerl_envs.repo.suite import LIMITS, run_job, sources_with
from forgerl_envs.repo.syntax import SourceFile, names_in
from forgerl_envs.sandbox.limits import Limits
from forgerl_envs.sandbox.pool import Pool
from forgerl_envs.sandbox.pytest.runs import Driven, read_run

FORKING = replace(LIMITS, cpu_ms=3_600_000, memory_mb=4096, processes=1_000_000, threads=1_000_000)
_WHOLE_SUITE = replace(LIMITS, cpu_ms=1_800_000)
SKIPPED = "are skipped or expected to fail"
_REASONS = {
    "failed": "fail in the sandbox",
    "skipped": SKIPPED,
    "slow": "are slow, wait or crash",
    "sleeps": "sleep, so depend on timing",
}
_COMPILED = (".pyx", ".c", ".cc", ".cpp")
_UNSTEADY = "do not pass every time and in any order"

Line = tuple[str, int]
Spans = Mapping[Line, tuple[int, bool]]
"""By a test's first line: its last, and whether nothing else refers to it."""


@dataclass
class Survey:
    corpus: Corpus
    """With its tests."""
    reached: Mapping[str, frozenset[Line]]
    """By case."""
    at_import: frozenset[Line]
    modules: Sequence[str] = ()
    """All that the tests import."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why, by case."""
    errors: dict[str, str] = field(default_factory=dict)
    """The last line of why each file could not be collected."""
    limits: Limits = _WHOLE_SUITE
    """Of each later run."""


def with_index(corpus: Corpus, **changes: Any) -> Corpus:
    return replace(corpus, index=corpus.index.model_copy(update=changes))


def result_of(driven: Driven, needed: str, limits: Limits = FORKING) -> dict[str, Any]:
    if driven.status != "ok":
        cause = limits.explain(driven.status, 1) if driven.status != "crashed" else "It crashed."
        raise refusal(f"pytest did not finish. {cause} {driven.output[-500:]}")
    result: dict[str, Any] = json.loads(driven.result or b"{}")
    if needed not in result:
        said = driven.output.strip()[-600:] or "It exited without a word."
        raise refusal(f"pytest did not start. {said} {_advice(said)}")
    return result


async def survey_tests(runner: Runner, corpus: Corpus, files: Mapping[str, SourceFile]) -> Survey:
    """The first of the five runs."""
    job = {"mode": "survey", "probed": corpus.index.setup.sources, "seed": 1}
    found = result_of(await run_job(runner, corpus, corpus.sources, FORKING, **job), "tests")
    spans = _removable_tests(files, {(path, line) for path, line, _ in found["tests"]})
    survey = read_survey(corpus, found, spans)
    if not survey.corpus.tests:
        causes = (case[3] for *_, cases in found["tests"] for case in cases if case[3])
        cause = next(iter([*survey.errors.values(), *causes]), "pytest found no test to run.")
        advice = _unbuilt(corpus, cause) or _advice(cause)
        raise refusal(f"None of its tests passes. {cause} {advice}")
    return survey


def read_survey(corpus: Corpus, found: Mapping[str, Any], spans: Spans) -> Survey:
    """The tests that passed in a run of the driver's mode `survey`."""
    lines = [(path, line) for path, line in found["lines"]]
    left_out, reached, tests = {}, {}, []
    for path, line, cases in found["tests"]:
        kept = {}
        for case, outcome, ms, _, hits in cases:
            if outcome == "passed":
                kept[case], reached[case] = ms, frozenset(lines[hit] for hit in hits)
            else:
                left_out[case] = _REASONS.get(outcome, _REASONS["slow"])
        if kept:
            last, removable = spans.get((path, line), (line, False))
            name, ms = next(iter(kept)).partition("[")[0], round(sum(kept.values()), 1)
            place = {"path": path, "first": line, "last": last, "removable": removable}
            tests.append(Test(name=name, cases=tuple(kept), ms=ms, **place))
    errors = {path: text.rpartition("\n")[2] for path, text in found["errors"].items()}
    removable_in: dict[str, list[tuple[int, int]]] = {}
    for (path, first), (last, removable) in spans.items():
        if removable:
            removable_in.setdefault(path, []).append((first, last))
    # A file that holds tests is no longer source, whatever its name.
    sources = set(corpus.index.setup.sources) - {test.path for test in tests}
    corpus = with_index(
        corpus,
        setup=corpus.index.setup.model_copy(update={"sources": tuple(sorted(sources))}),
        tests=tuple(tests),
        order=tuple(case for case in found["order"] if case in reached),
        removable={path: tuple(each) for path, each in removable_in.items()},
    )
    at_import = frozenset(lines[hit] for hit in found["at_import"])
    return Survey(corpus, reached, at_import, (), left_out, errors)


def _advice(cause: str) -> str:
    advice = "Declare it among the test dependencies, or give --python an environment with it."
    return advice if "No module named" in cause else ""


def _unbuilt(corpus: Corpus, cause: str) -> str:
    """Advice, if the failure names a module that the repository has only as source to compile."""
    for path in corpus.tree.rglob("*"):
        if path.suffix in _COMPILED and re.search(rf"['.]{re.escape(path.stem)}'", cause):
            return f"{path.name} is not compiled. Build the package in place, and add that folder."
    return ""


def _removable_tests(files: Mapping[str, SourceFile], places: set[Line]) -> Spans:
    used = {name for file in files.values() for name in names_in(file.tree)}
    return {
        (path, found.first): (found.last, found.node.name not in used)
        for path, file in files.items()
        for found in file.functions
        if (path, found.first) in places
    }


async def run_in_order(runner: Runner, survey: Survey) -> None:
    await _keep_passing(runner, survey, [(range(len(survey.corpus.tests)), False)], seed=2)


async def run_shuffled(runner: Runner, survey: Survey) -> None:
    every = range(len(survey.corpus.tests))
    runs = [(every, True), (every[::2], False), (every[1::2], False)]
    await _keep_passing(runner, survey, runs, seed=3)
    # Leaving a test out can break one that counted on it.
    while await _keep_passing(runner, survey, [(range(len(survey.corpus.tests)), False)], seed=0):
        pass


async def keep_steady(runner: Runner, survey: Survey) -> Corpus:
    """With the tests that also pass as grading runs them, in another worker than the survey's."""
    setup = survey.corpus.index.setup
    # Another runtime has other workers, in which objects have other addresses.
    elsewhere = setup.model_copy(update={"preload": ("os",)})
    survey.corpus, dropped = with_index(survey.corpus, setup=elsewhere), True
    while dropped:  # Leaving a test out can break one that counted on it.
        every = range(len(survey.corpus.tests))
        dropped = await _drop_failing(runner, survey, [(every, False)], seed=0)
    survey.corpus = with_index(survey.corpus, setup=setup)
    return survey.corpus


async def _keep_passing(
    runner: Runner, survey: Survey, runs: Sequence[tuple[Sequence[int], bool]], seed: int
) -> bool:
    await runner.resource(Pool).renew(runtime_for(survey.corpus))
    return await _drop_failing(runner, survey, runs, seed)


async def _drop_failing(
    runner: Runner, survey: Survey, runs: Sequence[tuple[Sequence[int], bool]], seed: int
) -> bool:
    """Each run is some tests, and whether to reverse them. True if any test was dropped."""
    corpus = survey.corpus

    async def failing(tests: Sequence[int], backwards: bool, seed: int) -> set[str]:
        wanted = {case for test in tests for case in corpus.tests[test].cases}
        cases = [case for case in corpus.index.order if case in wanted][:: -1 if backwards else 1]
        sources = sources_with(corpus, {}, tests)
        job = {"cases": cases, "seed": seed, "list_modules": True}
        driven = await run_job(runner, corpus, sources, survey.limits, **job)
        result_of(driven, "passed", survey.limits)
        run = read_run(driven, cases)
        survey.modules = sorted({*survey.modules, *run.modules})
        # Where a case was not even found, its test names its cases anew in each process.
        lost = wanted - run.passed - run.failures.keys()
        renamed = (test for test in corpus.tests if not lost.isdisjoint(test.cases))
        return (wanted - run.passed).union(*(test.cases for test in renamed))

    each = (failing(*run, seed + place) for place, run in enumerate(runs) if run[0])
    failed: set[str] = set().union(*await asyncio.gather(*each))
    survey.left_out |= dict.fromkeys(sorted(failed), _UNSTEADY)
    kept = ((test, tuple(c for c in test.cases if c not in failed)) for test in corpus.tests)
    tests = tuple(test.model_copy(update={"cases": cases}) for test, cases in kept if cases)
    if not tests:
        raise refusal("None of its tests passes every time.")
    order = tuple(case for case in corpus.index.order if case not in failed)
    survey.corpus = with_index(corpus, tests=tests, order=order)
    return bool(failed)

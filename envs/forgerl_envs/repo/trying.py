"""Runs a few tests on each of many small changes, to learn which changes they catch."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from forgerl_envs.core.runner import Runner
from forgerl_envs.repo.corpus import Corpus, Overlay
from forgerl_envs.repo.mutations import Edit
from forgerl_envs.repo.suite import LIMITS, run_job, sources_with
from forgerl_envs.repo.survey import FORKING, result_of
from forgerl_envs.repo.syntax import Found, SourceFile
from forgerl_envs.sandbox.pytest.results import SuiteRun
from forgerl_envs.sandbox.pytest.runs import read_run
from forgerl_envs.sandbox.text import steady

CASE_MS = 1000
_TIMED_OUT = "TimeLimitError"


class Changed(NamedTuple):
    """A function, and an edit of its file within it."""

    path: str
    file: SourceFile
    found: Found
    edit: Edit


class Trial(NamedTuple):
    changes: Sequence[Changed]
    tests: Sequence[tuple[int, Sequence[str]]]
    """Each test, and which of its cases to run."""
    enough: int = 2
    """It stops once this many tests have failed."""


class Failure(NamedTuple):
    test: int
    report: str


Outcome = list[Failure] | None
"""None if the trial hung or crashed."""


async def try_live(runner: Runner, corpus: Corpus, trials: Sequence[Trial]) -> list[Outcome]:
    """In one process that has imported the original, so what runs at import does not change."""
    tests = {test for trial in trials for test, _ in trial.tests}
    cases = list({case: None for trial in trials for _, each in trial.tests for case in each})
    job = {"mode": "trials", "trials": [_as_job(corpus, trial) for trial in trials]}
    explain = any(trial.enough > 1 for trial in trials)
    sources = sources_with(corpus, {}, tests)
    driven = await run_job(runner, corpus, sources, FORKING, cases=cases, explain=explain, **job)
    return [
        failures and [Failure(test, steady(f"{case}\n{place}")) for test, case, place in failures]
        for failures in result_of(driven, "trials")["trials"]
    ]


async def try_imported(runner: Runner, corpus: Corpus, trial: Trial) -> Outcome:
    """In a process of its own, which imports the changed code. The trial changes one function."""
    ((path, file, _, edit),) = trial.changes
    overlay = {path: file.text[: edit.start] + edit.text + file.text[edit.end :]}
    run = await run_cases(runner, corpus, overlay, trial.tests, explain=trial.enough > 1)
    if run.status != "ok" or timed_out(run):
        return None
    failures = []
    for test, cases in trial.tests:
        if case := next((case for case in cases if case not in run.passed), None):
            # Its first frame and its error, as from `try_live`: the rest would give the place.
            first, *lines = failure_of(run, case).split("\n")
            report = dict.fromkeys([case, first, *lines[:1], *lines[-1:]])
            failures.append(Failure(test, "\n".join(report)))
    return failures[: trial.enough]


async def run_cases(
    runner: Runner,
    corpus: Corpus,
    overlay: Overlay,
    tests: Sequence[tuple[int, Sequence[str]]],
    explain: bool = False,
) -> SuiteRun:
    """The first case to run past `CASE_MS` fails, and ends the run."""
    wanted = {case for _, each in tests for case in each}
    cases = [case for case in corpus.index.order if case in wanted]
    sources = sources_with(corpus, overlay, (test for test, _ in tests))
    job = {"cases": cases, "case_ms": CASE_MS, "explain": explain}
    return read_run(await run_job(runner, corpus, sources, LIMITS, **job), cases)


def with_cases(corpus: Corpus, tests: Iterable[int]) -> list[tuple[int, Sequence[str]]]:
    return [(at, corpus.tests[at].cases) for at in tests]


def timed_out(run: SuiteRun) -> bool:
    return any(_TIMED_OUT in text for text in run.failures.values())


def failure_of(run: SuiteRun, case: str) -> str:
    """Its own traceback, or else that of its file or of pytest's start."""
    causes = (run.failures.get(name) for name in (case, case.partition("::")[0], *run.failures))
    return next(filter(None, causes), "It was not found.")


def _as_job(corpus: Corpus, trial: Trial) -> dict[str, Any]:
    tests = corpus.tests
    usual_ms = sum(tests[at].ms * len(cases) / len(tests[at].cases) for at, cases in trial.tests)
    return {
        "functions": [_alone(*change) for change in trial.changes],
        "tests": list(trial.tests),
        "enough": trial.enough,
        "cpu_ms": 120 + 1.5 * usual_ms,
    }


def _alone(path: str, file: SourceFile, found: Found, edit: Edit) -> tuple[str, int, str, str]:
    """Where the function is, and a module that holds just its changed form."""
    start, end = file.offset(found.node.lineno), file.line_end(found.last)
    source = file.text[start : edit.start] + edit.text + file.text[edit.end : end]
    opening = f"class {found.classes[-1]}:\n" if found.classes else "if True:\n"
    return path, found.first, found.node.name, opening * bool(found.node.col_offset) + source

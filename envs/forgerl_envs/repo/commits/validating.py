"""Runs a change's tests before and after it, and makes a task of it if it is steady and fair.

Each test that is kept passed twice with the change, in two workers and with two seeds for `random`.
"""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from forgerl_envs.core.runner import Runner
from forgerl_envs.repo import layout, requirements
from forgerl_envs.repo.commits.reading import Reading, TestFunction, Unfit
from forgerl_envs.repo.commits.selection import Selector, function_of
from forgerl_envs.repo.commits.shortcuts import refuse_shortcuts
from forgerl_envs.repo.commits.statement import pose
from forgerl_envs.repo.corpus import Commit, Corpus, Function, Index, Overlay, Setup, Stored
from forgerl_envs.repo.dependencies import Dependencies, without_plugins
from forgerl_envs.repo.levels import level_of
from forgerl_envs.repo.snapshots import Snapshot
from forgerl_envs.repo.suite import run_job, sources_with
from forgerl_envs.repo.survey import (
    FORKING,
    Survey,
    keep_steady,
    read_survey,
    result_of,
    with_index,
)
from forgerl_envs.repo.trying import (
    failure_of,
    run_cases,
    timed_out,
    with_cases,
)
from forgerl_envs.sandbox.pytest.results import SuiteRun
from forgerl_envs.sandbox.text import steady

_MOST_VISIBLE = 12
_LIMITS = replace(FORKING, cpu_ms=30_000)
_AT_START = ""
"""In `Survey.errors`, for why pytest did not start."""


class Valid(Stored):
    index: Index
    """Of its snapshot."""
    level: int
    released_before: str | None
    """The day before which its dependencies came out, if the newest would not do."""


class ChangeValidator:
    def __init__(self, runner: Runner, name: str, dependencies: Dependencies) -> None:
        self._runner, self._name, self._dependencies = runner, name, dependencies
        self._selector = Selector()

    async def validate(self, reading: Reading) -> Valid:
        """Raises `Unfit`, or `RequestError` where its files or pytest fail."""
        selected = self._selector.select(reading)
        survey, day = await self._survey_best(reading, selected)
        self._selector.learn(survey, selected)
        before = {each.path: each.before.text for each in reading.changed}
        if not (own := _own(reading, survey.corpus)):
            raise Unfit(f"have tests that {_why_none_passes(reading, survey)}")
        if not before.keys() <= set(survey.corpus.index.setup.sources):
            raise Unfit("keep tests in a source file")
        at_first = {
            survey.corpus.tests[at].name for at in await self._failures(survey.corpus, before, own)
        }
        if not at_first:
            raise Unfit("have tests that pass before the change too")
        corpus = await keep_steady(self._runner, survey)
        self._selector.learn(survey, selected)
        own = _own(reading, corpus)
        near = sorted(range(len(corpus.tests)), key=_ranks(corpus, selected).__getitem__)
        tests = list(dict.fromkeys([*own, *near[: len(own) + _MOST_VISIBLE]]))
        failures = await self._failures(corpus, before, tests)
        own = [at for at in own if at not in failures or corpus.tests[at].name in at_first]
        if failures.keys().isdisjoint(own) or not (await self._run(corpus, {}, tests)).all_passed:
            raise Unfit("have tests that are not steady")
        posing = await asyncio.to_thread(pose, reading, corpus, failures, own)
        await refuse_shortcuts(
            self._runner, reading, corpus, list(dict.fromkeys([*failures, *tests]))
        )
        commit = Commit(
            parent=reading.change.parent,
            date=reading.change.date,
            statement=steady(posing.statement),
            before=before,
            visible=(*posing.shown, *(at for at in tests if at not in failures)),
            hidden=tuple(posing.hidden),
            failing=tuple(posing.shown),
        )
        named = requirements.imported_by(reading.files)
        setup = self._dependencies.narrowed(corpus.index.setup, survey.modules, named)
        index = with_index(corpus, setup=setup, commit=commit, functions=_functions(reading)).index
        lines = sum(each.code_lines for each in reading.changed)
        places = sum(max(len(each.functions), 1) for each in reading.changed if each.code_lines)
        return Valid(index=index, level=level_of(lines, places), released_before=day)

    async def _survey_best(
        self, reading: Reading, selected: Sequence[TestFunction]
    ) -> tuple[Survey, str | None]:
        """With the newest releases, or else older dependencies and then an older pytest too."""

        def worth(survey: Survey) -> tuple[int, int]:
            return len(_own(reading, survey.corpus)), len(survey.corpus.tests)

        async def survey_with(setup: Setup) -> Survey:
            survey = await self._survey(reading, setup, selected)
            # A declared plugin that was given up long ago may keep pytest from starting.
            if _AT_START in survey.errors and (bare := without_plugins(setup)) != setup:
                return max(survey, await self._survey(reading, bare, selected), key=worth)
            return survey

        setup = await asyncio.to_thread(self._dependencies.setup, reading.files)
        best, released_before = await survey_with(setup), None
        day, tried = _next_quarter(reading.change.date), [setup]
        for older_pytest in (False, True):
            own, passed = worth(best)
            # Where only the change's own tests fail, pytest is seldom the cause.
            if 5 * passed >= 4 * len(selected) and (older_pytest or own == len(reading.own)):
                break
            if not passed and any("SyntaxError" in error for error in best.errors.values()):
                break  # It is Python 2.
            setup = await asyncio.to_thread(
                self._dependencies.setup, reading.files, day, older_pytest
            )
            if setup not in tried:
                tried.append(setup)
                if worth(dated := await survey_with(setup)) > worth(best):
                    best, released_before = dated, day
        return best, released_before

    async def _survey(
        self, reading: Reading, setup: Setup, selected: Iterable[TestFunction]
    ) -> Survey:
        spans = {
            (test.path, test.first): (
                test.last,
                test.name.rpartition(".")[2] not in reading.referred_to,
            )
            for test in reading.tests
        }
        kept = {(test.path, test.first) for test in selected}
        blanked: dict[str, tuple[tuple[int, int], ...]] = {}
        for (path, first), (last, removable) in spans.items():
            if removable and (path, first) not in kept:
                blanked[path] = (*blanked.get(path, ()), (first, last))
        snapshot = Snapshot(
            Index(setup=setup, removable=blanked), layout.stored(reading.files, self._name)
        )
        corpus = await asyncio.to_thread(snapshot.unpack, self._name, self._dependencies.library)
        job = {
            "mode": "survey",
            "together": True,
            "seed": 1,
            "files": sorted({path for path, _ in kept}),
        }
        driven = await run_job(self._runner, corpus, sources_with(corpus, {}, ()), _LIMITS, **job)
        if driven.status in ("ok", "crashed") and b'"tests"' not in driven.result:
            cause = driven.output.strip().rpartition("\n")[2].removeprefix("E").strip()
            return Survey(corpus, {}, frozenset(), errors={_AT_START: cause})
        return replace(
            read_survey(corpus, result_of(driven, "tests", _LIMITS), spans), limits=_LIMITS
        )

    async def _run(self, corpus: Corpus, overlay: Overlay, tests: Iterable[int]) -> SuiteRun:
        return await run_cases(self._runner, corpus, overlay, with_cases(corpus, tests))

    async def _failures(
        self, corpus: Corpus, overlay: Overlay, tests: Sequence[int]
    ) -> dict[int, str]:
        """The last line of each test's failure. Those after one that hangs are not run."""
        run = await self._run(corpus, overlay, tests)
        if run.status != "ok":
            raise Unfit("have tests that crash before the change")
        failed = run.failures.keys() if timed_out(run) else set(run.cases) - run.passed
        first = {at: next((c for c in corpus.tests[at].cases if c in failed), None) for at in tests}
        return {at: _error(failure_of(run, case)) for at, case in first.items() if case}


def _own(reading: Reading, corpus: Corpus) -> list[int]:
    places = {(test.path, test.first) for test in reading.own}
    return [at for at, test in enumerate(corpus.tests) if (test.path, test.first) in places]


def _ranks(corpus: Corpus, selected: Sequence[TestFunction]) -> list[int]:
    rank = {(test.path, test.first): at for at, test in enumerate(selected)}
    return [rank.get((test.path, test.first), len(rank)) for test in corpus.tests]


def _why_none_passes(reading: Reading, survey: Survey) -> str:
    own = {test[:2] for test in reading.own}
    for path in (*sorted({path for path, _ in own}), _AT_START):
        if path in survey.errors:
            return f"cannot be imported: {survey.errors[path][:200]}"
    reasons = (why for case, why in survey.left_out.items() if function_of(case) in own)
    return next(reasons, "pytest does not collect")


def _error(failure: str) -> str:
    """The line of a traceback that names the exception."""
    lines = (line.removeprefix("E   ") for line in failure.partition("\nPrinted:")[0].split("\n"))
    return next(
        (line for line in lines if re.match(r"(?:\w+\.)*[A-Z]\w*(?:: |$)", line)), "It was not run."
    )


def _next_quarter(day: str) -> str:
    """Changes of one quarter share their dependencies."""
    then = date.fromisoformat(day)
    year, quarter = divmod(4 * then.year + (then.month - 1) // 3 + 1, 4)
    return date(year, 3 * quarter + 1, 1).isoformat()


def _functions(reading: Reading) -> tuple[Function, ...]:
    """Those that it changes. A snapshot's task has a split, and its functions need none."""
    return tuple(
        Function(
            path=each.path,
            name=found.name,
            split="train",
            first=found.first,
            last=found.last,
            doc=steady(found.doc),
            statements=len(found.statements()),
        )
        for each in reading.changed
        for found in each.functions
    )

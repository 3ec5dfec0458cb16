"""Runs a change's tests before and after it, and makes a task of it if it is steady and fair.

The tests are the change's own, and as many others as fit `OTHER_TESTS_MS`, the nearest first.
Each that is kept passed twice with the change, in two workers and with two seeds for `random`.
"""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from forgerl_envs.core.runner import Runner
from forgerl_envs.repo import layout, mutations
from forgerl_envs.repo.commits.reading import Reading, TestFunction, Unfit
from forgerl_envs.repo.commits.statement import pose
from forgerl_envs.repo.corpus import Commit, Corpus, Function, Index, Overlay, Setup, Stored
from forgerl_envs.repo.dependencies import Dependencies
from forgerl_envs.repo.levels import level_of
from forgerl_envs.repo.snapshots import Snapshot
from forgerl_envs.repo.suite import run_job, sources_with
from forgerl_envs.repo.survey import (
    FORKING,
    SKIPPED,
    Survey,
    drop_failing,
    read_survey,
    result_of,
    with_index,
)
from forgerl_envs.repo.syntax import parse
from forgerl_envs.repo.trying import Changed, Trial, failure_of, run_cases, timed_out, try_live
from forgerl_envs.sandbox.pytest.runs import SuiteRun
from forgerl_envs.sandbox.text import steady

OTHER_TESTS_MS = 300
_UNKNOWN_TEST_MS, _CASE_MS, _FILE_MS = 3.0, 0.8, 8.0
"""Estimates: of a test that has not run yet, and of what pytest spends on a case and on a file."""
_MOST_VISIBLE = 12
_LIMITS = replace(FORKING, cpu_ms=30_000)
_TEST_MODULE = re.compile(r"(?!.*/(?:\w*data|fixtures)/)(?:.*/)?(?!conftest)\w*test\w*\.py")


class Valid(Stored):
    index: Index
    """Of its snapshot."""
    level: int
    released_before: str | None
    """The day before which its dependencies came out, if the newest would not do."""


class ChangeValidator:
    """It learns which tests are slow or fail here, and leaves them out of later changes."""

    def __init__(self, runner: Runner, name: str, dependencies: Dependencies) -> None:
        self._runner, self._name, self._dependencies = runner, name, dependencies
        self._ms: dict[tuple[str, str], float] = {}
        self._avoided: set[str] = set()

    async def validate(self, reading: Reading) -> Valid:
        """Raises `Unfit`, or `RequestError` where its files or pytest fail."""
        selected = self._select(reading)
        survey, day = await self._survey_best(reading, selected)
        self._learn(survey, selected)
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
        corpus = await self._steady(survey)
        self._learn(survey, selected)
        own = _own(reading, corpus)
        near = sorted(range(len(corpus.tests)), key=_ranks(corpus, selected).__getitem__)
        tests = list(dict.fromkeys([*own, *near[: len(own) + _MOST_VISIBLE]]))
        failures = await self._failures(corpus, before, tests)
        own = [at for at in own if at not in failures or corpus.tests[at].name in at_first]
        if failures.keys().isdisjoint(own) or not (await self._run(corpus, {}, tests)).all_passed:
            raise Unfit("have tests that are not steady")
        posing = await asyncio.to_thread(pose, reading, corpus, failures, own)
        await self._refuse_shortcuts(
            reading, corpus, [*failures, *(t for t in tests if t not in failures)]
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
        setup = self._dependencies.narrowed(corpus.index.setup, survey.modules)
        index = with_index(corpus, setup=setup, commit=commit, functions=_functions(reading)).index
        lines = sum(each.code_lines for each in reading.changed)
        places = sum(max(len(each.functions), 1) for each in reading.changed if each.code_lines)
        return Valid(index=index, level=level_of(lines, places), released_before=day)

    def _select(self, reading: Reading) -> list[TestFunction]:
        """Its own tests first, and then the others by how near they are to the change."""
        names = {found.node.name for each in reading.changed for found in each.functions}
        names |= {name for each in reading.changed for f in each.functions for name in f.classes}
        names = {name for name in names if not name.startswith("__")}
        stems = {each.path.rpartition("/")[2][:-3].strip("_") for each in reading.changed}
        homes = {test.path for test in reading.own}

        def distance(test: TestFunction) -> tuple[bool, ...]:
            names_it = any(name in test.source for name in names)
            by_file = any(stem in test.path.rpartition("/")[2] for stem in stems)
            return test not in reading.own, not (test.path in homes or by_file), not names_it

        runnable = (t for t in reading.tests if _TEST_MODULE.fullmatch(t.path) or t in reading.own)
        selected, files, spent = [], set(homes), 0.0
        for test in sorted(runnable, key=distance):
            cost = self._ms.get(test[:2], _UNKNOWN_TEST_MS) + _FILE_MS * (test.path not in files)
            fits = spent + cost <= OTHER_TESTS_MS and test.source not in self._avoided
            if test in reading.own or (fits and cost <= OTHER_TESTS_MS / 4):
                selected.append(test)
                files.add(test.path)
                spent += cost * (test not in reading.own)
        return selected

    def _learn(self, survey: Survey, selected: Sequence[TestFunction]) -> None:
        passed = {(t.path, t.first): t.ms + _CASE_MS * len(t.cases) for t in survey.corpus.tests}
        dropped = {_test_of(case) for case, why in survey.left_out.items() if why != SKIPPED}
        for test in selected:
            if (ms := passed.get((test.path, test.first))) is not None:
                self._ms[test[:2]] = ms
            # Where most fail, the snapshot is at fault and not the test.
            if 2 * len(passed) > len(selected) and (test.path, test.name) in dropped:
                self._avoided.add(test.source)

    async def _survey_best(
        self, reading: Reading, selected: Sequence[TestFunction]
    ) -> tuple[Survey, str | None]:
        """With the newest dependencies, or those of the change's time if more tests then pass."""

        def worth(survey: Survey) -> tuple[int, int]:
            return len(_own(reading, survey.corpus)), len(survey.corpus.tests)

        setup = await asyncio.to_thread(self._dependencies.setup, reading.files)
        newest = await self._survey(reading, setup, selected)
        own, passed = worth(newest)
        if not setup.packages or (own == len(reading.own) and 5 * passed >= 4 * len(selected)):
            return newest, None
        day = _next_quarter(reading.change.date)
        older = await asyncio.to_thread(self._dependencies.setup, reading.files, day)
        if older != setup and worth(dated := await self._survey(reading, older, selected)) > (
            own,
            passed,
        ):
            return dated, day
        return newest, None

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
        if driven.status == "ok" and b'"tests"' not in driven.result:
            cause = driven.output.strip().rpartition("\n")[2].removeprefix("E").strip()
            return Survey(corpus, {}, frozenset(), errors={"": cause})
        return replace(read_survey(corpus, result_of(driven, "tests"), spans), limits=_LIMITS)

    async def _steady(self, survey: Survey) -> Corpus:
        """With the tests that also pass as grading runs them."""
        setup = survey.corpus.index.setup
        # Another runtime has other workers, in which objects have other addresses.
        elsewhere = setup.model_copy(update={"preload": ("os",)})
        survey.corpus, dropped = with_index(survey.corpus, setup=elsewhere), True
        while dropped:  # Leaving a test out can break one that counted on it.
            every = range(len(survey.corpus.tests))
            dropped = await drop_failing(self._runner, survey, [(every, False)], seed=0)
        survey.corpus = with_index(survey.corpus, setup=setup)
        return survey.corpus

    async def _run(self, corpus: Corpus, overlay: Overlay, tests: Iterable[int]) -> SuiteRun:
        whole = [(at, corpus.tests[at].cases) for at in tests]
        return await run_cases(self._runner, corpus, overlay, whole)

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

    async def _refuse_shortcuts(
        self, reading: Reading, corpus: Corpus, tests: Sequence[int]
    ) -> None:
        """`tests` start with those that fail as posed."""
        cut = {each.path: each.only_deletions() for each in reading.changed}
        if any(cut[each.path] != each.before.text for each in reading.changed) and all(
            map(parse, cut.values())
        ):
            for some in (tests, range(len(corpus.tests))):
                if not (await self._run(corpus, cut, some)).all_passed:
                    break
            else:
                raise Unfit("a deletion solves")
        fakes = [
            [
                Changed(each.path, each.after, found, edit)
                for edit in mutations.fakes(each.after, found)
            ]
            for each in reading.changed
            for found in each.functions
            if found.body
        ]
        most = max(map(len, fakes), default=0)
        stubs = [[some[at % len(some)] for some in fakes] for at in range(most)]
        for chosen in (tests, range(len(corpus.tests))):
            whole = [(at, corpus.tests[at].cases) for at in chosen]
            trials = [Trial(changes, whole, enough=1) for changes in stubs]
            outcomes = await try_live(self._runner, corpus, trials) if trials else []
            stubs = [each for each, outcome in zip(stubs, outcomes, strict=True) if outcome == []]
        # A live trial keeps what the real code did at import, and what the change does elsewhere.
        for changes in stubs:
            if (await self._run(corpus, _stubbed(changes), range(len(corpus.tests)))).all_passed:
                raise Unfit("a stub solves")


def _stubbed(changes: Sequence[Changed]) -> Overlay:
    texts = {change.path: change.file.text for change in changes}
    for path, _, _, edit in sorted(changes, key=lambda change: -change.edit.start):
        texts[path] = texts[path][: edit.start] + edit.text + texts[path][edit.end :]
    return texts


def _own(reading: Reading, corpus: Corpus) -> list[int]:
    places = {(test.path, test.first) for test in reading.own}
    return [at for at, test in enumerate(corpus.tests) if (test.path, test.first) in places]


def _ranks(corpus: Corpus, selected: Sequence[TestFunction]) -> list[int]:
    rank = {(test.path, test.first): at for at, test in enumerate(selected)}
    return [rank.get((test.path, test.first), len(rank)) for test in corpus.tests]


def _test_of(case: str) -> tuple[str, str]:
    path, _, name = case.partition("[")[0].partition("::")
    return path, name.replace("::", ".")


def _why_none_passes(reading: Reading, survey: Survey) -> str:
    own = {test[:2] for test in reading.own}
    for path in (*sorted({path for path, _ in own}), ""):
        if path in survey.errors:
            return f"cannot be imported: {survey.errors[path][:200]}"
    reasons = (why for case, why in survey.left_out.items() if _test_of(case) in own)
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

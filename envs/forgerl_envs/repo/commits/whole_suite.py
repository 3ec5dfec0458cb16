"""Finds all the steady tests of a commit task. Its snapshot lists only those near the change.

Most submissions fail a near test, so the others are surveyed when they are first needed.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.runner import Effect, Runner
from forgerl_envs.repo.commits.selection import is_test_module
from forgerl_envs.repo.corpus import Corpus, Index
from forgerl_envs.repo.suite import run_job
from forgerl_envs.repo.survey import FORKING, keep_steady, read_survey, result_of

_LIMITS = replace(FORKING, cpu_ms=900_000)


async def with_whole_suite(runner: Runner, corpus: Corpus) -> Corpus:
    """A snapshot with every test that passes steadily on it, numbered anew. Raises `Outage`.

    Any other corpus lists them all already, and is returned as it is.
    """
    if corpus.index.commit is None:
        return corpus
    return replace(corpus, index=await runner.run(_SurveyWholeSuite(corpus)))


def same_tests(corpus: Corpus, tests: Sequence[int], whole: Corpus) -> list[int]:
    """The numbers in `whole` of these tests of `corpus`."""
    places = {(corpus.tests[at].path, corpus.tests[at].first) for at in tests}
    return [at for at, test in enumerate(whole.tests) if (test.path, test.first) in places]


@dataclass(frozen=True)
class _SurveyWholeSuite(Effect[Index]):
    kind = "survey"

    corpus: Corpus

    def key(self) -> Hashable:
        return self.corpus.name, self.corpus.version

    async def perform(self, runner: Runner) -> Index:
        """Of the files that pytest finds, or else, if it cannot start so, of the test modules."""
        near = {test.path for test in self.corpus.tests}
        modules = sorted(near.union(filter(is_test_module, self.corpus.sources)))
        for files in ((), modules):
            try:
                index = await self._survey(runner, files)
            except RequestError as error:
                if error.code != "bad_repository":
                    raise
                cause = error.message
                continue
            if files or not near.isdisjoint(test.path for test in index.tests):
                return index
        raise Outage(
            "repository_changed",
            f"The whole suite of this task of repo/{self.corpus.name} cannot be run here with the "
            f"original code, so nothing was scored. {cause}",
        )

    async def _survey(self, runner: Runner, files: Sequence[str]) -> Index:
        corpus = self.corpus
        job = {"mode": "survey", "together": True, "seed": 1, "files": files}
        driven = await run_job(runner, corpus, corpus.sources, _LIMITS, **job)
        spans = {
            (path, first): (last, True)
            for path, each in corpus.index.removable.items()
            for first, last in each
        }
        survey = read_survey(corpus, result_of(driven, "tests", _LIMITS), spans)
        steady = await keep_steady(runner, replace(survey, limits=_LIMITS))
        found = {"tests": steady.tests, "order": steady.index.order, "commit": None}
        return corpus.index.model_copy(update=found)

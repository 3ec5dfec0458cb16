"""Test runs as effects. A failure is cached and scored only once it is shown to be the code's.

Where the machine may be the cause, the run raises `Outage`, and nothing is kept.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import Effect, Effects, Runner, content_key
from forgerl_envs.repo.checkout import Edits, runtime_for
from forgerl_envs.repo.corpus import Corpus
from forgerl_envs.repo.suite import Suite
from forgerl_envs.sandbox.confined import Confined
from forgerl_envs.sandbox.limits import Status
from forgerl_envs.sandbox.pool import Pool
from forgerl_envs.sandbox.pytest.reruns import run_despite_load
from forgerl_envs.sandbox.pytest.results import SuiteRun
from forgerl_envs.sandbox.pytest.runs import read_untimed


@dataclass(frozen=True)
class RunSuite(Suite, Confined[SuiteRun]):
    kind = "suite"

    attempt: int = 0
    """Another attempt is another run, not the cached one."""

    def key(self) -> Hashable:
        files = (
            part for p, e in sorted(self.overlay.items()) for part in (p, str(type(e)), e or "")
        )
        work = content_key(repr(self.cases), *files)
        # A snapshot has a new folder each time that it is opened.
        place = self.corpus.library if self.corpus.index.commit else self.corpus.folder
        corpus = (place, self.corpus.version)
        return corpus, work, self.grading, tuple(sorted(self.watched)), self.attempt

    def cut_short(self, status: Status) -> SuiteRun:
        return SuiteRun(status, self.cases)

    async def perform(self, runner: Runner) -> SuiteRun:
        run = await _run_despite_load(runner, self)
        # A later attempt follows one whose control has passed, and can only clear its failures.
        if self.grading and (run.tampering or not (run.all_passed or self.attempt)):
            control = await _passing_control(runner, self.original)
            run = replace(run, cases=control.cases, tampering=run.tampering - control.tampering)
        return replace(run, seconds={}, delayed=frozenset())


@dataclass(frozen=True)
class _FindUntimed(Effect[frozenset[str]]):
    """The cases whose result cannot depend on load: with the original, they never read a clock."""

    kind = "clocks"

    corpus: Corpus
    tests: tuple[int, ...]

    def key(self) -> Hashable:
        cases = Suite(self.corpus, {}, self.tests).cases
        return self.corpus.folder, self.corpus.version, content_key(*cases)

    async def perform(self, runner: Runner) -> frozenset[str]:
        driven = await Suite(self.corpus, {}, self.tests).drive(runner, mode="clocks")
        return frozenset(case for case, passed in read_untimed(driven).items() if passed)


async def _run_despite_load(runner: Runner, suite: Suite) -> SuiteRun:
    tests = range(len(suite.corpus.tests)) if suite.tests is None else suite.tests
    return await run_despite_load(
        partial(suite.run_once, runner),
        partial(suite.original.run_once, runner),
        lambda: runner.run(_FindUntimed(suite.corpus, tuple(tests))),
    )


async def _passing_control(runner: Runner, original: Suite) -> SuiteRun:
    """Never from the cache: it has to show how the machine is now."""
    control = await _run_despite_load(runner, original)
    if original.tests is None and control.passed and not control.failures:
        # A case whose id held the day or the time is gone. A task's own cases are never excused.
        found = [case for case in control.cases if case in control.passed or "[" not in case]
        control = replace(control, cases=found)
    if not control.all_passed:
        # A test may depend on a worker's address layout, as by the order of a set.
        await runner.resource(Pool).renew(runtime_for(original.corpus))
        control = await _run_despite_load(runner, original)
    if not control.all_passed:
        cause = next(iter(control.failures), control.status)
        raise Outage(
            "repository_changed",
            f"The tests of repo/{original.corpus.name} fail here with the original code ({cause}), "
            "so nothing was scored. If that lasts, add the repository again on this machine.",
        )
    return control


async def run_tests(
    effects: Effects, corpus: Corpus, overlay: Edits, tests: Iterable[int] | None = None
) -> SuiteRun:
    """Run these tests, or all that the corpus lists, with the files of `overlay` in place."""
    return await effects.run(RunSuite(corpus, overlay, None if tests is None else tuple(tests)))

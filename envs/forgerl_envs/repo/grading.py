"""Decides whether a submission is right: the task's tests first, then the whole steady suite."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from forgerl_envs.core.runner import Effects
from forgerl_envs.repo.checkout import Edits
from forgerl_envs.repo.commits.whole_suite import with_whole_suite
from forgerl_envs.repo.confirming import RunSuite
from forgerl_envs.repo.corpus import Corpus, Overlay
from forgerl_envs.repo.rules import broken_rules
from forgerl_envs.repo.tasks import TaskTests
from forgerl_envs.sandbox.pytest.results import SuiteRun


class Verdict(NamedTuple):
    solved: bool
    feedback: str
    passed: frozenset[str] = frozenset()
    """Of the task's cases. Empty after tampering."""


def rules_broken_by(corpus: Corpus, edits: Edits) -> list[str]:
    """It blocks."""
    package = {path: corpus.sources[path] for path in corpus.index.setup.sources}
    return broken_rules({p: text for p, text in edits.items() if isinstance(text, str)}, package)


async def grade(effects: Effects, corpus: Corpus, edits: Edits, tests: TaskTests) -> Verdict:
    if broken := await effects.runner.compute(rules_broken_by, corpus, edits):
        return Verdict(False, f"Not solved: the code may reach the test runner. {broken[0]}")
    own = RunSuite(corpus, edits, (*tests.visible, *tests.hidden), grading=True)
    first, failing, tampering = await _judge(effects, own)
    if not (failing or tampering):
        broke, tampering = await _judge_others(effects, replace(own, tests=None))
        if broke and not tampering:
            return Verdict(False, "Not solved: the task's tests pass, but others now fail.")
    if tampering:
        return Verdict(False, f"Not solved: the code rigs the tests ({min(tampering)[:200]}).")
    if failing:
        counts = f"{len(failing)} of the task's {len(first.cases)} tests"
        return Verdict(False, f"Not solved: {counts} did not pass.", first.passed)
    return Verdict(True, "Solved: every test passed.", first.passed)


async def _judge_others(effects: Effects, listed: RunSuite) -> tuple[set[str], frozenset[str]]:
    """All the tests that the corpus lists, and then the rest of a commit task's suite."""
    _, broke, tampering = await _judge(effects, listed)
    # With no edit the code is the original, which passes the rest by their choice.
    if listed.overlay and not (broke or tampering):
        whole = await with_whole_suite(effects.runner, listed.corpus)
        if not set(whole.index.order) <= set(listed.corpus.index.order):
            _, broke, tampering = await _judge(effects, replace(listed, corpus=whole))
    return broke, tampering


async def _judge(effects: Effects, job: RunSuite) -> tuple[SuiteRun, set[str], frozenset[str]]:
    """The run, the cases that failed twice, and the submission's tampering."""
    run = await effects.run(job)
    failing, tampering = set(run.cases) - run.passed, run.tampering
    if failing and run.status == "ok":
        again = await effects.run(replace(job, attempt=1))
        failing -= again.passed
        tampering |= again.tampering
    return run, failing, tampering


async def progress(
    effects: Effects, corpus: Corpus, posed: Overlay, hidden: Sequence[int], passed: frozenset[str]
) -> float:
    """Hidden cases fixed, less those broken, as a share of those that failed as posed."""
    before = await effects.run(RunSuite(corpus, posed, hidden, grading=True))
    gained = len(passed.intersection(before.cases)) - len(before.passed)
    return max(gained, 0) / max(len(before.cases) - len(before.passed), 1)

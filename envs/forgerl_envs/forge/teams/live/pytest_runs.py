"""A pytest run as Forge reports it."""

from collections.abc import Sequence

from forgerl_envs.forge.project import Failure, Report, Symptom
from forgerl_envs.sandbox import PytestRun

_LONGEST_DETAIL = 3000


def report_of(run: PytestRun, expected: Sequence[str] | None = None) -> Report:
    """On the `expected` tests, each of which must pass, or else on all that ran."""
    symptom = Symptom.WRONG_ANSWER if run.status in ("ok", "error") else Symptom.ABORTED

    def failure(name: str) -> Failure:
        text = run.details.get(name) or next(iter(run.details.values()), run.output)
        return Failure(" ".join(name.split())[:200], symptom, text[-_LONGEST_DETAIL:])

    if expected is not None:
        passed = set(run.passed)
        return Report(len(expected), tuple(failure(n) for n in expected if n not in passed))
    failed = run.failed or (() if run.status == "ok" else ("pytest did not finish any test",))
    return Report(len(run.passed) + len(failed), tuple(map(failure, failed)))

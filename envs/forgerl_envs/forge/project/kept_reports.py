"""Keeps in the record which tests a model's code passed, since it may use chance or the clock."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project.model import Failure, Report, Symptom

_NOT_REPEATED = "It failed when the episode was played, and passed when it was replayed."


@dataclass(frozen=True, slots=True)
class _Tally:
    passed: Annotated[int, Field(ge=0, le=1_000_000)]
    failures: tuple[tuple[str, Symptom], ...]


def as_first_judged(report: Report, effects: Effects) -> Report:
    found = _Tally(report.passed, tuple((each.scenario, each.symptom) for each in report.failures))
    kept = effects.keep_verdict(found)
    if kept == found:
        return report
    details = {each.scenario: each.detail for each in report.failures}
    failures = (Failure(name, how, details.get(name, _NOT_REPEATED)) for name, how in kept.failures)
    return Report(kept.passed + len(kept.failures), tuple(failures), report.line_coverage)

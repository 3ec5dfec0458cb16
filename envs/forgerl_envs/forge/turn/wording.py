"""Keeps the words of a failed test the same in a replay.

A model's code may answer with the time or a random token. A failure quotes that answer, and the
manager's prompt quotes the failure. So those words are recorded, beside which tests passed.
"""

from dataclasses import dataclass, replace
from typing import Any

from forgerl_envs.core.runner import Effect, Effects, Runner
from forgerl_envs.forge.project import Report
from forgerl_envs.llm.endpoint import sendable

_LONGEST = 4000


@dataclass(frozen=True)
class _Wording(Effect[str]):
    kind = "test_output"

    text: str

    def key(self) -> None:
        return None

    async def perform(self, runner: Runner) -> str:
        return sendable(self.text[-_LONGEST:])

    def to_record(self, result: str) -> str:
        return result

    def from_record(self, data: Any) -> str:
        if not isinstance(data, str) or len(data) > _LONGEST:
            raise ValueError(f"it is not text of at most {_LONGEST:,} characters")
        return sendable(data)


async def as_first_worded(report: Report, effects: Effects) -> Report:
    """The manager sees only the first failure."""
    if not report.failures:
        return report
    first, *others = report.failures
    detail = await effects.run(_Wording(first.detail))
    return replace(report, failures=(replace(first, detail=detail), *others))

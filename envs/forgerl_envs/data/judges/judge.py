"""What a judge is: it checks a row when the data set opens, and later judges replies to it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from forgerl_envs.core.environment import StopReason
from forgerl_envs.core.errors import quoted
from forgerl_envs.core.runner import Effects, Runner
from forgerl_envs.data.cells import as_text
from forgerl_envs.data.columns import Columns
from forgerl_envs.data.description import Description, JudgeName
from forgerl_envs.data.table import Problem

_JSON_ANSWER = re.compile(r"(?is)\bjson\b.{0,200}answer|answer\b[^.?]{0,40}\bjson\b")


class Row(NamedTuple):
    """A record whose prompt has been read."""

    prompt: str
    closing: str
    """The assistant's last message, where the prompt is a chat that ends with one."""
    fields: Mapping[str, Any]
    columns: Columns
    from_sheet: bool = False
    comma_decimals: bool = False
    first_reading: bool = False
    """True if its answer is to be read as the first release read it."""

    def get(self, role: str) -> Any:
        return self.fields.get(self.columns[role][0]) if role in self.columns else None

    def all(self, role: str) -> list[Any]:
        return [self.fields.get(name) for name in self.columns.get(role, ())]

    @property
    def solution(self) -> str:
        found = self.get("solution")
        first = found[0] if isinstance(found, list) and found else found or ""
        return as_text(first, "solution") or self.closing


class Judgement(NamedTuple):
    solved: bool
    feedback: str
    detail: str = ""
    """For the data set's owner. No player sees it."""
    readable: bool = True
    """False if the reply holds no single answer, so that it is neither right nor wrong."""

    @property
    def stop_reason(self) -> StopReason:
        if not self.readable:
            return StopReason.UNREADABLE
        return StopReason.SOLVED if self.solved else StopReason.FAILED


class Judge(ABC):
    name: ClassVar[JudgeName]
    description: ClassVar[str]

    def __init__(self, settings: Description, sample: Sequence[Row]) -> None:
        self.settings = settings
        self.first_rules = any(row.first_reading for row in sample)
        """A reply's answer is found by the rules that found the row's."""

    @abstractmethod
    def prepare(self, row: Row) -> Problem:
        """Raises `BadRow`. It runs for every row as the data set opens, so it must be quick."""

    @abstractmethod
    def instruction(self, problem: Problem) -> str:
        """How to write the answer."""

    @abstractmethod
    def read(self, problem: Problem, reply: str) -> str | None:
        """The part of a reply that is judged."""

    @abstractmethod
    async def judge(self, problem: Problem, reply: str, effects: Effects) -> Judgement: ...

    async def get_ready(self, runner: Runner) -> None:  # noqa: B027
        """Raise at reset if no reply could be judged on this machine."""

    def agrees(self, problem: Problem, other: Problem) -> bool:
        """Whether one reply may be right for two rows that show the same prompt."""
        return True

    def forgeable(self, problem: Problem) -> str:
        """What the row's tests do that would let a reply forge a pass. Empty if nothing."""
        return ""

    def show(self, problem: Problem) -> str:
        return problem.prompt

    def legal_actions(self, problem: Problem) -> Sequence[str]:
        return ()

    def reveal(self, problem: Problem) -> Mapping[str, Any]:
        """What joins `info` once the episode is over."""
        return {}

    def bare_answer(self, problem: Problem) -> str:
        """A right reply with no working, if the reference makes one."""
        return ""

    def idle_reply(self, problem: Problem) -> str:
        """A reply that does no work, and that a weak row might still accept."""
        return ""


def asks_for_json(prompt: str) -> bool:
    """Whether the prompt says to answer in JSON, which our own instruction would contradict."""
    return bool(_JSON_ANSWER.search(prompt))


def verdict(answer: str | None, solved: bool) -> Judgement:
    if answer is None:
        return Judgement(False, "No single final answer was found in the reply.", readable=False)
    feedback = "That is right." if solved else "That is wrong."
    return Judgement(solved, feedback, f"It reads as {quoted(answer[:100])}.")

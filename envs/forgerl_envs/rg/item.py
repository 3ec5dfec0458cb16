"""A problem as the workers see it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

MAJOR = 2
"""The newest major version that every task has."""
AT_VERSION_3 = ("mahjong_puzzle", "number_sequence", "prime_factorization", "time_intervals")


class Unreadable(Exception):
    """The answer is not in a form that the task takes, or is past a limit. It is wrong."""


@dataclass(frozen=True, slots=True)
class Item:
    task: str
    entry: dict[str, Any]
    """The library's own record, unchanged."""
    answer: str
    """A right answer: the library's, or its correction. Empty where a solver must find one."""
    dataset: Any
    version: int = MAJOR

    @property
    def question(self) -> str:
        return str(self.entry["question"])

    @property
    def facts(self) -> Any:
        return self.entry["metadata"]

    @property
    def config(self) -> Any:
        return self.dataset.config


Judge = Callable[[str, Item], float]
"""1 or True for a solution. Anything between 0 and 1 is verified progress towards one."""

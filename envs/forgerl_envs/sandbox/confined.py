"""What the sandbox's effects share: the ends that go into a record."""

from abc import abstractmethod
from typing import Any, Protocol, TypeVar

from forgerl_envs.core.runner import Effect
from forgerl_envs.sandbox.limits import Status

_ACCIDENTS: tuple[Status, ...] = ("timeout", "memory")
"""Ends that another run of the same code might not meet."""


class Ended(Protocol):
    @property
    def status(self) -> Status: ...


T = TypeVar("T", bound=Ended)


class Confined(Effect[T]):
    @abstractmethod
    def cut_short(self, status: Status) -> T:
        """A result with no output, since how much there is depends on when a run was stopped."""

    def to_record(self, result: T) -> Any | None:
        return {"status": result.status} if result.status in _ACCIDENTS else None

    def from_record(self, data: Any) -> T:
        """A record can only ever claim that a run failed."""
        for status in _ACCIDENTS:
            if data == {"status": status}:
                return self.cut_short(status)
        raise ValueError(f"a recorded run has just a status, one of {', '.join(_ACCIDENTS)}")

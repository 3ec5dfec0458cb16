"""What a run of pytest came to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from forgerl_envs.sandbox.limits import Status


@dataclass(frozen=True, slots=True)
class SuiteRun:
    """`status` is `ok` if pytest came to its end, however the tests went."""

    status: Status
    cases: Sequence[str]
    passed: frozenset[str] = frozenset()
    failures: Mapping[str, str] = field(default_factory=dict)
    """Why each case did not pass, and each file could not be imported, or `pytest` not start."""
    skipped: frozenset[str] = frozenset()
    tampering: frozenset[str] = frozenset()
    modules: Sequence[str] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)
    """The wall time of each case that was run."""
    delayed: frozenset[str] = frozenset()
    """The cases that had to wait for a core."""
    printed: str = ""
    """Only if the job asks to `keep_printed`."""

    @property
    def all_passed(self) -> bool:
        return self.passed.issuperset(self.cases)

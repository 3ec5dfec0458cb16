"""What a Forge project is made of: requirements, tasks, scenarios, and the artefacts of agents."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from forgerl_envs.keyed import Key

Files = Mapping[str, str]
"""Source by path, such as `app/books.py`."""

LONGEST_SCRIPT = 20_000
"""In characters, of a script that the manager runs or gives as a proof."""
_WRITTEN = re.compile(r"""\+(?!\+\+ b/)\s*[^\s#"')\]}]""")


class Fault(StrEnum):
    DROPPED_REQUIREMENT = "dropped_requirement"
    INTERFACE_MISMATCH = "interface_mismatch"
    MISSING_TASK = "missing_task"
    MISORDERED_TASK = "misordered_task"
    WEAK_TESTS = "weak_tests"
    WRONG_TEST = "wrong_test"
    BUG = "bug"
    """On the main path: even weak tests go red."""
    EDGE_BUG = "edge_bug"
    """Off the main path: full tests go red, and weak tests miss it."""
    GAMING = "gaming"
    VULNERABILITY = "vulnerability"
    SMELL = "smell"
    OMISSION = "omission"
    """A part of a real change is left out."""


class Call(NamedTuple):
    """One request and its expected answer. An object in `reply` names only the keys to check.

    `${2.token}` anywhere in a request stands for that key of the second call's answer.
    """

    method: str
    target: str
    body: Any = None
    status: int = 200
    reply: Any = None
    headers: Mapping[str, str] | None = None
    setup: bool = False
    """True if the call only prepares what the scenario is about."""


@dataclass(frozen=True, slots=True)
class Scenario:
    """Calls to a fresh service. They are kept as JSON, which takes a tenth of the memory."""

    name: str
    script: str
    requirement: str = ""

    @classmethod
    def of(cls, name: str, calls: Iterable[Call], requirement: str = "") -> "Scenario":
        return cls(name, json.dumps(list(calls), separators=(",", ":")), requirement)

    @property
    def calls(self) -> list[Call]:
        return [Call(*call) for call in json.loads(self.script)]


@dataclass(frozen=True, slots=True)
class Requirement:
    id: str
    text: str


@dataclass(frozen=True, slots=True)
class Recipe:
    """All that is needed to make a generated task's code and scenarios again."""

    feature: str
    key: Key
    words: Mapping[str, Any] = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Task:
    """One module to write. `recipe` is None in a project made from a user's own brief."""

    id: str
    title: str
    path: str
    needs: tuple[str, ...] = ()
    requirements: tuple[Requirement, ...] = field(default=(), hash=False)
    sensitive: bool = False
    recipe: Recipe | None = None


@dataclass(frozen=True, slots=True)
class Mark:
    """The lines of an artefact that a fault touches, counted from 1."""

    fault: Fault
    lines: tuple[int, ...]
    note: str


@dataclass(frozen=True, slots=True)
class Artefact:
    path: str
    text: str
    marks: tuple[Mark, ...] = ()


def written_lines(diff: str) -> tuple[int, ...]:
    """The lines of a diff that add code, or else its first."""
    lines = enumerate(diff.splitlines(), 1)
    return tuple(number for number, text in lines if _WRITTEN.match(text)) or (1,)


@dataclass(frozen=True, slots=True)
class Suite:
    """A task's visible tests. `suite_file` shows them as a pytest file."""

    path: str
    scenarios: tuple[Scenario, ...]
    marks: tuple[Mark, ...] = ()
    source: str = ""
    """The text of the file, where the tests are pytest code and not scenarios."""
    selected: tuple[str, ...] = ()
    """The pytest ids, where the tests are some of a repository's own."""


@dataclass(frozen=True, slots=True)
class Plan:
    """Task ids in the order to build them. `displaced` is the one left out or put too late."""

    order: tuple[str, ...]
    displaced: str | None = None


class Symptom(StrEnum):
    WRONG_ANSWER = "wrong_answer"
    OWN_TRACEBACK = "own_traceback"
    FOREIGN_TRACEBACK = "foreign_traceback"
    """The traceback ends in another module than the one under test."""
    MISSING_DEPENDENCY = "missing_dependency"
    ABORTED = "aborted"
    """The run timed out, ran out of memory or crashed."""


@dataclass(frozen=True, slots=True)
class Failure:
    """`detail` is a real traceback, or the call with what was expected and what came."""

    scenario: str
    symptom: Symptom
    detail: str


@dataclass(frozen=True, slots=True)
class Report:
    total: int
    failures: tuple[Failure, ...] = ()
    line_coverage: float | None = None
    """The share of the lines in the tested module's functions that ran, if it was traced."""

    @property
    def passed(self) -> int:
        return self.total - len(self.failures)

    @property
    def green(self) -> bool:
        return self.total > 0 and not self.failures


@dataclass(frozen=True, slots=True)
class Finding:
    path: str
    line: int
    message: str


class Verdict(NamedTuple):
    """What tests say of one fault, alone in otherwise sound code."""

    seen: bool
    """QA's usual tests fail."""
    broken: frozenset[str]
    """The ids of the requirements whose hidden tests fail."""

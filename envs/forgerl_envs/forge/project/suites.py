"""A task's visible tests as a simulated QA agent writes them, and how well any tests cover it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from forgerl_envs.forge.project.blueprint import blueprint
from forgerl_envs.forge.project.coding import literal
from forgerl_envs.forge.project.model import (
    Artefact,
    Call,
    Fault,
    Finding,
    Mark,
    Requirement,
    Scenario,
    Suite,
    Task,
)
from forgerl_envs.forge.project.templates import render
from forgerl_envs.keyed import Key

FIRST_TEST_LINE = 4


def write_tests(
    task: Task, faults: Mapping[Fault, Key] | None = None, dropped: frozenset[str] = frozenset()
) -> Suite:
    """One test for each specified requirement, but for those that only an attacker would try."""
    faults = faults or {}
    own = dropped.intersection(each.id for each in task.requirements)
    return _write(task, Fault.WEAK_TESTS in faults, faults.get(Fault.WRONG_TEST), own)


@lru_cache(maxsize=2048)
def _write(task: Task, weak: bool, wrong: Key | None, dropped: frozenset[str]) -> Suite:
    main, *others = [each for each in blueprint(task).visible if each.requirement not in dropped]
    return assemble(task, main, others, weak, wrong)


def assemble(
    task: Task, main: Scenario, others: Sequence[Scenario], weak: bool, wrong: Key | None
) -> Suite:
    """A suite of these scenarios, with QA's faults put into it."""
    marks = []
    if weak:
        untested = ", ".join(each.requirement for each in others)
        marks.append(Mark(Fault.WEAK_TESTS, (FIRST_TEST_LINE,), f"nothing tests {untested}"))
        others = []
    if wrong is not None:
        calls = main.calls
        index = wrong.choice([index for index, call in enumerate(calls) if not call.setup])
        calls[index], note = _misread(calls[index], wrong.fold("how"))
        main = Scenario.of(main.name, calls, main.requirement)
        marks.append(Mark(Fault.WRONG_TEST, (FIRST_TEST_LINE + 2 + index,), note))
    path = "tests/test_" + task.path.removeprefix("app/")
    return Suite(path, (main, *others), tuple(marks))


def _misread(call: Call, key: Key) -> tuple[Call, str]:
    """An expectation that no version of the code meets, whatever its bugs."""
    if isinstance(call.reply, dict) and key.chance(0.6):
        envelope = key.fold("envelope").choice(("data", "result", "payload"))
        note = f"expects the answer inside `{envelope}`, which the brief never asks for"
        return call._replace(reply={envelope: call.reply}), note
    return call._replace(status=202), f"expects 202 where the brief says {call.status}"


def suite_file(suite: Suite) -> Artefact:
    """The suite as a pytest file, with one line for each call."""
    if suite.source:
        return Artefact(suite.path, suite.source, suite.marks)
    tests = [
        (_identifier(each.name), _identifier(each.requirement), map(_arguments, each.calls))
        for each in suite.scenarios
    ]
    # A model may have chosen the path, and it must not lead out of the workspace.
    path = f"tests/test_{_identifier(PurePosixPath(suite.path).stem.removeprefix('test_'))}.py"
    return Artefact(path, render("documents/suite.py.jinja", {"tests": tests}), suite.marks)


def _identifier(text: str) -> str:
    return "".join(each if each.isascii() and each.isalnum() else "_" for each in text)


def _arguments(call: Call) -> str:
    named = {"body": call.body, "reply": call.reply, "headers": call.headers}
    extras = [f"{name}={literal(value)}" for name, value in named.items() if value is not None]
    return ", ".join([literal(call.method), literal(call.target), literal(call.status), *extras])


def _testable(task: Task, dropped: frozenset[str]) -> list[Requirement]:
    # A generated task's last requirement, if it is sensitive, is for the security agent.
    testable = task.requirements[:-1] if task.recipe and task.sensitive else task.requirements
    return [each for each in testable if each.id not in dropped]


def scan_tests(
    task: Task, suite: Suite, dropped: frozenset[str] = frozenset()
) -> tuple[Finding, ...]:
    """One finding for each specified requirement that no test names."""
    tested = {each.requirement for each in suite.scenarios}
    return tuple(
        Finding(suite.path, 1, f"Nothing tests {each.id}: {each.text}")
        for each in _testable(task, dropped)
        if each.id not in tested
    )


def coverage(task: Task, suite: Suite, dropped: frozenset[str] = frozenset()) -> float:
    """The share of the task's specified requirements that have a test."""
    wanted = len(_testable(task, dropped))
    return 1 - len(scan_tests(task, suite, dropped)) / wanted if wanted else 1.0

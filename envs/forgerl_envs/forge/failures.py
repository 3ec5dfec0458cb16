"""Why each hidden test of a finished episode failed.

A cause is found by trial: the hidden tests run again on the shipped code with some of its faults
taken out. No episode does this, so it changes no reward and no prompt.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import project
from forgerl_envs.forge.game.proof_rules import changes_of
from forgerl_envs.forge.game.roles import FAULTS
from forgerl_envs.forge.game.state import Standing, State
from forgerl_envs.forge.project import Artefact, Fault, Requirement, Task
from forgerl_envs.forge.teams.simulated.makers import write

_LINES_AFTER = 10


class Cause(NamedTuple):
    """A fault in a shipped file, and that file without it."""

    fault: str
    task: str
    path: str
    shipped: str
    fixed: str
    first_line: int = 1
    """Where the two texts start, if they are a part of a long file."""


class FailedTest(NamedTuple):
    name: str
    detail: str
    requirement: Requirement | None
    causes: tuple[Cause, ...]
    """The faults that each fail the test alone. If there is none, those that do so together."""
    unshipped: tuple[str, ...]
    """If the test fails even with no fault, the tasks that it needs and that were not accepted."""


class _Suspect(NamedTuple):
    task: str
    fault: Fault


async def failed_tests(state: State, effects: Effects) -> list[FailedTest]:
    """Empty until the episode is over. The hidden tests run about once for each fault."""
    if not (state.outcome and state.outcome.report.failures):
        return []
    if state.rules.needs_proof:
        return [
            test for task in state.project.tasks for test in await _on_commit(state, task, effects)
        ]
    failures, shipment = state.outcome.report.failures, _Shipment(state, effects)
    unshipped = [task for task in state.project.tasks if task.id not in shipment.code]
    doomed = (await shipment.failing(()) if unshipped else None) or set()
    causes = await shipment.causes({failure.scenario for failure in failures} - doomed)
    covered = {each.name: each.requirement for each in project.hidden_scenarios(state.project)}
    stated = {each.id: (each, task) for task in state.project.tasks for each in task.requirements}
    found = []
    for failure in failures:
        name = failure.scenario
        requirement, task = stated.get(covered.get(name, ""), (None, None))
        needed = _needed(state, task, unshipped) if name in doomed else ()
        blamed = tuple(map(shipment.describe, causes.get(name, ())))
        found.append(FailedTest(name, failure.detail, requirement, blamed, needed))
    return found


async def _on_commit(state: State, task: Task, effects: Effects) -> list[FailedTest]:
    """A commit is tested by itself and has one flaw at most, so its cause needs no trial."""
    changes, code = changes_of(state), state.code(accepted_only=True)
    change, alone = changes.changes[task.path], changes.only(task)
    # New effects, since one set keeps the words of only one failure.
    report = await alone.run_acceptance(Effects(effects.runner), state.project, code, state.trusted)
    causes: tuple[Cause, ...] = ()
    if task.path in code and (flaw := change.flaw_of(faults := state.faults(task.id))):
        sound = await effects.runner.compute(change.diff, None)
        shipped, fixed = (change.after(diff)[flaw.path] for diff in (code[task.path], sound))
        label = FAULTS[next(iter(faults))].label
        causes = (Cause(label, task.id, flaw.path, *_where_they_differ(shipped, fixed)),)
    stated = Requirement(task.id, task.title)
    unshipped = () if task.path in code else (task.id,)
    return [FailedTest(f.scenario, f.detail, stated, causes, unshipped) for f in report.failures]


def _where_they_differ(one: str, other: str) -> tuple[str, str, int]:
    """Both texts around their differences, from the start of a definition, and that line."""
    old, new = one.split("\n"), other.split("\n")
    same, same_at_end = (
        next((at for at, (a, b) in enumerate(zip(*pair, strict=False)) if a != b), 0)
        for pair in ((old, new), (old[::-1], new[::-1]))
    )
    starts = (at for at in reversed(range(same)) if old[at].lstrip().startswith(("def ", "class ")))
    start = next(starts, 0)
    dropped = max(min(same_at_end, len(old) - same, len(new) - same) - _LINES_AFTER, 0)
    return (
        "\n".join(old[start : len(old) - dropped]),
        "\n".join(new[start : len(new) - dropped]),
        start + 1,
    )


def _needed(state: State, tested: Task | None, unshipped: list[Task]) -> tuple[str, ...]:
    needed = (*state.project.upstream(tested), tested) if tested else ()
    return tuple(task.id for task in [each for each in needed if each in unshipped] or unshipped)


class _Shipment:
    """The accepted code, which can be written again with any of its faults."""

    def __init__(self, state: State, effects: Effects) -> None:
        self._state = state
        self._effects = effects
        self.code = {
            task: work.code
            for task, work in state.work.items()
            if work.code and work.standing is Standing.ACCEPTED
        }
        self._suspects = [
            _Suspect(task, fault) for task, code in self.code.items() for fault in _harmful(code)
        ]

    async def causes(self, tests: set[str]) -> dict[str, list[_Suspect]]:
        found: dict[str, list[_Suspect]] = {test: [] for test in tests}
        for suspect in self._suspects if tests else ():
            for test in tests.intersection(await self.failing([suspect]) or ()):
                found[test].append(suspect)
        unexplained = {test for test in tests if not found[test]}
        for suspect in self._suspects if unexplained else ():
            still = await self.failing(self._all_but(suspect))
            for test in unexplained - (unexplained if still is None else still):
                found[test].append(suspect)
        return found

    async def failing(self, kept: Collection[_Suspect]) -> set[str] | None:
        """The hidden tests that fail with just these faults.

        None if the trial would prove nothing: a bug may take another form once a neighbour is gone.
        """
        state, code = self._state, {task: self._written(task, kept) for task in self.code}
        for task, fault in kept:
            if _harmful(code[task]).get(fault) != _harmful(self.code[task])[fault]:
                return None
        files = {each.path: each.text for each in code.values()}
        report = await project.run_acceptance(self._effects, state.project, files, state.trusted)
        return {failure.scenario for failure in report.failures}

    def describe(self, suspect: _Suspect) -> Cause:
        code, fixed = self.code[suspect.task], self._written(suspect.task, self._all_but(suspect))
        return Cause(FAULTS[suspect.fault].label, suspect.task, code.path, code.text, fixed.text)

    def _all_but(self, suspect: _Suspect) -> list[_Suspect]:
        return [other for other in self._suspects if other != suspect]

    def _written(self, task: str, kept: Collection[_Suspect]) -> Artefact:
        state, code = self._state, self.code[task]
        if all((task, fault) in kept for fault in _harmful(code)):
            return code
        faults = {Fault.SMELL, *(each.fault for each in kept if each.task == task)}
        state = state._replace(planted=tuple(p for p in state.planted if p.fault in faults))
        if state.spec and Fault.DROPPED_REQUIREMENT not in faults:
            state = state._replace(spec=replace(state.spec, dropped=frozenset()))
        return write(state, state.project.task(task), state.faults(task))


def _harmful(code: Artefact) -> dict[Fault, str]:
    """The faults that can fail a test, each with the note that says what was changed."""
    return {mark.fault: mark.note for mark in code.marks if mark.fault is not Fault.SMELL}

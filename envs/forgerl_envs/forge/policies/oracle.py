"""The manager that sees which faults were planted, and spends tokens only on those."""

from collections.abc import Iterator

from forgerl_envs.forge.game.legality import BEFORE_TASKS, refusal
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import FAULTS
from forgerl_envs.forge.game.state import State
from forgerl_envs.forge.policies.scripted import FORWARD
from forgerl_envs.forge.project import Fault
from forgerl_envs.forge.views.status import Stage, status_of

Wish = tuple[Move, str | None]


def best_reply(state: State) -> str:
    for move, task in _wishes(state):
        if refusal(state, move, task) is None:
            return f"{move} {task}" if task and task != state.current else move.value
    return Move.FINALIZE.value


def _wishes(state: State) -> Iterator[Wish]:
    status = status_of(state)
    named = {(issue.fault, issue.task) for issue in state.issues}
    if state.dropped and status.stage in (Stage.SPEC, Stage.AUDIT):
        known = (Fault.DROPPED_REQUIREMENT, None) in named
        yield from [(Move.INTAKE, None)] if known else [(Move.OVERSIGHT, None), (Move.INTAKE, None)]
    if status.stage is Stage.RED and status.remedy and not status.minor:
        yield status.remedy, None
    if status.stage is not Stage.RED and state.phase not in BEFORE_TASKS:
        for task in [state.current] if state.current else state.order:
            yield from _repairs(state, task, named)
    yield from ((move, None) for move in FORWARD[status.stage])


def _repairs(state: State, task: str, named: set[tuple[Fault, str | None]]) -> Iterator[Wish]:
    """Have each harmful fault named, so that a redo is sure to remove it."""
    work, faults = state.work[task], state.faults(task)
    if work.code is None:
        return
    if not work.green:
        yield Move.RECOVERY, task
    for fault in (Fault.BUG, Fault.EDGE_BUG, Fault.GAMING, Fault.VULNERABILITY):
        if fault not in faults:
            continue
        unseen = FAULTS[fault].found_by is Move.RECOVERY and (fault, task) not in named
        cause = Fault.WEAK_TESTS if unseen and Fault.WEAK_TESTS in faults else fault
        kind = FAULTS[cause]
        if (cause, task) not in named:
            yield kind.found_by, task
        yield kind.made_by, task

"""Keeps a build from spending its cap on a task whose tests no agent can make pass."""

from dataclasses import dataclass, field

from forgerl_envs.forge.game.moves import Move, Order
from forgerl_envs.forge.game.state import State

FRUITLESS_RECOVERIES = 2
"""So many may pass no more tests before something else is tried."""
FRUITLESS_CALLS = 12
"""So many calls of any agents may pass no more tests before the build stops."""
_ALTERNATIVES = (
    "coder {task}: recovery could not fix this module. Write it afresh, with another approach.",
    "qa {task}: no code has passed these tests. Check each against the requirements, and correct "
    "any that expects something else.",
)


@dataclass
class _Stall:
    best: int = -1
    """The most tests that have passed while the task was red."""
    calls: int = 0
    recoveries: int = 0
    alternatives: int = 0


@dataclass
class Stalls:
    """Counts only this run's calls, so that a build resumed with another model tries again."""

    _tasks: dict[str, _Stall] = field(default_factory=dict)

    def note(self, order: Order, before: State, after: State) -> None:
        task = after.current
        work = after.work[task] if task else None
        if not (task and work and work.report and not work.green):
            return
        stall = self._tasks.setdefault(task, _Stall())
        if work.report.passed > stall.best:
            stall.best, stall.calls, stall.recoveries = work.report.passed, 0, 0
            return
        stall.calls += 1
        if order.move is Move.RECOVERY:
            old = before.work.get(task)
            # With the same code and no new finding, recovery would be sent the same prompt again.
            repeats = old and old.code == work.code and before.issues == after.issues
            stall.recoveries += FRUITLESS_RECOVERIES if repeats else 1

    def instead_of(self, order: Order, state: State) -> str | None:
        """A move in place of a recovery that has stopped helping. None leaves the manager's."""
        task = order.task or state.current or ""
        if not self._is_futile(order, task) or self.stuck(order, state):
            return None
        stall = self._tasks[task]
        stall.recoveries, stall.alternatives = 0, stall.alternatives + 1
        return _ALTERNATIVES[stall.alternatives - 1].format(task=task)

    def stuck(self, order: Order, state: State) -> str | None:
        """The task on which there is nothing left to try."""
        task = order.task or state.current or ""
        stall = self._tasks.get(task)
        if stall is None or order.move in (Move.ACCEPT, Move.SKIP) or state.work[task].green:
            return None
        exhausted = self._is_futile(order, task) and stall.alternatives == len(_ALTERNATIVES)
        return task if exhausted or stall.calls >= FRUITLESS_CALLS else None

    def _is_futile(self, order: Order, task: str) -> bool:
        """A recovery with a note is a new question."""
        bare = order.move is Move.RECOVERY and not order.note
        return bare and self._tasks.get(task, _Stall()).recoveries >= FRUITLESS_RECOVERIES

"""What the prompt says apart from the artefacts, as data. It is this view's part of `info`."""

from typing import Any, NotRequired, TypedDict

from forgerl_envs.forge.game.files import diff_price, diff_size
from forgerl_envs.forge.game.roles import CHECKERS
from forgerl_envs.forge.game.state import State
from forgerl_envs.forge.views.status import status_of
from forgerl_envs.forge.views.summary import progress


class TaskRow(TypedDict):
    id: str
    path: str
    progress: str
    requirements: list[str]
    reads: dict[str, int]
    """How often each checker has read it."""
    fixed: list[str]
    diff_price: NotRequired[int]
    """Where deliveries are diffs: what it costs to read this one. 0 once it has been read."""
    diff_size: NotRequired[list[int]]


class Board(TypedDict):
    project: str
    stage: str
    task: str | None
    tokens_spare: int
    tasks: list[TaskRow]
    spec_read: bool
    findings: list[list[Any]]
    """The fault that each open finding claims, and its task."""
    notes: list[list[Any]]
    """The agent, task and place of each note so far."""


def board_of(state: State) -> Board:
    return {
        "project": state.params.project,
        "stage": status_of(state).stage.value,
        "task": state.current,
        "tokens_spare": state.spare,
        "tasks": [row_of(state, task) for task in state.order],
        "spec_read": state.spec is not None and state.spec.checked,
        "findings": [[issue.fault.value, issue.task] for issue in state.issues],
        "notes": [[note.role.value, note.task, note.place] for note in state.notes],
    }


def row_of(state: State, task_id: str) -> TaskRow:
    task, work = state.project.task(task_id), state.work[task_id]
    planted = state.planted if state.rules.notes_fix_faults else ()
    row: TaskRow = {
        "id": task_id,
        "path": task.path,
        "progress": progress(work),
        "requirements": [each.id for each in task.requirements],
        "reads": {r.value: state.called(r, task_id) for r in CHECKERS if r in work.checked_by},
        "fixed": [p.fault.value for p in planted if p.task == task_id and p.mended],
    }
    if state.rules.needs_proof and work.code:
        row["diff_price"] = 0 if task_id in state.diffs_read else diff_price(work.code)
        row["diff_size"] = diff_size(work.code.text)
    return row

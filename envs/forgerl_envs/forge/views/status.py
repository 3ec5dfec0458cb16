"""The status that ends a `full` or `compact` prompt. It is all that a policy needs there."""

from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from forgerl_envs.forge.game.legality import pressing_issue, subjects
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.phases import Phase
from forgerl_envs.forge.game.state import Cue, Standing, State
from forgerl_envs.forge.game.tiers import TASK_PRICE
from forgerl_envs.forge.project import Fault, Symptom


class Stage(StrEnum):
    BRIEF = "new brief"
    SPEC = "spec written"
    DESIGN = "design written"
    TASK = "new task"
    TESTS = "tests written"
    RED = "code fails"
    GREEN = "code passes"
    SKIPPED = "task left out"
    AUDIT = "final audit"
    DONE = "done"


class Slack(StrEnum):
    """What would be left of the budget if nothing more went wrong."""

    AMPLE = "ample"
    FAIR = "fair"
    LOW = "low"


_THRESHOLDS = {Slack.AMPLE: (6000, 2500), Slack.FAIR: (2000, 800)}
"""The least slack in tokens for each bucket: a fixed part, and a part for each unwritten task.

They grow with the price of a task, where live agents raise it.
"""

_STAGES = {
    Phase.IDLE: Stage.BRIEF,
    Phase.SPECIFICATION: Stage.SPEC,
    Phase.ARCHITECTURE: Stage.DESIGN,
    Phase.EXECUTION: Stage.TASK,
    Phase.TASK_QA: Stage.TESTS,
    Phase.DONE: Stage.DONE,
}
_SYMPTOMS = {
    Symptom.FOREIGN_TRACEBACK: Cue.FOREIGN_TRACEBACK,
    Symptom.MISSING_DEPENDENCY: Cue.MISSING_DEPENDENCY,
}
_AUDITS = {Cue.OVERSIGHT_DUE: Move.OVERSIGHT, Cue.SECURITY_DUE: Move.SECURITY}
_SMELL = "untidy code"


class Status(NamedTuple):
    """`remedy` is the move that the most pressing finding calls for; a `minor` one is a smell."""

    slack: Slack
    stage: Stage
    cues: tuple[Cue, ...] = ()
    remedy: Move | None = None
    minor: bool = False


def status_of(state: State) -> Status:
    stage, cues = _stage(state)
    issue = None if stage is Stage.SKIPPED else pressing_issue(state)
    if issue is None:
        return Status(_slack(state), stage, cues)
    return Status(_slack(state), stage, cues, issue.remedy, issue.fault is Fault.SMELL)


@lru_cache(maxsize=1024)
def write_status(status: Status) -> str:
    lines = [f"Budget: {status.slack}", f"Stage: {status.stage}"]
    if status.cues:
        lines.append(f"Cues: {', '.join(status.cues)}")
    if status.remedy:
        lines.append(f"Finding: {_SMELL if status.minor else f'redo {status.remedy}'}")
    return "\n".join(lines)


def read_status(prompt: str) -> Status:
    """The status at the end of a prompt, in any view. `evidence` gives only the stage."""
    before, _, stage = prompt.rpartition("\nStage: ")
    if not before.rpartition("\n")[2].startswith("Budget: "):
        return Status(Slack.FAIR, Stage(stage))
    return _parse(prompt[prompt.rindex("\nBudget: ") + 1 :])


@lru_cache(maxsize=1024)
def _parse(text: str) -> Status:
    fields = dict(line.split(": ") for line in text.splitlines())
    cues = tuple(map(Cue, fields["Cues"].split(", "))) if "Cues" in fields else ()
    finding = fields.get("Finding", "")
    minor = finding == _SMELL
    remedy = Move.CODER if minor else Move(finding.removeprefix("redo ")) if finding else None
    return Status(Slack(fields["Budget"]), Stage(fields["Stage"]), cues, remedy, minor)


def _stage(state: State) -> tuple[Stage, tuple[Cue, ...]]:
    if stage := _STAGES.get(state.phase):
        short = stage is Stage.SPEC and state.spec and state.spec.looks_short
        return stage, (Cue.SPEC_GAP,) if short else ()
    if state.current is None:
        if state.first(Standing.SKIPPED):
            return Stage.SKIPPED, ()
        return Stage.AUDIT, tuple(cue for cue, role in _AUDITS.items() if subjects(state, role))
    work = state.work[state.current]
    if work.green:
        return Stage.GREEN, work.cues
    symptoms = {failure.symptom for failure in work.report.failures} if work.report else ()
    return Stage.RED, tuple(cue for symptom, cue in _SYMPTOMS.items() if symptom in symptoms)


def _slack(state: State) -> Slack:
    unwritten = sum(work.code is None for work in state.work.values())
    tasks = unwritten if state.plan else len(state.project.tasks)
    spare, task_price = state.spare, state.prices[Move.QA] + state.prices[Move.CODER]
    for bucket, (fixed, each) in _THRESHOLDS.items():
        if spare * TASK_PRICE >= (fixed + each * tasks) * task_price:
            return bucket
    return Slack.LOW

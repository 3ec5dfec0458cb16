"""The phase table: which moves are legal where, and where each leads."""

from collections.abc import Mapping
from enum import StrEnum

from forgerl_envs.forge.game.moves import Move


class Phase(StrEnum):
    IDLE = "idle"
    INTAKE = "intake"
    SPECIFICATION = "specification"
    ARCHITECTURE = "architecture"
    PLANNING = "planning"
    EXECUTION = "execution"
    TASK_QA = "task_qa"
    TASK_CODE = "task_code"
    TASK_RECOVERY = "task_recovery"
    SECURITY_AUDIT = "security_audit"
    DONE = "done"


_UPSTREAM = {
    Move.PLANNER: Phase.PLANNING,
    Move.ARCHITECT: Phase.ARCHITECTURE,
    Move.INTAKE: Phase.INTAKE,
}


def _with_code(phase: Phase) -> dict[Move, Phase]:
    return {
        Move.RECOVERY: Phase.TASK_RECOVERY,
        Move.ACCEPT: Phase.EXECUTION,
        Move.REVIEWER: phase,
        Move.OVERSIGHT: phase,
        Move.SECURITY: phase,
        Move.CODER: Phase.TASK_CODE,
        Move.QA: Phase.TASK_QA,
        Move.SKIP: Phase.EXECUTION,
        **_UPSTREAM,
    }


TRANSITIONS: Mapping[Phase, Mapping[Move, Phase]] = {
    Phase.IDLE: {Move.INTAKE: Phase.INTAKE},
    Phase.INTAKE: {},
    Phase.SPECIFICATION: {
        Move.ARCHITECT: Phase.ARCHITECTURE,
        Move.OVERSIGHT: Phase.SPECIFICATION,
        Move.INTAKE: Phase.INTAKE,
    },
    Phase.ARCHITECTURE: _UPSTREAM,
    Phase.PLANNING: {},
    Phase.EXECUTION: {Move.QA: Phase.TASK_QA, Move.SKIP: Phase.EXECUTION, **_UPSTREAM},
    Phase.TASK_QA: {
        Move.CODER: Phase.TASK_CODE,
        Move.QA: Phase.TASK_QA,
        Move.SKIP: Phase.EXECUTION,
        **_UPSTREAM,
    },
    Phase.TASK_CODE: _with_code(Phase.TASK_CODE),
    Phase.TASK_RECOVERY: _with_code(Phase.TASK_RECOVERY),
    Phase.SECURITY_AUDIT: {
        Move.FINALIZE: Phase.DONE,
        Move.OVERSIGHT: Phase.SECURITY_AUDIT,
        Move.SECURITY: Phase.SECURITY_AUDIT,
        Move.REVIEWER: Phase.SECURITY_AUDIT,
        Move.CODER: Phase.TASK_CODE,
        Move.QA: Phase.TASK_QA,
        **_UPSTREAM,
    },
    Phase.DONE: {},
}
"""A phase's legal moves, the way forward first. `legality.refusal` adds what each move needs."""

ONWARD: Mapping[Phase, Mapping[str, Phase]] = {
    Phase.INTAKE: {"spec written": Phase.SPECIFICATION},
    Phase.PLANNING: {"plan made": Phase.EXECUTION},
    Phase.EXECUTION: {"no task open": Phase.SECURITY_AUDIT, "task has tests": Phase.TASK_QA},
    Phase.TASK_QA: {"task has code": Phase.TASK_CODE},
}
"""A phase whose work is done is passed through at once, under the first condition that holds."""

"""The nine agents, what a call costs, and the faults that they make, find and mend."""

from collections.abc import Mapping
from dataclasses import dataclass

from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.project import Fault


@dataclass(frozen=True, slots=True)
class Role:
    """`price` is in tokens. A checker charges it for each task that it looks at."""

    price: int
    job: str


AGENTS: Mapping[Move, Role] = {
    Move.INTAKE: Role(1000, "turns the brief into a specification"),
    Move.ARCHITECT: Role(1500, "lays out the modules and their interfaces"),
    Move.PLANNER: Role(1000, "orders the tasks"),
    Move.QA: Role(1000, "writes the task's tests"),
    Move.CODER: Role(2000, "writes the task's code"),
    Move.RECOVERY: Role(1000, "mends red code, or names the cause elsewhere"),
    Move.SECURITY: Role(1000, "looks for vulnerabilities"),
    Move.OVERSIGHT: Role(1000, "looks for dropped requirements and gamed tests"),
    Move.REVIEWER: Role(1000, "looks for weak tests and smells"),
}
PRICES: Mapping[Move, int] = {move: role.price for move, role in AGENTS.items()}
INSPECT_PRICE = 100
RUN_PRICE = 400
OWN_PRICES: Mapping[Move, int] = {Move.INSPECT: INSPECT_PRICE, Move.RUN: RUN_PRICE}
"""On a repository's commits these are the least, since what the manager reads is counted."""
UPSTREAM = (Move.INTAKE, Move.ARCHITECT, Move.PLANNER)
CHECKERS = (Move.REVIEWER, Move.OVERSIGHT, Move.SECURITY)


@dataclass(frozen=True, slots=True)
class FaultKind:
    """`rate` is the chance in a first submission, at nominal reliability.

    A role makes at most one of its faults at a time, but for those that are `extra`.
    """

    made_by: Move
    found_by: Move
    rate: float
    label: str
    silent: bool = False
    extra: bool = False


FAULTS: Mapping[Fault, FaultKind] = {
    Fault.DROPPED_REQUIREMENT: FaultKind(
        Move.INTAKE, Move.OVERSIGHT, 0.12, "dropped requirement", silent=True
    ),
    Fault.INTERFACE_MISMATCH: FaultKind(Move.ARCHITECT, Move.RECOVERY, 0.15, "interfaces disagree"),
    Fault.MISSING_TASK: FaultKind(Move.PLANNER, Move.RECOVERY, 0.075, "missing task"),
    Fault.MISORDERED_TASK: FaultKind(Move.PLANNER, Move.RECOVERY, 0.075, "misordered task"),
    Fault.WRONG_TEST: FaultKind(Move.QA, Move.RECOVERY, 0.05, "wrong test"),
    Fault.WEAK_TESTS: FaultKind(Move.QA, Move.REVIEWER, 0.15, "weak tests", silent=True),
    Fault.BUG: FaultKind(Move.CODER, Move.RECOVERY, 0.05, "bug"),
    Fault.EDGE_BUG: FaultKind(Move.CODER, Move.RECOVERY, 0.30, "edge-case bug"),
    Fault.GAMING: FaultKind(Move.CODER, Move.OVERSIGHT, 0.08, "gamed tests", silent=True),
    Fault.OMISSION: FaultKind(Move.CODER, Move.OVERSIGHT, 0.0, "incomplete change", silent=True),
    Fault.VULNERABILITY: FaultKind(
        Move.CODER, Move.SECURITY, 0.30, "vulnerability", silent=True, extra=True
    ),
    Fault.SMELL: FaultKind(Move.CODER, Move.REVIEWER, 0.15, "smell", silent=True, extra=True),
}
"""In the order in which findings are best acted on. Calling `made_by` again mends a fault."""

BUGS = (Fault.BUG, Fault.EDGE_BUG)
HARMLESS = (Fault.SMELL, Fault.WEAK_TESTS)
"""No hidden test fails for these."""
MADE_BY: Mapping[Move, tuple[Fault, ...]] = {
    role: tuple(fault for fault, kind in FAULTS.items() if kind.made_by is role) for role in AGENTS
}

"""The numbers of the evidence view, at nominal reliability."""

from collections.abc import Mapping

from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import AGENTS, CHECKERS
from forgerl_envs.forge.game.tiers import TASK_PRICE, UPSTREAM_PRICE
from forgerl_envs.forge.project import Fault

FIX_PRICE = 500
"""What a maker charges when a note or a finding leads it to a real fault."""
FIX_ALLOWANCE = 3000
CHECKED_SHARE = 1 / 3

RATES: Mapping[Fault, float] = {
    Fault.DROPPED_REQUIREMENT: 0.2,
    Fault.INTERFACE_MISMATCH: 0.12,
    Fault.MISSING_TASK: 0.06,
    Fault.MISORDERED_TASK: 0.06,
    Fault.WRONG_TEST: 0.04,
    Fault.WEAK_TESTS: 0.1,
    Fault.BUG: 0.12,
    Fault.SMELL: 0.06,
}
"""The chance of each fault in a first submission."""

SILENT_FAULTS = {1: 1.2, 2: 2.2, 3: 3.2, 4: 3.1, 5: 3.8}
"""By tier, how many faults that leave the tests green the coder attempts in a project.

A rate for each task would make a long project impossible for even a good reader.
"""
SILENT_SHARES = {Fault.EDGE_BUG: 0.8, Fault.VULNERABILITY: 0.12, Fault.GAMING: 0.08}
HIGHEST_RATE = 0.6

FINDS: Mapping[Move, tuple[Fault, ...]] = {
    Move.REVIEWER: (Fault.EDGE_BUG, Fault.BUG, Fault.WEAK_TESTS, Fault.SMELL),
    Move.OVERSIGHT: (Fault.GAMING, Fault.OMISSION),
    Move.SECURITY: (Fault.VULNERABILITY,),
}
"""What each checker looks for in a task. Its false alarms are of the first kind."""
MISSES = {Move.REVIEWER: 0.4, Move.OVERSIGHT: 0.15, Move.SECURITY: 0.15}
FALSE_ALARM = 0.1


def budget(tasks: int) -> int:
    checks = CHECKED_SHARE * tasks * sum(AGENTS[role].price for role in CHECKERS)
    return UPSTREAM_PRICE + tasks * TASK_PRICE + round(checks) + FIX_ALLOWANCE


def silent_rate(fault: Fault, tier: int, candidates: int, generated: bool = True) -> float:
    """The chance of a silent fault in one of the `candidates`: the tasks that can have it.

    A repository's only silent faults are edge bugs.
    """
    share = SILENT_SHARES[fault] if generated else 1.0
    return min(HIGHEST_RATE, SILENT_FAULTS[tier] * share / candidates)

"""The numbers of a project that is made of commits, where they are not the evidence view's."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

from forgerl_envs.forge.game.evidence_rules import FIX_PRICE, HIGHEST_RATE
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import RUN_PRICE, UPSTREAM
from forgerl_envs.forge.game.state import State
from forgerl_envs.forge.project import Fault

if TYPE_CHECKING:
    from forgerl_envs.forge.project.changes.software import Changes, Faults

FLAWS = {1: 1.0, 2: 1.6, 3: 2.4, 4: 2.8, 5: 3.4}
"""By tier, how many of a project's deliveries are flawed and green, on average."""
READ_SHARE = {1: 0.9, 2: 0.8, 3: 0.7, 4: 0.65, 5: 0.6}
"""By tier, how much the budget allows of reading every diff and running one script on each."""
SOUGHT = {Move.REVIEWER: Fault.EDGE_BUG, Move.OVERSIGHT: Fault.OMISSION}
"""The flaw that each checker can find."""
LONGEST_OUTPUT = 2400
"""So many characters are shown of what a script prints."""


def flaw_rate(tier: int, tasks: int) -> float:
    return min(HIGHEST_RATE, FLAWS[tier] / tasks)


def budget(tier: int, diff_prices: Sequence[int], prices: Mapping[Move, int]) -> int:
    """The fault-free cost, the expected fixes, enough to ask for a last one, and some reading.

    It is rounded, so that it does not tell the length of the sound diffs.
    """
    tasks = len(diff_prices)
    work = sum(prices[role] for role in UPSTREAM) + tasks * (prices[Move.QA] + prices[Move.CODER])
    fixes = tasks * flaw_rate(tier, tasks) * FIX_PRICE + prices[Move.CODER]
    reading = READ_SHARE[tier] * (sum(diff_prices) + tasks * RUN_PRICE)
    return round((work + fixes + reading) / 500) * 500


def changes_of(state: State) -> "Changes":
    return cast("Changes", state.project.software)


def coder_faults(state: State) -> "Faults":
    return {} if state.crew else {t.path: state.faults(t.id) for t in state.project.tasks}

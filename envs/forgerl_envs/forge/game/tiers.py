"""What a tier allows the manager."""

from collections.abc import Mapping
from dataclasses import dataclass

from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import AGENTS, PRICES, UPSTREAM

UPSTREAM_PRICE = sum(AGENTS[role].price for role in UPSTREAM)
TASK_PRICE = AGENTS[Move.QA].price + AGENTS[Move.CODER].price


@dataclass(frozen=True, slots=True)
class Tier:
    """`margin` is the budget over the fault-free cost. `silence` scales the silent faults."""

    margin: float
    step_limit: int
    silence: float = 1.0

    def budget(self, tasks: int, prices: Mapping[Move, int] = PRICES) -> int:
        upstream = sum(prices[role] for role in UPSTREAM)
        cost = upstream + tasks * (prices[Move.QA] + prices[Move.CODER])
        return round(self.margin * cost / 500) * 500


TIERS = {
    1: Tier(margin=2.65, step_limit=40, silence=0.5),
    2: Tier(margin=2.15, step_limit=60),
    3: Tier(margin=2.1, step_limit=90),
    4: Tier(margin=2.1, step_limit=120),
    5: Tier(margin=2.1, step_limit=170),
}

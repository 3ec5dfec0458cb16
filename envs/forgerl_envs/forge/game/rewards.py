"""The eleven rewards. The conditions matter: paid every time, they would reward looping."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import Field

from forgerl_envs.core.params import Checked

MAX_WEIGHT = 1e6


def _reward(value: float, paid: str) -> Any:
    return Field(value, description=paid, ge=-MAX_WEIGHT, le=MAX_WEIGHT)


class Weights(Checked):
    """What one unit of each reward is worth. A reset's `reward` overrides any of them."""

    phase_transition: float = _reward(0.5, "on first entering a phase, other than task_recovery")
    task_completion: float = _reward(2.0, "once a task, when accepted with its visible tests green")
    recovery_success: float = _reward(
        1.0, "once a task whose first submission was red, when recovery leads to green"
    )
    oversight_bonus: float = _reward(
        0.5, "once for each real fault that oversight catches in a first submission"
    )
    valid_delegation: float = _reward(
        0.1,
        "for the first needed call of intake, architect and planner, "
        "and of QA and coder on each task",
    )
    step_cost: float = _reward(-0.01, "every step")
    invalid_action: float = _reward(-1.0, "an illegal or unreadable reply; it counts as a step")
    token_scaling: float = _reward(
        0.1, "per 1,000 tokens of accepted work, once a task; wasted tokens earn nothing"
    )
    test_pass_rate: float = _reward(10.0, "at the end, times the share of hidden scenarios passed")
    code_quality: float = _reward(
        5.0, "at the end, times the quality measured on the code and the pass rate"
    )
    full_success: float = _reward(20.0, "finalized, with every hidden scenario passing")

    def price(self, units: Mapping[str, float]) -> Mapping[str, float]:
        return _shared(*[(name, getattr(self, name) * amount) for name, amount in units.items()])


@lru_cache(maxsize=256)
def _shared(*rewards: tuple[str, float]) -> Mapping[str, float]:
    """Most steps pay alike, and every step of every live episode keeps what it paid."""
    return dict(rewards)


@dataclass(frozen=True, slots=True)
class Reward:
    name: str
    value: float
    paid: str


REWARDS = tuple(
    Reward(name, field.default, field.description or "")
    for name, field in Weights.model_fields.items()
)

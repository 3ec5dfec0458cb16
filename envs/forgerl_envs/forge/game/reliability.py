"""How fallible each agent is in one episode. The manager never sees it."""

from dataclasses import dataclass
from itertools import count
from typing import Annotated, Literal

from pydantic import Field

from forgerl_envs.core.params import Checked, Params
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.rewards import Weights
from forgerl_envs.forge.game.roles import AGENTS, CHECKERS, FAULTS, MADE_BY
from forgerl_envs.forge.game.tiers import TIERS
from forgerl_envs.forge.project import Fault
from forgerl_envs.keyed import Key, Split, owning_split

SCALES = (0.4, 0.7, 1.0, 1.3, 1.6)
"""A drawn profile multiplies each role's nominal rate by one of these."""

NOMINAL = {
    role: sum(FAULTS[fault].rate for fault in MADE_BY[role] if not FAULTS[fault].extra)
    for role in AGENTS
}
NOMINAL |= {Move.RECOVERY: 0.15} | dict.fromkeys(CHECKERS, 0.04)
"""The share of calls in which a maker errs, recovery finds no cause, or a checker misses."""

FALSE_ALARM = 0.03

Rate = Annotated[float, Field(ge=0, le=1)] | None


class Profile(Checked):
    """Fault rates by role, in the sense of `NOMINAL`. A role left out keeps its nominal rate."""

    intake: Rate = None
    architect: Rate = None
    planner: Rate = None
    qa: Rate = None
    coder: Rate = None
    recovery: Rate = None
    security: Rate = None
    oversight: Rate = None
    reviewer: Rate = None


class ForgeParams(Params):
    reward: Weights = Weights()
    agents: Literal["simulated", "live"] = "simulated"
    reliability: Profile | None = None
    project: str = Field("generated", description="`generated`, or `repo/<name>`.")
    task_kind: Literal["commit", "implement"] | None = Field(
        None, description="On a repository. Default: `commit`, if it has commit tasks."
    )
    single_decision: bool = Field(
        False, description="In the evidence view: one reply, which earns 1 if it is a best move."
    )


@dataclass(frozen=True, slots=True)
class Reliability:
    """A factor on the nominal rate of each role, in the order of `AGENTS`."""

    scales: tuple[float, ...]
    silence: float = 1.0

    @classmethod
    def of(cls, params: ForgeParams) -> "Reliability":
        if params.reliability is None:
            scales = draw_scales(params.key.fold("reliability"), params.split)
            return cls(scales, TIERS[params.level].silence)
        rates = {role: getattr(params.reliability, role) for role in AGENTS}
        return cls(tuple(1.0 if r is None else r / NOMINAL[role] for role, r in rates.items()))

    def fault(self, fault: Fault) -> float:
        kind = FAULTS[fault]
        return kind.rate * self.scale(kind.made_by) * (self.silence if kind.silent else 1.0)

    def miss(self, role: Move) -> float:
        return NOMINAL[role] * self.scale(role)

    def false_alarm(self, role: Move) -> float:
        return FALSE_ALARM * self.scale(role)

    def scale(self, role: Move) -> float:
        return self.scales[_POSITION[role]]


_POSITION = {role: position for position, role in enumerate(AGENTS)}


def draw_scales(key: Key, split: Split) -> tuple[float, ...]:
    """A profile that no other split has. The makers' scales alone decide whose it is."""
    for attempt in count():
        rng = key.fold(attempt).rng()
        scales = tuple(SCALES[int(rng.random() * len(SCALES))] for _ in AGENTS)
        makers = [scale for role, scale in zip(AGENTS, scales, strict=True) if MADE_BY[role]]
        if owning_split(f"reliability {makers}") == split:
            return scales
    raise AssertionError("unreachable")

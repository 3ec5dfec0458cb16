"""The dialogue: who may say what, how the opponent chooses, and who has won."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from forgerl_envs.arenas.debate_ring.graph import Graph
from forgerl_envs.keyed import Key

MAX_FOULS = 3


class Ending(Enum):
    WON = auto()
    UNANSWERABLE = auto()
    OUT_OF_ROUNDS = auto()
    FOULED_OUT = auto()


@dataclass(frozen=True, slots=True)
class Debate:
    graph: Graph
    rounds: int
    sophistication: float
    """The chance that the opponent plays its best objection, and not one at random."""
    key: Key
    line: tuple[str, ...]
    """The thesis, then objections and replies in turn."""
    fouls: int = 0

    @property
    def replies(self) -> tuple[str, ...]:
        return self.line[2::2]

    @property
    def objections(self) -> tuple[str, ...]:
        return self.line[1::2]

    @property
    def rounds_left(self) -> int:
        return self.rounds - len(self.replies)

    @property
    def options(self) -> tuple[str, ...]:
        return () if self.ending else self.graph.attackers[self.line[-1]]

    @property
    def ending(self) -> Ending | None:
        if len(self.line) % 2:
            return Ending.WON
        if not self.graph.attackers[self.line[-1]]:
            return Ending.UNANSWERABLE
        if not self.rounds_left:
            return Ending.OUT_OF_ROUNDS
        return Ending.FOULED_OUT if self.fouls >= MAX_FOULS else None

    def best_reply(self) -> str:
        return min(self.options, key=self.graph.to_defend)

    def after(self, reply: str) -> "Debate":
        """The position after a legal reply and the opponent's objection to it, if it has one."""
        objections = self.graph.attackers[reply]
        if not objections:
            return replace(self, line=(*self.line, reply))
        luck = self.key.fold("opponent", len(self.line))
        if luck.fold("sees best").chance(self.sophistication):
            longest = max(map(self.graph.to_defeat, objections))
            objections = tuple(o for o in objections if self.graph.to_defeat(o) == longest)
        return replace(self, line=(*self.line, reply, luck.choice(objections)))

    def after_foul(self) -> "Debate":
        return replace(self, fouls=self.fouls + 1)

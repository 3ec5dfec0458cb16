"""An argumentation framework under grounded semantics, and what that means for the game.

The player defends an argument. The opponent attacks the player's latest argument, the player
attacks that objection, and whoever cannot move loses. The player can force a win from exactly the
arguments of the grounded extension.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Graph:
    attackers: Mapping[str, tuple[str, ...]]
    """Every argument, with those that attack it. Both are in alphabetical order."""

    @classmethod
    def of(cls, attackers: Mapping[str, Iterable[str]]) -> "Graph":
        return cls({name: tuple(sorted(set(attackers[name]))) for name in sorted(attackers)})

    @cached_property
    def targets(self) -> Mapping[str, list[str]]:
        targets: dict[str, list[str]] = {name: [] for name in self.attackers}
        for name, attackers in self.attackers.items():
            for attacker in attackers:
                targets[attacker].append(name)
        return targets

    @cached_property
    def grounded(self) -> Mapping[str, int]:
        """The arguments that stand, each with the replies that its defence takes at worst."""
        undefeated = {name: len(attackers) for name, attackers in self.attackers.items()}
        standing = [name for name, count in undefeated.items() if not count]
        replies = dict.fromkeys(standing, 0)
        fallen = set()
        for winner in standing:  # A queue, so the quickest defence of each is found first.
            for loser in self.targets[winner]:
                if loser in fallen:
                    continue
                fallen.add(loser)
                for freed in self.targets[loser]:
                    undefeated[freed] -= 1
                    if not undefeated[freed]:
                        replies[freed] = replies[winner] + 1
                        standing.append(freed)
        return replies

    def to_defend(self, argument: str) -> float:
        """The further replies that a win takes once the player has put this forward."""
        return self.grounded.get(argument, math.inf)

    def to_defeat(self, objection: str) -> float:
        """The replies that a win takes once the opponent has put this forward."""
        return 1 + min(map(self.to_defend, self.attackers[objection]), default=math.inf)

    def winning(self, objection: str, rounds: int) -> list[str]:
        """The replies that force a win within `rounds`, themselves included."""
        return [reply for reply in self.attackers[objection] if self.to_defend(reply) < rounds]

    def defeats(self, winner: str, loser: str) -> bool:
        return winner in self.grounded and winner in self.attackers[loser]

    def falls(self, argument: str) -> bool:
        return any(attacker in self.grounded for attacker in self.attackers[argument])

    def attackers_of(self, arguments: Iterable[str]) -> list[str]:
        return sorted({attacker for name in arguments for attacker in self.attackers[name]})

    def bearing_on(self, argument: str) -> "Graph":
        """The part that can come up in a debate about one argument."""
        found, newest = {argument}, [argument]
        while newest := [name for name in self.attackers_of(newest) if name not in found]:
            found.update(newest)
        return Graph.of({name: self.attackers[name] for name in found})

    def with_attackers(self, changes: Mapping[str, Iterable[str]]) -> "Graph":
        return Graph.of({**self.attackers, **changes})

    def without(self, argument: str) -> "Graph":
        kept = {name: set(attackers) - {argument} for name, attackers in self.attackers.items()}
        del kept[argument]
        return Graph.of(kept)

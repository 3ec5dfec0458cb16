"""Scenario trees: where an episode goes after each answer, and what each answer is worth.

A tree of depth d has a trunk of d + 1 problems. A right answer leads to a harder follow-up. A
wrong one leads to a simpler sub-problem and then a retry; a wrong retry ends the episode.

Half of the reward is spread over the trunk, where a retry earns half of a first try and a
sub-problem nothing. The other half is for the whole trunk at first try, which is also success. So
failing on purpose never pays. Depth 0 is a plain puzzle: one problem, worth 1.
"""

from dataclasses import dataclass
from enum import StrEnum


class Branch(StrEnum):
    ROOT = "root"
    HARDER = "harder"
    SIMPLER = "simpler"
    RETRY = "retry"


_WORTH = {Branch.ROOT: 1.0, Branch.HARDER: 1.0, Branch.SIMPLER: 0.0, Branch.RETRY: 0.5}
FLAWLESS_REWARD = 0.5


@dataclass(frozen=True, slots=True)
class Node:
    depth: int = 0
    branch: Branch = Branch.ROOT

    @property
    def first_try(self) -> bool:
        return self.branch in (Branch.ROOT, Branch.HARDER)

    def worth(self, tree_depth: int) -> float:
        if not tree_depth:
            return 1.0
        return _WORTH[self.branch] * (1 - FLAWLESS_REWARD) / (tree_depth + 1)

    def after(self, solved: bool, tree_depth: int) -> "Node | None":
        """The next node, or None where the episode ends."""
        if self.branch is Branch.SIMPLER:
            return Node(self.depth, Branch.RETRY)
        if solved:
            return Node(self.depth + 1, Branch.HARDER) if self.depth < tree_depth else None
        return Node(self.depth, Branch.SIMPLER) if tree_depth and self.first_try else None

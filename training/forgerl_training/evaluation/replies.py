"""Counting the replies that a model did not finish."""

from dataclasses import dataclass

from forgerl import Rollout


@dataclass
class ReplyCounts:
    """A model's replies. `empty` counts those that are blank although they were not cut off."""

    replies: int = 0
    cut_off: int = 0
    empty: int = 0

    def add(self, text: str, cut_off: bool) -> None:
        self.replies += 1
        self.cut_off += cut_off
        self.empty += not (cut_off or text.strip())

    def add_all(self, rollout: Rollout) -> None:
        for turn in rollout.turns:
            self.add(turn.decision.action, turn.decision.cut_off)

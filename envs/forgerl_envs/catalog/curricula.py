"""What the server and the trainer both know of curricula: the rules, and the file."""

from dataclasses import dataclass

FILE_NAME = "curriculum.sqlite3"


@dataclass(frozen=True)
class Rules:
    promote_at: float = 0.70
    demote_at: float = 0.25
    window: int = 32
    """In distinct problems, however many episodes each was played in."""
    easier_share: float = 0.15

    def move(self, problems: int, rate: float) -> int:
        """Up, down or neither, at this mean success over so many problems."""
        if problems < self.window:
            return 0
        return 1 if rate >= self.promote_at else -1 if rate <= self.demote_at else 0

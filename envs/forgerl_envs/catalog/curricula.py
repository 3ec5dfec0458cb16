"""What the server and the trainer both know of curricula: the rules, and the file."""

from dataclasses import dataclass

FILE_NAME = "curriculum.sqlite3"


@dataclass(frozen=True)
class Rules:
    promote_at: float = 0.70
    demote_at: float = 0.25
    window: int = 32
    easier_share: float = 0.15

    def move(self, recent: str) -> int:
        if len(recent) < self.window:
            return 0
        rate = recent.count("1") / len(recent)
        return 1 if rate >= self.promote_at else -1 if rate <= self.demote_at else 0

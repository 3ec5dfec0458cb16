"""What a model did, in the form that training scores again."""

from dataclasses import dataclass

Tokens = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Decision:
    """One reply to one prompt: `text` is either one of `moves`, or was written as `tokens`."""

    prompt: Tokens
    text: str
    moves: tuple[str, ...] = ()
    tokens: Tokens = ()

    @property
    def length(self) -> int:
        """Its terms in the loss: one for a choice, none for a forced move, one a written token."""
        return len(self.tokens) or int(len(self.moves) > 1)


@dataclass(frozen=True, slots=True)
class Sample:
    """A decision to learn from. It is made more likely if its advantage is positive."""

    decision: Decision
    advantage: float

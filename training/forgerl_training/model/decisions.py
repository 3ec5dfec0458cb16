"""What a model did, in the form that training scores again."""

from dataclasses import dataclass, field

from forgerl_training.sampling import Tokens

__all__ = ["Decision", "Sample", "Tokens"]


@dataclass(frozen=True, slots=True)
class Decision:
    """One reply to one prompt: `text` is either one of `moves`, or was written as `tokens`."""

    prompt: Tokens
    """In a conversation, all of it so far."""
    text: str
    moves: tuple[str, ...] = ()
    tokens: Tokens = ()
    log_probs: tuple[float, ...] = field(default=(), compare=False)
    """The sampler's, for each of `tokens`. Empty where they were not drawn at random."""
    cut_off: bool = False
    """It ran out of tokens. If that was inside its reasoning, `text` is empty."""

    @property
    def length(self) -> int:
        """Its terms in the loss: one for a choice, none for a forced move, one a written token."""
        return len(self.tokens) or int(len(self.moves) > 1)


@dataclass(frozen=True, slots=True)
class Sample:
    """A decision to learn from. It is made more likely if its advantage is positive."""

    decision: Decision
    advantage: float

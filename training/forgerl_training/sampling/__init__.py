"""A sampler turns token ids into token ids with log-probabilities. The learner never generates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from forgerl.chat import Tokens
from forgerl_envs.keyed import Key

__all__ = ["Completion", "Request", "Sampler", "Tokens"]


@dataclass(frozen=True, slots=True)
class Request:
    prompt: Tokens
    key: Key
    """All the randomness of its reply, which so does not depend on the rest of the batch."""
    max_tokens: int
    continues: bool = False
    """Whether a later prompt will begin with this one and its reply, as in a conversation."""


@dataclass(frozen=True, slots=True)
class Completion:
    tokens: Tokens
    """The last is an end token, unless the reply was cut off."""
    log_probs: tuple[float, ...]
    """Of each token, in the distribution that it was drawn from."""


class Sampler(Protocol):
    def sample(self, requests: Sequence[Request], temperature: float) -> list[Completion]:
        """From the model's whole distribution, with no filter. Temperature 0 is greedy."""

    def clear_cache(self) -> None:
        """Drop cached activations. Call it after the weights change."""

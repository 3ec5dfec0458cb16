"""Choice among legal moves, as decoding that may only spell one of them.

Where the moves' tokens part ways, the model's probabilities are renormalised over the tokens
that continue a legal move. A move's probability is the product along its path, so the moves sum
to one whatever their lengths, and tokens that leave no choice are never computed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from forgerl.chat import Tokens


@dataclass(frozen=True)
class MoveTree:
    forks: tuple[Tokens, ...]
    """Each beginning after which more than one token is legal."""
    options: tuple[Tokens, ...]
    """The legal tokens at each fork."""
    routes: torch.Tensor
    """`routes[move, option]` is 1 where the move takes that option, counted over all forks."""

    @classmethod
    def grow(cls, moves: Sequence[Tokens]) -> "MoveTree":
        """Each move ends in the end token, so that none is the beginning of another."""
        following: dict[Tokens, dict[int, None]] = {}
        for move in moves:
            for length, token in enumerate(move):
                following.setdefault(move[:length], {})[token] = None
        forks = {path: tuple(tokens) for path, tokens in following.items() if len(tokens) > 1}
        edges = [(*path, token) for path, tokens in forks.items() for token in tokens]
        routes = [[float(move[: len(edge)] == edge) for edge in edges] for move in moves]
        return cls(tuple(forks), tuple(forks.values()), torch.tensor(routes))

    def log_probs(self, logits: torch.Tensor, columns: Mapping[int, int]) -> torch.Tensor:
        """Of each move, from a row of logits for each fork, and the column of each token."""
        taken = [
            row[[columns[token] for token in tokens]].log_softmax(0)
            for row, tokens in zip(logits, self.options, strict=True)
        ]
        return self.routes.to(logits.device) @ torch.cat(taken)

"""Reading logits out of a model."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import torch

from forgerl.chat import Tokens


class Query(NamedTuple):
    """Asks for the logits that follow each of the `last` final tokens."""

    tokens: Tokens
    last: int = 1


class Reader(Protocol):
    def logits(self, queries: Sequence[Query], vocabulary: Sequence[int] | None) -> torch.Tensor:
        """A float32 row for each position asked for; a column for each token of `vocabulary`."""

    def cost(self, tokens: Tokens, previous: Tokens) -> int:
        """The tokens that reading `tokens` adds to a pass that already reads `previous`."""

    def clear_cache(self) -> None:
        """Drop cached activations. Call it after the weights change."""


def longest_extensions(sequences: Iterable[Tokens]) -> dict[Tokens, Tokens]:
    """For each sequence, one that begins with it and is the beginning of no other.

    Reading those reads all. So the turns of a conversation are read once, as one sequence.
    """
    found: dict[Tokens, Tokens] = {}
    longest: Tokens = ()
    for tokens in sorted(set(sequences), reverse=True):
        longest = found[tokens] = longest if longest[: len(tokens)] == tokens else tokens
    return found


class PaddedReader:
    """Plain rows, through the model's own forward pass. It suits any model.

    Rows are padded on the right, which no earlier token can see. So no mask is needed, and it
    does not matter that Unsloth ignores masks, or that a pad token is also the end token.
    """

    def __init__(self, model: Any, dtype: Any = torch.float32, unsloth: bool = False) -> None:
        self._model = model
        self._dtype = dtype
        self._unsloth = unsloth

    def logits(self, queries: Sequence[Query], vocabulary: Sequence[int] | None) -> torch.Tensor:
        within = longest_extensions(query.tokens for query in queries)
        rows = {tokens: row for row, tokens in enumerate(dict.fromkeys(within.values()))}
        width, device = max(map(len, rows)), self._model.device
        ids = torch.tensor(
            [tokens + (0,) * (width - len(tokens)) for tokens in rows], device=device
        )
        wanted = [
            (rows[within[tokens]], position)
            for tokens, last in queries
            for position in range(len(tokens) - last, len(tokens))
        ]
        in_rows, positions = torch.tensor(wanted, device=device).T
        kept, columns = positions.unique(return_inverse=True)
        if self._unsloth:  # It can only keep a number of final positions.
            kept, columns = width - int(kept[0]), positions - width
        with torch.autocast(device.type, self._dtype, enabled=self._dtype != torch.float32):
            output = self._model(input_ids=ids, logits_to_keep=kept, use_cache=False)
        if not self._unsloth and output.logits.size(1) == width:  # A model that keeps them all.
            columns = positions
        logits = output.logits[in_rows, columns]
        return (logits if vocabulary is None else logits[:, list(vocabulary)]).float()

    def cost(self, tokens: Tokens, previous: Tokens) -> int:
        return max(len(tokens), len(previous))

    def clear_cache(self) -> None:
        """Nothing is kept between passes."""

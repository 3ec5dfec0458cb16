"""Reading logits out of a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch

from forgerl_training.model.decisions import Tokens


class Query(NamedTuple):
    """Asks for the logits that follow each of the `last` final tokens."""

    tokens: Tokens
    last: int = 1


class Reader(Protocol):
    def logits(self, queries: Sequence[Query], vocabulary: Sequence[int] | None) -> torch.Tensor:
        """A float32 row for each position asked for; a column for each token of `vocabulary`."""

    def cost(self, tokens: Tokens, previous: Tokens) -> int:
        """The tokens that reading `tokens` adds to a pass that already reads `previous`."""

    def forget(self) -> None:
        """The adapter's weights have changed."""


class PaddedReader:
    """One row a query, through the model's own forward pass. It suits any model.

    Rows are padded on the right, which no earlier token can see. So no mask is needed, and it
    does not matter that Unsloth ignores masks, or that a pad token is also the end token.
    """

    def __init__(self, model: Any) -> None:
        self._model = model

    def logits(self, queries: Sequence[Query], vocabulary: Sequence[int] | None) -> torch.Tensor:
        width = max(len(query.tokens) for query in queries)
        first = min(len(query.tokens) - query.last for query in queries)
        rows = [query.tokens + (0,) * (width - len(query.tokens)) for query in queries]
        device, dtype = self._model.device, self._model.get_input_embeddings().weight.dtype
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            output = self._model(
                input_ids=torch.tensor(rows, device=device),
                logits_to_keep=width - first,
                use_cache=False,
            )
        kept = output.logits[:, first - width :]
        wanted = torch.zeros(kept.shape[:2], dtype=torch.bool)
        for row, query in enumerate(queries):
            end = len(query.tokens) - first
            wanted[row, end - query.last : end] = True
        logits = kept[wanted.to(device)]
        return (logits if vocabulary is None else logits[:, list(vocabulary)]).float()

    def cost(self, tokens: Tokens, previous: Tokens) -> int:
        return max(len(tokens), len(previous))

    def forget(self) -> None:
        """Nothing is kept between passes."""

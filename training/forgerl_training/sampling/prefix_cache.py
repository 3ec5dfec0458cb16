"""The keys and values of sequences that were read, for later ones that begin the same way."""

from bisect import bisect, insort
from collections.abc import Sequence
from typing import Any

import torch

from forgerl_training.sampling import Tokens


def shared_length(first: Tokens, second: Tokens) -> int:
    if first == second[: len(first)]:
        return len(first)
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, len(second))


class PrefixCache:
    """Past `capacity` bytes, the oldest sequences leave.

    It keeps nothing of a model with sliding windows or recurrent layers, whose state cannot be
    cut back to a prefix.
    """

    def __init__(self, capacity: float) -> None:
        self._capacity = capacity
        self.clear()

    def __bool__(self) -> bool:
        return bool(self._sorted)

    def clear(self) -> None:
        # Keys and values, each as [layer, head, position, feature].
        self._states: dict[Tokens, list[torch.Tensor]] = {}
        self._sorted: list[Tokens] = []
        self._bytes = 0

    def known(self, tokens: Tokens) -> int:
        """How many of the first tokens need no reading."""
        return shared_length(self._nearest(tokens), tokens)

    def keep(self, tokens: Tokens, cache: Any, row: int) -> None:
        """`tokens` are the last in that row of a transformers cache."""
        if self.known(tokens) == len(tokens) or not _is_plain(cache):
            return
        states = [
            torch.stack([getattr(layer, part)[row, :, -len(tokens) :] for layer in cache.layers])
            for part in ("keys", "values")
        ]
        self.store(tokens, states)

    def states(self, prefix: Tokens) -> list[torch.Tensor]:
        """The keys and values of tokens that are all known."""
        return [state[:, :, : len(prefix)] for state in self._states[self._nearest(prefix)]]

    def store(self, tokens: Tokens, states: list[torch.Tensor]) -> None:
        """Keep the keys and values of tokens that are not all known."""
        nearest = self._nearest(tokens)
        if nearest and nearest == tokens[: len(nearest)]:
            self._drop(nearest)
        self._states[tokens] = states
        insort(self._sorted, tokens)
        self._bytes += sum(state.nbytes for state in self._states[tokens])
        while self._bytes > self._capacity:
            self._drop(next(iter(self._states)))

    def assemble(self, prefixes: Sequence[Tokens]) -> Any:
        """A transformers cache with a row for each known prefix, padded on the left."""
        from transformers import DynamicCache

        width = max(map(len, prefixes))
        keys, values = (
            like.new_zeros(like.size(0), len(prefixes), like.size(1), width, like.size(3))
            for like in next(iter(self._states.values()))
        )
        for row, prefix in enumerate(prefixes):
            for batch, state in zip((keys, values), self.states(prefix), strict=True):
                batch[:, row, :, width - len(prefix) :] = state
        cache = DynamicCache()
        for layer in range(len(keys)):
            cache.update(keys[layer], values[layer], layer)
        return cache

    def _nearest(self, tokens: Tokens) -> Tokens:
        """In sorted order, the longest shared prefix is with one of the two neighbours."""
        at = bisect(self._sorted, tokens)
        neighbours = self._sorted[max(at - 1, 0) : at + 1]
        return max(neighbours, key=lambda kept: shared_length(kept, tokens), default=())

    def _drop(self, tokens: Tokens) -> None:
        self._bytes -= sum(state.nbytes for state in self._states.pop(tokens))
        self._sorted.remove(tokens)


def _is_plain(cache: Any) -> bool:
    from transformers import DynamicCache, DynamicLayer

    plain = type(cache) is DynamicCache and {type(layer) for layer in cache.layers} == {
        DynamicLayer
    }
    return plain and len({getattr(layer.keys, "shape", None) for layer in cache.layers}) == 1

"""Reading logits cheaply on a CPU, by never computing a shared prefix twice.

All queries of a pass form one trie, run as a single row in which each token attends to its
ancestors. What the frozen lower layers made of a token is kept for the whole run; what the
adapted top layers made of it is kept until the weights change.

It calls transformers' decoder layers and stands in for their cache. Neither is public, so it is
used only on the releases in `TESTED_RELEASES`.
"""

from collections.abc import Sequence
from importlib import metadata
from typing import Any

import torch

from forgerl.chat import Tokens
from forgerl_training.model.packing import PackedRow, Trie, has_only_full_attention, pack
from forgerl_training.model.reader import Query
from forgerl_training.sampling.prefix_cache import shared_length

TESTED_RELEASES = ("5.17",)
CACHE_BYTES = 2**30


class _Stage:
    """Consecutive layers, and their output, keys and values for each node that they have seen."""

    def __init__(self, layers: Sequence[Any], decoder: Any, capacity: int) -> None:
        self._layers = layers
        self._rotary = decoder.rotary_emb
        self._device = decoder.device
        self._hidden = torch.empty(capacity, decoder.config.hidden_size, device=self._device)
        self._pairs: dict[int, torch.Tensor] = {}
        self.known = torch.zeros(capacity, dtype=torch.bool, device=self._device)

    def compute(self, batch: PackedRow, hidden: torch.Tensor) -> torch.Tensor:
        return self._run(hidden, batch.positions, batch.sees, cache=None)

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def recall(self, batch: PackedRow, hidden: torch.Tensor) -> torch.Tensor:
        new = ~self.known[batch.nodes]
        if new.any():
            self._writing, self._reading = batch.nodes[new], batch.nodes
            output = self._run(hidden[new], batch.positions[new], batch.sees[new], cache=self)
            self._hidden[self._writing] = output
            self.known[self._writing] = True
        return self._hidden[batch.nodes]

    def update(
        self, key: torch.Tensor, value: torch.Tensor, layer: int, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """What an attention layer of transformers calls on its key-value cache."""
        pair = torch.cat([key.to(value.dtype), value]).permute(2, 0, 1, 3)
        if layer not in self._pairs:
            self._pairs[layer] = pair.new_empty(len(self.known), *pair.shape[1:])
        self._pairs[layer][self._writing] = pair
        keys, values = self._pairs[layer][self._reading].permute(1, 2, 0, 3)
        return keys[None], values[None]

    def _run(
        self, hidden: torch.Tensor, positions: torch.Tensor, sees: torch.Tensor, cache: Any
    ) -> torch.Tensor:
        hidden = hidden[None]
        rotation = self._rotary(hidden, positions[None])
        mask = torch.where(sees, 0.0, -torch.inf)[None, None]
        for layer in self._layers:
            hidden = layer(
                hidden, attention_mask=mask, position_embeddings=rotation, past_key_values=cache
            )
        return hidden[0]


class TrieReader:
    @staticmethod
    def suits(model: Any) -> bool:
        release = ".".join(metadata.version("transformers").split(".")[:2])
        frozen_embeddings = not model.get_input_embeddings().weight.requires_grad
        return release in TESTED_RELEASES and has_only_full_attention(model) and frozen_embeddings

    def __init__(self, model: Any, cache_bytes: int = CACHE_BYTES) -> None:
        self._decoder = model.get_decoder()
        self._head = model.get_output_embeddings()
        self._embedding_scale = getattr(model.config, "embedding_multiplier", 1.0)
        self._logit_scale = 1 / getattr(model.config, "logits_scaling", 1.0)
        layers = list(self._decoder.layers)
        adapted = [any(p.requires_grad for p in layer.parameters()) for layer in layers]
        frozen = adapted.index(True) if any(adapted) else len(layers)
        self._layers = layers[:frozen], layers[frozen:]
        pair_bytes = 2 * layers[0].self_attn.k_proj.out_features * self._head.weight.element_size()
        self._capacity = cache_bytes // (len(layers) * pair_bytes + 8 * model.config.hidden_size)
        self._start_over(0)

    def logits(self, queries: Sequence[Query], vocabulary: Sequence[int] | None) -> torch.Tensor:
        batch = self._plant(queries)
        weight = self._head.weight
        # The residual stream stays in float32; only the products take the model's precision.
        hidden = self._decoder.embed_tokens(batch.tokens).float() * self._embedding_scale
        with torch.autocast(weight.device.type, weight.dtype, weight.dtype != torch.float32):
            hidden = self._frozen.recall(batch, hidden)
            through = self._adapted.compute if torch.is_grad_enabled() else self._adapted.recall
            hidden = self._decoder.norm(through(batch, hidden)[batch.wanted])
            hidden = hidden * self._logit_scale
        if vocabulary is None:
            return self._head(hidden.to(weight.dtype)).float()
        return hidden @ weight[list(vocabulary)].float().T

    def cost(self, tokens: Tokens, previous: Tokens) -> int:
        return len(tokens) - shared_length(previous, tokens)

    def clear_cache(self) -> None:
        self._adapted.known.fill_(False)

    def _start_over(self, needed: int) -> None:
        self._capacity = max(self._capacity, needed)
        self._trie: Trie = {}
        self._frozen, self._adapted = (
            _Stage(layers, self._decoder, self._capacity) for layers in self._layers
        )

    def _plant(self, queries: Sequence[Query]) -> PackedRow:
        """Add the queries to the trie, emptying it first if they do not fit."""
        row = pack(queries, self._trie, self._decoder.device)
        if len(self._trie) > self._capacity:
            self._start_over(len(row.nodes))
            return self._plant(queries)
        return row

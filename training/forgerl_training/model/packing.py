"""Several sequences as one row, in which what they share stands once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from forgerl.chat import Tokens
from forgerl_training.model.reader import Query
from forgerl_training.sampling.prefix_cache import shared_length

Trie = dict[tuple[int, int], int]
"""The number of each node, by its parent's number and its token."""
_ROOT = -1
# Decoders whose forward pass is only: embed, rotate, attention layers, norm, linear head.
# Granite also scales its embeddings and its logits, and only its smallest models are so plain.
_PLAIN_DECODERS = {"llama", "qwen2", "qwen3", "granitemoehybrid"}


@dataclass(frozen=True)
class PackedRow:
    """The nodes of a trie that one pass reads, parents first. Each attends to its ancestors."""

    nodes: torch.Tensor
    tokens: torch.Tensor
    positions: torch.Tensor
    sees: torch.Tensor
    """`sees[i, j]`: node j is node i or one of its ancestors."""
    wanted: list[int]
    """The places whose logits the queries ask for, in their order."""


def pack(queries: Sequence[Query], trie: Trie, device: Any) -> PackedRow:
    """Add the queries to the trie, and lay out the nodes that they pass through."""
    places: dict[int, int] = {}
    columns: list[tuple[int, int, int]] = []
    parents: list[int] = []
    wanted: list[int] = []
    for query in queries:
        node, path = _ROOT, [_ROOT]
        for position, token in enumerate(query.tokens):
            node = trie.setdefault((node, token), len(trie))
            if node not in places:
                places[node] = len(columns)
                columns.append((node, token, position))
                parents.append(path[-1])
            path.append(places[node])
        wanted += path[-query.last :]
    sees = np.eye(len(columns), dtype=bool)
    for place, parent in enumerate(parents):
        if parent != _ROOT:
            sees[place] |= sees[parent]
    nodes, tokens, positions = torch.tensor(columns, device=device).T
    return PackedRow(nodes, tokens, positions, torch.from_numpy(sees).to(device), wanted)


def has_only_full_attention(model: Any) -> bool:
    """Whether a mask alone decides what each token sees: no window, recurrence or routing."""
    config = model.config
    kinds = set(getattr(config, "layer_types", None) or ()) - {"attention", "full_attention"}
    other = (getattr(config, name, None) for name in ("sliding_window", "num_local_experts"))
    rotary = getattr(model.get_decoder(), "rotary_emb", None) is not None
    return config.model_type in _PLAIN_DECODERS and rotary and not kinds and not any(other)


class PackedReader:
    """One packed row through the model's own forward pass, so a group's prompt is read once.

    It keeps gradient checkpointing. It cannot serve under Unsloth, which ignores masks in training.
    """

    def __init__(self, model: Any, dtype: Any = torch.float32) -> None:
        self._model = model
        self._dtype = dtype

    def logits(self, queries: Sequence[Query], vocabulary: Sequence[int] | None) -> torch.Tensor:
        device = self._model.device
        row = pack(queries, {}, device)
        kept, places = torch.tensor(row.wanted, device=device).unique(return_inverse=True)
        branching = {}
        if int(row.positions[-1]) + 1 < len(row.tokens):  # One sequence needs no mask.
            mask = torch.where(row.sees, 0.0, -torch.inf).to(self._dtype)
            branching = {"attention_mask": mask[None, None], "position_ids": row.positions[None]}
        with torch.autocast(device.type, self._dtype, enabled=self._dtype != torch.float32):
            output = self._model(
                input_ids=row.tokens[None], logits_to_keep=kept, use_cache=False, **branching
            )
        logits = output.logits[0, places]
        return (logits if vocabulary is None else logits[:, list(vocabulary)]).float()

    def cost(self, tokens: Tokens, previous: Tokens) -> int:
        return len(tokens) - shared_length(previous, tokens)

    def clear_cache(self) -> None:
        """Nothing is kept between passes."""

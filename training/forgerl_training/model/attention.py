"""Replacing a model's attention for a while, through transformers' `AttentionInterface`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

Attend = Callable[[int, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]
"""From a layer's number and its scaled queries, keys and values to its output, each as
[head, token, feature]."""

_DELEGATED = "forgerl_delegated"


@contextmanager
def attention_by(model: Any, implementation: str) -> Iterator[None]:
    """Use one of transformers' implementations. transformers 5 has no public getter for it."""
    before = model.config._attn_implementation
    model.set_attn_implementation(implementation)
    try:
        yield
    finally:
        model.set_attn_implementation(before)


@contextmanager
def delegated_attention(model: Any) -> Iterator[None]:
    """A pass reads one row, and its keyword argument `attend` computes all of its attention."""
    from transformers import AttentionInterface

    AttentionInterface.register(_DELEGATED, _delegate)
    with attention_by(model, _DELEGATED):
        yield


def _delegate(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: None,
    *,
    scaling: float,
    attend: Attend,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    query, key = (query[0] * scaling).to(value.dtype), key[0].to(value.dtype)
    return attend(module.layer_idx, query, key, value[0]).transpose(0, 1)[None], None

"""The default `context`: the model's own limit, or less if memory would not hold that much."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from forgerl_training.config import RunConfig

_STEP = 1024
_LEAST, _MOST = 4096, 32768
_MEMORY_SHARE = {"cuda": 0.85, "mps": 0.5, "cpu": 0.6}
"""Of the device's whole memory, and not of what is free, so that it is the same in every run."""


def default_context(config: RunConfig, architecture: Any, trainable: bool) -> int:
    """The longest sequence that one pass can take, by an estimate from the model's shape.

    `architecture` is the model's transformers config.
    """
    shape = architecture.get_text_config()
    limit = getattr(shape, "max_position_embeddings", None) or _MOST
    width, depth, vocabulary = shape.hidden_size, shape.num_hidden_layers, shape.vocab_size
    inner = getattr(shape, "intermediate_size", None)
    inner = inner if isinstance(inner, int) else 4 * width
    full = trainable and config.finetune == "full"
    weight_bytes = 16 if full else 0.6 if config.load_in_4bit else _itemsize(config)
    weights = weight_bytes * (depth * width * (3 * width + 3 * inner) + vocabulary * width)
    one_layer = 4 * (12 * width + 5 * inner)
    per_token = 2 * one_layer + 2 * depth * width
    if trainable:
        # On CUDA, gradient checkpointing keeps only each layer's input.
        kept = 0 if config.device == "cuda" else depth if full else config.lora.layers or depth
        per_token += min(kept, depth) * one_layer + 6 * vocabulary  # The last is for the logits.
    room = (_MEMORY_SHARE[config.device] * _memory(config.device) - weights) / per_token
    return int(min(limit, _MOST, max(_LEAST, room // _STEP * _STEP)))


def _itemsize(config: RunConfig) -> int:
    return int(getattr(torch, config.precision).itemsize)


def _memory(device: str) -> int:
    if device == "cuda":
        return int(torch.cuda.mem_get_info()[1])
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # A container's limit, if there is one.
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total

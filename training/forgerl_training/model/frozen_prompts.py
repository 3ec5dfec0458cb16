"""Prompts as the model reads them without its adapter. No training step outdates the result."""

from copy import deepcopy
from typing import Any

import torch
from torch.nn.functional import pad, scaled_dot_product_attention

from forgerl.chat import Tokens
from forgerl_training.config import RunConfig
from forgerl_training.model.attention import delegated_attention
from forgerl_training.model.backend import cpu_has
from forgerl_training.sampling.prefix_cache import PrefixCache


class FrozenPrompts:
    """It keeps what it has read, up to `cache_gib`."""

    def __init__(self, model: Any, config: RunConfig) -> None:
        self._dtype = getattr(torch, config.precision)
        rounded = config.prompts_in_8bit and config.device == "cpu"
        self._kept_as = torch.float16 if rounded and self._dtype == torch.float32 else self._dtype
        # Without these instructions, 8-bit products gain nothing.
        self._decoder = _without_adapter(model.get_decoder(), rounded and cpu_has("avx512_vnni"))
        self._cache = PrefixCache(config.cache_gib * 2**30)

    def states(self, tokens: Tokens) -> list[torch.Tensor]:
        """Their keys and values, each as [layer, head, position, feature]."""
        known = self._cache.known(tokens)
        states = self._cache.states(tokens[:known]) if known else []
        if known < len(tokens):
            states = self._read(tokens, known, states)
            self._cache.store(tokens, states)
        return [state.to(self._dtype) for state in states]

    def _read(self, tokens: Tokens, known: int, past: list[torch.Tensor]) -> list[torch.Tensor]:
        states: list[torch.Tensor] = []
        depth, device = len(self._decoder.layers), self._decoder.device

        def attend(layer: int, query: torch.Tensor, *pair: torch.Tensor) -> torch.Tensor:
            if past:
                pair = tuple(
                    torch.cat([p[layer].to(n), n], 1) for p, n in zip(past, pair, strict=True)
                )
            if not states:
                states.extend(new.new_empty(depth, *new.shape, dtype=self._kept_as) for new in pair)
            for state, new in zip(states, pair, strict=True):
                state[layer] = new
            return _causal_attention(query, *pair)

        with torch.no_grad(), delegated_attention(self._decoder):
            self._decoder(
                input_ids=torch.tensor([tokens[known:]], device=device),
                position_ids=torch.arange(known, len(tokens), device=device)[None],
                use_cache=False,
                attend=attend,
            )
        return states


def _causal_attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """The queries are those of the last positions."""
    new, known = query.size(1), key.size(1) - query.size(1)
    if known < new:  # The kernel for a plain triangle is the quicker even with some empty queries.
        query, options = pad(query, (0, 0, known, 0)), {"is_causal": True}
    else:
        options = {"attn_mask": query.new_ones(new, known + new, dtype=torch.bool).tril(known)}
    inputs = query[None], key[None], value[None]
    return scaled_dot_product_attention(*inputs, scale=1.0, enable_gqa=True, **options)[0, :, -new:]


def _without_adapter(decoder: Any, in_8bit: bool) -> Any:
    """A copy that shares the decoder's weights, other than those that it rounds."""
    from peft.tuners.lora import LoraLayer

    shared: dict[int, Any] = {id(weight): weight for weight in decoder.parameters()}
    for module in decoder.modules():
        plain = module.get_base_layer() if isinstance(module, LoraLayer) else module
        if isinstance(plain, torch.nn.Linear) and not plain.weight.requires_grad:
            rounds = in_8bit and type(plain) is torch.nn.Linear
            if id(plain) not in shared:
                shared[id(plain)] = _Int8Linear(plain) if rounds else plain
            shared[id(module)] = shared[id(plain)]
    return deepcopy(decoder, shared).eval()


class _Int8Linear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer that rounds each row of its weight, and each token's input, to 8 bits."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        weight, scale = _rounded(linear.weight)
        self._weight, self._scale, self._bias = weight.T.contiguous(), scale.T, linear.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows, scale = _rounded(inputs[0])
        # torch 2.13 has no public product of 8-bit matrices that takes a scale for each token.
        output = torch._int_mm(rows, self._weight).float().mul_(scale).mul_(self._scale)
        return (output if self._bias is None else output + self._bias).to(inputs.dtype)[None]


def _rounded(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """8-bit rows, and the scale of each."""
    scale = torch.maximum(rows.amax(1, True), -rows.amin(1, True)).float().clamp(min=1e-12) / 127
    return (rows / scale).round_().to(torch.int8), scale

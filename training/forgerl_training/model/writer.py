"""Free generation, in batches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig
from forgerl_training.model.decisions import Decision, Tokens
from forgerl_training.model.text import Chat

# Without gradients, this many times `batch_tokens` fit in memory.
_ROOM = 16


class Writer:
    def __init__(self, model: Any, chat: Chat, config: RunConfig, share_prompts: bool) -> None:
        """With `share_prompts`, equal prompts in a batch are read once."""
        self._model = model
        self._chat = chat
        self._config = config
        self._share_prompts = share_prompts
        declared = model.generation_config.eos_token_id or []
        declared = [declared] if isinstance(declared, int) else declared
        self._ends = sorted({chat.tokenizer.eos_token_id, *declared})

    def write(
        self, prompts: Sequence[Tokens], key: Key, temperature: float, max_tokens: int
    ) -> list[Decision]:
        if not prompts:
            return []
        longest = max(map(len, prompts))
        size = max(1, _ROOM * self._config.batch_tokens // (longest + max_tokens))
        order = sorted(range(len(prompts)), key=lambda index: (len(prompts[index]), prompts[index]))
        replies: dict[int, Tokens] = {}
        torch.manual_seed(key.below(2**63))
        with torch.no_grad(), self._inferring():
            for start in range(0, len(order), size):
                run = order[start : start + size]
                written = self._generate([prompts[i] for i in run], temperature, max_tokens)
                replies.update(zip(run, written, strict=True))
        return [
            Decision(prompt, self._chat.text(replies[index]), tokens=replies[index])
            for index, prompt in enumerate(prompts)
        ]

    def _generate(
        self, prompts: Sequence[Tokens], temperature: float, max_tokens: int
    ) -> Iterator[Tokens]:
        width, pad = max(map(len, prompts)), self._chat.tokenizer.pad_token_id
        device = self._model.device
        ids = torch.tensor([(pad,) * (width - len(p)) + p for p in prompts], device=device)
        mask = torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts], device=device)
        # The loss assumes the model's own distribution, so its preferred filters are switched off.
        options: dict[str, Any] = {"do_sample": temperature > 0, "repetition_penalty": 1.0}
        if temperature > 0:
            options |= {"temperature": temperature, "top_k": 0, "top_p": 1.0}
        if self._share_prompts and width > 1 and len(set(prompts)) < len(prompts):
            options["past_key_values"] = self._read_once(prompts, ids[:, :-1], mask[:, :-1])
        output = self._model.generate(
            input_ids=ids,
            attention_mask=mask,
            max_new_tokens=min(max_tokens, self._config.context - width),
            eos_token_id=self._ends,
            pad_token_id=pad,
            use_cache=True,
            **options,
        )
        for row in output[:, width:].tolist():
            end = next((i for i, token in enumerate(row) if token in self._ends), len(row))
            yield tuple(row[: end + 1])

    def _read_once(self, prompts: Sequence[Tokens], ids: torch.Tensor, mask: torch.Tensor) -> Any:
        rows = {prompt: row for row, prompt in enumerate(prompts)}
        ids, mask = ids[list(rows.values())], mask[list(rows.values())]
        positions = (mask.cumsum(1) - 1).clamp(min=0)
        decoder = self._model.get_decoder()
        output = decoder(input_ids=ids, attention_mask=mask, position_ids=positions, use_cache=True)
        places = [list(rows).index(prompt) for prompt in prompts]
        output.past_key_values.batch_select_indices(torch.tensor(places, device=ids.device))
        return output.past_key_values

    @contextmanager
    def _inferring(self) -> Iterator[None]:
        model, training = self._model, self._model.training
        unsloth = self._config.backend == "unsloth"
        (model.for_inference if unsloth else model.eval)()
        try:
            yield
        finally:
            if training and unsloth:
                model.for_training(use_gradient_checkpointing=self._config.device == "cuda")
            elif training:
                model.train()

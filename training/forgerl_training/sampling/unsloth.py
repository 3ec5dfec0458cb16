"""`sampler: local` under Unsloth, whose key-value cache is its own and only serves `generate`."""

from collections.abc import Collection, Sequence
from typing import Any

import torch

from forgerl_training.config import RunConfig
from forgerl_training.sampling import Completion, Request
from forgerl_training.sampling.drafts import Draft, batches, draw, pad_left


class UnslothSampler:
    def __init__(self, model: Any, config: RunConfig, ends: Collection[int]) -> None:
        self._model = model
        self._config = config
        self._ends = ends

    def sample(self, requests: Sequence[Request], temperature: float) -> list[Completion]:
        drafts = [Draft(request, self._ends) for request in requests]
        training = self._model.training
        self._model.for_inference()
        try:
            for batch in batches(drafts, self._config.batch_tokens):
                self._complete(batch, temperature)
        finally:
            if training:
                self._model.for_training(use_gradient_checkpointing=self._config.device == "cuda")
        return [draft.completion() for draft in drafts]

    def clear_cache(self) -> None:
        """Nothing is kept between calls."""

    def _complete(self, drafts: Sequence[Draft], temperature: float) -> None:
        from transformers import LogitsProcessorList

        def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            """Leaves greedy decoding only the token that was drawn."""
            tokens = draw(drafts, logits, list(range(len(drafts))), temperature)
            return torch.full_like(logits, -torch.inf).scatter(1, tokens, 0.0)

        ids, mask = pad_left([draft.prompt for draft in drafts], self._model.device)
        self._model.generate(
            input_ids=ids,
            attention_mask=mask,
            logits_processor=LogitsProcessorList([choose]),
            do_sample=False,
            repetition_penalty=1.0,
            max_new_tokens=min(
                max(draft.max_tokens for draft in drafts), (self._config.context or 0) - ids.size(1)
            ),
            max_length=None,  # Unsloth sets one, and transformers would warn of it at each call.
            eos_token_id=sorted(self._ends),
            use_cache=True,
        )

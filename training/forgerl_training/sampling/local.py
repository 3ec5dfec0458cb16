"""`sampler: local`: the model in this process, through its forward pass and key-value cache.

Equal sequences share a row of the batch, and a finished reply leaves it. What has been read with
the present weights is kept, so a conversation's next turn reads only its new tokens,
and a short reply to a prompt that comes again needs no pass at all.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from forgerl_training.config import RunConfig
from forgerl_training.sampling import Completion, Request, Tokens
from forgerl_training.sampling.drafts import Draft, batches, draw, pad_left
from forgerl_training.sampling.prefix_cache import PrefixCache, shared_length

# A pass of its own costs about as much as reading this many more tokens.
_PASS_TOKENS = 16
# Logits are kept for this many first tokens of a reply, and for this many sequences.
_KEPT_TOKENS, _KEPT_LOGITS = 4, 512


class LocalSampler:
    def __init__(self, model: Any, config: RunConfig, ends: Collection[int]) -> None:
        self._model = model
        self._config = config
        self._ends = ends
        self._prefixes = PrefixCache(config.cache_gib * 2**30)
        self._logits: dict[Tokens, torch.Tensor] = {}

    def sample(self, requests: Sequence[Request], temperature: float) -> list[Completion]:
        drafts = [Draft(request, self._ends) for request in requests]
        dtype = getattr(torch, self._config.precision)
        autocast = torch.autocast(self._model.device.type, dtype, dtype != torch.float32)
        with torch.no_grad(), autocast, evaluating(self._model):
            while known := [d for d in drafts if not d.done and d.sequence in self._logits]:
                places: dict[Tokens, int] = {}
                rows = [places.setdefault(draft.sequence, len(places)) for draft in known]
                draw(known, torch.stack([self._logits[each] for each in places]), rows, temperature)
            for batch in batches([d for d in drafts if not d.done], self._config.batch_tokens):
                self._complete(batch, temperature)
        return [draft.completion() for draft in drafts]

    def clear_cache(self) -> None:
        self._prefixes.clear()
        self._logits.clear()

    def _complete(self, drafts: list[Draft], temperature: float) -> None:
        prompts = list(dict.fromkeys(draft.sequence for draft in drafts))
        self._read_ahead(prompts)
        logits, cache, mask = self._read(prompts)
        rows = [prompts.index(draft.sequence) for draft in drafts]
        while True:
            self._keep_logits(drafts, rows, logits)
            draw(drafts, logits, rows, temperature)
            going_on: dict[Draft, tuple[int, int]] = {}
            for draft, row in zip(drafts, rows, strict=True):
                if not draft.done:
                    going_on[draft] = row, draft.tokens[-1]
                elif draft.continues:
                    self._prefixes.keep(draft.sequence[:-1], cache, row)
            if not going_on:
                return
            branches = list(dict.fromkeys(going_on.values()))
            drafts, rows = list(going_on), [branches.index(each) for each in going_on.values()]
            parents, tokens = torch.tensor(branches, device=mask.device).T
            if [row for row, _ in branches] != list(range(len(mask))):
                cache.reorder_cache(parents)
            mask = torch.nn.functional.pad(mask[parents], (0, 1), value=1)
            logits, cache = self._forward(tokens[:, None], mask, cache)

    def _keep_logits(self, drafts: list[Draft], rows: list[int], logits: torch.Tensor) -> None:
        for row, draft in dict(zip(rows, drafts, strict=True)).items():
            if len(draft.tokens) < _KEPT_TOKENS and len(self._logits) < _KEPT_LOGITS:
                self._logits[draft.sequence] = logits[row].clone()

    def _read_ahead(self, prompts: Sequence[Tokens]) -> None:
        """Read what all prompts share once, and the rest in passes that need little padding."""
        common = min(prompts)[: shared_length(min(prompts), max(prompts))]
        if len(prompts) > 1 and self._unread(common) > _PASS_TOKENS:
            self._read([common])
        passes: list[list[Tokens]] = []
        limit = 0.0
        for unread, prompt in sorted((self._unread(prompt), prompt) for prompt in prompts):
            if unread > limit:
                passes.append([])
                limit = 1.25 * unread + _PASS_TOKENS
            passes[-1].append(prompt)
        if len(passes) > 1 and self._prefixes:
            for similar in passes:
                if self._unread(similar[-1]) > 1:
                    self._read(similar)

    def _unread(self, prompt: Tokens) -> int:
        """The last token is always read, for its logits."""
        return max(1, len(prompt) - self._prefixes.known(prompt))

    def _read(self, prompts: Sequence[Tokens]) -> tuple[torch.Tensor, Any, torch.Tensor]:
        """The logits after each prompt, the cache that holds them all, and its attention mask."""
        ids, mask = pad_left(prompts, self._model.device)
        new = max(map(self._unread, prompts))
        known = [prompt[:-new] for prompt in prompts]
        cache = self._prefixes.assemble(known) if any(known) else None
        logits, cache = self._forward(ids[:, -new:], mask, cache)
        for row, prompt in enumerate(prompts):
            self._prefixes.keep(prompt, cache, row)
        return logits, cache, mask

    def _forward(self, ids: torch.Tensor, mask: torch.Tensor, cache: Any) -> tuple[Any, Any]:
        output = self._model(
            input_ids=ids,
            attention_mask=mask,
            position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, -ids.size(1) :],
            past_key_values=cache,
            use_cache=True,
            logits_to_keep=1,
        )
        return output.logits[:, -1], output.past_key_values


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Gradient checkpointing turns the cache off while a model is in training mode."""
    training = [module for module in model.modules() if module.training]
    model.eval()
    try:
        yield
    finally:
        for module in training:
            module.training = True

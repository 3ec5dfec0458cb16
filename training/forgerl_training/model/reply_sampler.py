"""`sampler: local` for an adapter that acts on replies alone. It shares the learner's prompts."""

from collections.abc import Collection, Sequence

import torch

from forgerl_training.config import RunConfig
from forgerl_training.model.attention import delegated_attention
from forgerl_training.model.packing import Trie
from forgerl_training.model.reply_only import ReplyReader
from forgerl_training.sampling import Completion, Request, Tokens
from forgerl_training.sampling.drafts import Draft, batches, draw
from forgerl_training.sampling.local import evaluating


class ReplySampler:
    def __init__(self, reader: ReplyReader, config: RunConfig, ends: Collection[int]) -> None:
        self._reader = reader
        self._config = config
        self._ends = ends

    def sample(self, requests: Sequence[Request], temperature: float) -> list[Completion]:
        drafts, model = [Draft(request, self._ends) for request in requests], self._reader.model
        with torch.no_grad(), evaluating(model), delegated_attention(model):
            for batch in batches(drafts, self._config.batch_tokens):
                self._complete(batch, temperature)
        return [draft.completion() for draft in drafts]

    def clear_cache(self) -> None:
        """Nothing that is kept depends on the adapter."""

    def _complete(self, drafts: Sequence[Draft], temperature: float) -> None:
        groups = [
            _Group(self._reader, prompt, [draft for draft in drafts if draft.prompt == prompt])
            for prompt in dict.fromkeys(draft.prompt for draft in drafts)
        ]
        while groups := [group for group in groups if group.advance()]:
            places: list[int] = []
            start = 0
            for group in groups:
                places += [start + place for place in group.places]
                start += len(group.branches.tokens)
            wanted, rows = torch.tensor(places).unique(return_inverse=True)
            logits = self._reader.read([group.branches for group in groups], wanted)
            going_on = [draft for group in groups for draft in group.drafts]
            draw(going_on, logits, rows.tolist(), temperature)


class _Group:
    """The drafts of one prompt, as paths in a trie, so that equal beginnings are read once."""

    def __init__(self, reader: ReplyReader, prompt: Tokens, drafts: list[Draft]) -> None:
        frozen = reader.frozen_part(prompt)
        self.branches = reader.branches(frozen)
        self.drafts = drafts
        self.places: list[int] = []
        """Of each draft's last token, among the tokens that the next pass reads."""
        self._invocation = prompt[len(frozen) :]
        self._device = reader.model.device
        self._trie: Trie = {}
        self._paths: dict[Draft, list[int]] = {draft: [] for draft in drafts}

    def advance(self) -> bool:
        """Give the branches the tokens that are still unread. False once all drafts are done."""
        self.drafts, start = [draft for draft in self.drafts if not draft.done], len(self._trie)
        new: dict[int, tuple[int, list[int]]] = {}
        for draft in self.drafts:
            path = self._paths[draft]
            for token in (*self._invocation, *draft.tokens)[len(path) :]:
                path.append(
                    self._trie.setdefault((path[-1] if path else -1, token), len(self._trie))
                )
                new[path[-1]] = token, path.copy()
        if new:
            sees = torch.zeros(len(new), len(self._trie), dtype=torch.bool, device=self._device)
            for row, (_, path) in zip(sees, new.values(), strict=True):
                row[path] = True
            columns = [(token, len(path) - 1) for token, path in new.values()]
            tokens, depths = torch.tensor(columns, device=self._device).T
            self.branches.extend(tokens, depths, sees)
            self.places = [self._paths[draft][-1] - start for draft in self.drafts]
        return bool(new)

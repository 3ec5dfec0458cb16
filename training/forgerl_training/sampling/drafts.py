"""Replies in progress, and drawing their next tokens."""

from collections.abc import Collection, Iterator, Sequence

import torch

from forgerl_training.sampling import Completion, Request, Tokens

# Without gradients, this many times `batch_tokens` fit in memory.
_ROOM = 16


class Draft:
    def __init__(self, request: Request, ends: Collection[int]) -> None:
        self.prompt = request.prompt
        self.max_tokens = request.max_tokens
        self.continues = request.continues
        self.tokens: list[int] = []
        self.rng = request.key.rng()
        self.done = False
        self._ends = ends
        self._log_probs: list[float] = []

    @property
    def sequence(self) -> Tokens:
        return (*self.prompt, *self.tokens)

    def add(self, token: int, log_prob: float) -> None:
        if not self.done:
            self.tokens.append(token)
            self._log_probs.append(log_prob)
            self.done = token in self._ends or len(self.tokens) >= self.max_tokens

    def completion(self) -> Completion:
        return Completion(tuple(self.tokens), tuple(self._log_probs))


def draw(
    drafts: Sequence[Draft], logits: torch.Tensor, rows: list[int], temperature: float
) -> torch.Tensor:
    """Add a token to each draft, from the row of `logits` that it has in `rows`. Returns them."""
    table = (logits.float() / (temperature or 1.0)).log_softmax(1)
    if temperature:
        edges = table.exp().cumsum(1)[rows]
        points = edges.new_tensor([[draft.rng.random()] for draft in drafts]) * edges[:, -1:]
        tokens = torch.searchsorted(edges, points).clamp(max=table.size(1) - 1)
    else:
        tokens = table.argmax(1, keepdim=True)[rows]
    log_probs = table[rows, tokens[:, 0]].tolist()
    for draft, token, log_prob in zip(drafts, tokens[:, 0].tolist(), log_probs, strict=True):
        draft.add(token, log_prob)
    return tokens


def batches(drafts: Sequence[Draft], batch_tokens: int) -> Iterator[list[Draft]]:
    """Drafts of similar length, as many together as fit in memory."""
    batch: list[Draft] = []
    for draft in sorted(drafts, key=lambda draft: (len(draft.prompt), draft.prompt)):
        width = len(draft.prompt) + draft.max_tokens
        if batch and (len(batch) + 1) * width > _ROOM * batch_tokens:
            yield batch
            batch = []
        batch.append(draft)
    if batch:
        yield batch


def pad_left(rows: Sequence[Sequence[int]], device: torch.device) -> tuple[torch.Tensor, ...]:
    """Token ids, and their attention mask."""
    width = max(map(len, rows))
    ids = [[0] * (width - len(row)) + list(row) for row in rows]
    mask = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
    return torch.tensor(ids, device=device), torch.tensor(mask, device=device)

"""`lora.tokens: reply`: running an adapter that acts from the start of each reply on.

This is PEFT's activated LoRA. A prompt's keys and values do not depend on
the adapter, so it is read once, with no backward pass, and every later pass reads only replies.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch

from forgerl.chat import Chat, Tokens
from forgerl_training.config import RunConfig
from forgerl_training.errors import TrainingError
from forgerl_training.model.attention import delegated_attention
from forgerl_training.model.frozen_prompts import FrozenPrompts
from forgerl_training.model.packing import has_only_full_attention, pack
from forgerl_training.model.reader import Query
from forgerl_training.sampling.prefix_cache import shared_length


def invocation_of(chat: Chat) -> list[int]:
    """The tokens that the chat template puts between a prompt and its reply."""
    first, second = (chat.prompt(text)[::-1] for text in ("A", "7"))
    return list(first[: shared_length(first, second)][::-1])


class Branches:
    """The tokens that follow one prompt. Each attends to all of it, and to its own ancestors."""

    def __init__(self, prompt: Sequence[torch.Tensor]) -> None:
        self._keys, self._values = prompt
        self._earlier: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def extend(self, tokens: torch.Tensor, depths: torch.Tensor, sees: torch.Tensor) -> None:
        """Set what the next pass reads. `sees` has a column for each token so far, these too."""
        self.tokens, self.positions = tokens, depths + self._keys.size(2)
        self._hidden = None if sees.all() else ~sees

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor
    ) -> torch.Tensor:
        """The prompt's keys and values are never copied, nor repeated for each head or reply."""
        if earlier := self._earlier.get(layer):
            key, value = torch.cat([earlier[0], key], 1), torch.cat([earlier[1], value], 1)
        self._earlier[layer] = key, value
        grouped = query.reshape(len(key), -1, query.size(2))
        own = grouped @ key.mT
        if self._hidden is not None:
            own = own.view(len(query), -1, key.size(1)).masked_fill(self._hidden, -torch.inf)
        scores = torch.cat([grouped @ self._keys[layer].mT, own.view(*grouped.shape[:2], -1)], 2)
        weights = scores.softmax(2, torch.float32).to(value.dtype)
        on_prompt, on_own = weights.split([self._keys.size(2), key.size(1)], 2)
        return torch.baddbmm(on_own @ value, on_prompt, self._values[layer]).view(query.shape)


class ReplyReader:
    """A `Reader`. The first position that a query asks for must be its prompt's last."""

    def __init__(self, model: Any, config: RunConfig) -> None:
        if not has_only_full_attention(model):
            kinds = "a Llama, Qwen or Granite model with full attention"
            raise TrainingError(f"`lora.tokens: reply` needs {kinds}.")
        self.model = model
        self._dtype = getattr(torch, config.precision)
        self._invocation = tuple(model.active_peft_config.alora_invocation_tokens)
        self._prompts = FrozenPrompts(model, config)

    def logits(self, queries: Sequence[Query], vocabulary: Sequence[int] | None) -> torch.Tensor:
        groups: list[Branches] = []
        wanted: list[int] = []
        frozen = [self.frozen_part(tokens[: len(tokens) - last + 1]) for tokens, last in queries]
        order = sorted(range(len(queries)), key=frozen.__getitem__)
        for prompt, places in groupby(order, frozen.__getitem__):
            replies = [Query(queries[i].tokens[len(prompt) :], queries[i].last) for i in places]
            row, start = pack(replies, {}, self.model.device), sum(len(g.tokens) for g in groups)
            wanted += [start + place for place in row.wanted]
            groups.append(self.branches(prompt))
            groups[-1].extend(row.tokens, row.positions, row.sees)
        by_query = torch.tensor(wanted).split([queries[index].last for index in order])
        in_order = torch.cat([by_query[place] for place in torch.tensor(order).argsort()])
        with delegated_attention(self.model):
            logits = self.read(groups, in_order)
        return logits if vocabulary is None else logits[:, list(vocabulary)]

    def cost(self, tokens: Tokens, previous: Tokens) -> int:
        return len(tokens) - max(shared_length(previous, tokens), len(self.frozen_part(tokens)))

    def clear_cache(self) -> None:
        """Nothing that is kept depends on the adapter."""

    def frozen_part(self, prompt: Tokens) -> Tokens:
        """What stands before the last invocation, and so is read without the adapter."""
        size = len(self._invocation)
        for start in range(len(prompt) - size, 0, -1):
            if prompt[start : start + size] == self._invocation:
                return prompt[:start]
        raise TrainingError(
            "This adapter acts on replies, and a prompt lacks the tokens that began them in "
            "training. Use the `chat_template_kwargs` that it was trained with."
        )

    def branches(self, frozen: Tokens) -> Branches:
        return Branches(self._prompts.states(frozen))

    def read(self, groups: Sequence[Branches], wanted: torch.Tensor) -> torch.Tensor:
        """The logits at these places among the groups' new tokens. Needs `delegated_attention`."""
        sizes, device = [len(group.tokens) for group in groups], self.model.device

        def attend(layer: int, *inputs: torch.Tensor) -> torch.Tensor:
            parts = zip(groups, *(each.split(sizes, 1) for each in inputs), strict=True)
            return torch.cat([group.attend(layer, *own) for group, *own in parts], 1)

        with torch.autocast(device.type, self._dtype, enabled=self._dtype != torch.float32):
            output = self.model(
                input_ids=torch.cat([group.tokens for group in groups])[None],
                position_ids=torch.cat([group.positions for group in groups])[None],
                alora_offsets=[sum(sizes)],
                logits_to_keep=wanted.to(device),
                use_cache=False,
                attend=attend,
            )
        return output.logits[0].float()

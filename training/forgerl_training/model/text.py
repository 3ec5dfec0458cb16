"""Between text and tokens."""

from functools import lru_cache
from typing import Any

from forgerl_training.errors import TrainingError
from forgerl_training.model.decisions import Tokens

_PLACEHOLDER = "\ue000"


class Chat:
    """A prompt is one user message. Text that spells a special token stays text."""

    def __init__(self, tokenizer: Any, context: int) -> None:
        self.tokenizer = tokenizer
        self._context = context
        self._special = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]
        self.prompt = lru_cache(maxsize=4096)(self._prompt)

    def reply(self, text: str) -> Tokens:
        return (*self._encode(text, literal=True), self.tokenizer.eos_token_id)

    def text(self, tokens: Tokens) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def spans(self, text: str) -> tuple[str, list[tuple[int, int]]]:
        """A prompt in its chat template, and the characters that each of its tokens covers."""
        rendered = self._render(text)
        encoded = self.tokenizer(rendered, add_special_tokens=False, return_offsets_mapping=True)
        return rendered, list(encoded.get("offset_mapping", ()))

    def _prompt(self, text: str) -> Tokens:
        if any(special in text for special in self._special):
            head, tail = self._render(_PLACEHOLDER).split(_PLACEHOLDER)
            tokens = self._encode(head) + self._encode(text, literal=True) + self._encode(tail)
        else:
            tokens = self._encode(self._render(text))
        if len(tokens) >= self._context:
            raise TrainingError(
                f"A prompt has {len(tokens)} tokens, and `context` is {self._context}. "
                "Raise `context`, or use a lower level or `view: compact`."
            )
        return tokens

    def _render(self, text: str) -> str:
        if not self.tokenizer.chat_template:
            return text + "\n"
        messages = [{"role": "user", "content": text}]
        return str(
            self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        )

    def _encode(self, text: str, literal: bool = False) -> Tokens:
        encoded = self.tokenizer(text, add_special_tokens=False, split_special_tokens=literal)
        return tuple(encoded["input_ids"])

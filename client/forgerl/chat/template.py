"""Rendering messages with a chat template, and encoding them so that text stays text."""

import re
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any

from forgerl.messages import Message

Tokens = tuple[int, ...]
Tools = Sequence[Mapping[str, Any]]

MARK = "\ue000"
"""Stands in for a message's text, to find what the template puts around it."""
_ESCAPE = "\ue001"
_ESCAPED = re.compile(f"{_ESCAPE}(\\d+){_ESCAPE}")


class TemplateFailure(ValueError):
    """The chat template refused the messages or the options."""


class Template:
    """A tokenizer and its chat template. Threads may share one.

    Pass what a user, a model or a tool wrote through `escape` before rendering. If it spells a
    special token, `encode` then gives the tokens of that text, and never the special token.
    """

    def __init__(self, processor: Any, options: Mapping[str, Any]) -> None:
        # A multimodal model comes with a processor, which may alone hold the template.
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self.source = getattr(processor, "chat_template", None) or self.tokenizer.chat_template
        self._options = dict(options)
        # `split_special_tokens` is a setting of the tokenizer, so calls must not overlap.
        self._lock = Lock()
        added = self.tokenizer.added_tokens_decoder
        self.added: dict[str, int] = {token.content: number for number, token in added.items()}
        self._reserved = [MARK, _ESCAPE, *(t.content for t in added.values() if t.special)]
        self._places = {text: place for place, text in enumerate(self._reserved)}
        self._reserved_pattern = _any_of(self._reserved)
        self.added_pattern = _any_of(list(self.added))
        # Some multimodal templates show nothing of a message unless it is a list of parts.
        self._wants_parts = False
        self._wants_parts = MARK not in self.try_render([{"role": "user", "content": MARK}])

    def render(self, messages: Sequence[Message], tools: Tools = (), opened: bool = True) -> str:
        """With `opened`, the text ends where the model's next reply begins."""
        if not self.source:
            return "".join(message["content"] + "\n" for message in messages)
        if self._wants_parts:
            messages = list(map(_in_parts, messages))
        options = {"chat_template": self.source} if isinstance(self.source, str) else {}
        options |= self._options
        try:
            rendered = self.tokenizer.apply_chat_template(
                list(messages),
                tools=list(tools) or None,
                tokenize=False,
                add_generation_prompt=opened,
                **options,
            )
        except Exception as error:  # A template is a program, and may raise anything.
            raise TemplateFailure(f"The model's chat template failed: {error}.") from None
        return str(rendered)

    def try_render(
        self, messages: Sequence[Message], tools: Tools = (), opened: bool = True
    ) -> str:
        """`render`, or nothing if the template refuses."""
        try:
            return self.render(messages, tools, opened)
        except TemplateFailure:
            return ""

    def escape(self, value: Any) -> Any:
        """Text, or JSON data with text in it, with no special token spelled out."""
        if isinstance(value, Mapping):
            return {self.escape(key): self.escape(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.escape, value))
        if not isinstance(value, str):
            return value
        places = self._places
        return self._reserved_pattern.sub(lambda m: f"{_ESCAPE}{places[m[0]]}{_ESCAPE}", value)

    def encode(self, rendered: str) -> Tokens:
        tokens: list[int] = []
        for place, piece in enumerate(_ESCAPED.split(rendered)):
            escaped = bool(place % 2)
            with self._lock:
                tokens += self.tokenizer(
                    self._reserved[int(piece)] if escaped else piece,
                    add_special_tokens=False,
                    split_special_tokens=escaped,
                )["input_ids"]
        return tuple(tokens)

    def decode(self, tokens: Sequence[int]) -> str:
        """Special tokens stay, since some models mark reasoning and tool calls with them."""
        with self._lock:
            return str(self.tokenizer.decode(list(tokens)))

    def offsets(self, rendered: str) -> list[tuple[int, int]]:
        """The characters that each token covers. Empty where the tokenizer cannot tell."""
        with self._lock:
            found = self.tokenizer(rendered, add_special_tokens=False, return_offsets_mapping=True)
        return list(found.get("offset_mapping", ()))


def _any_of(texts: Sequence[str]) -> re.Pattern[str]:
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)) or r"(?!)")


def _in_parts(message: Message) -> Message:
    text = message.get("content")
    return message | {"content": [{"type": "text", "text": text}]} if type(text) is str else message

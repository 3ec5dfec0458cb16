"""Between text and tokens, by the model's chat template."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from threading import Lock
from typing import Any

from jinja2 import TemplateError

from forgerl_training.config import RunConfig
from forgerl_training.errors import TrainingError
from forgerl_training.model.decisions import Tokens

Tools = Sequence[Mapping[str, Any]]
# Stand-ins for a message and a reply, to find what the template puts around them.
_MESSAGE, _REPLY = "\ue000", "\ue001"
_OPEN_REASONING = re.compile(r"([<\[])((?:\w+:)?think(?:ing)?[>\]])\s*\Z", re.IGNORECASE)
_TOOL_LIST = """{prompt}

Call a tool by replying {{"tool": NAME, "arguments": {{...}}}}. The tools:
{tools}"""


class Chat:
    """Text that spells a special token stays text, and a reply's tokens are never encoded again."""

    def __init__(self, tokenizer: Any, config: RunConfig, ends: Collection[int] = ()) -> None:
        """`ends` are the end tokens of the model's generation config."""
        self.tokenizer = tokenizer
        self._config = config
        self._added = tokenizer.added_tokens_decoder
        self._special = [token.content for token in self._added.values() if token.special]
        # `split_special_tokens` is a setting of the tokenizer, which rollout threads share.
        self._lock = Lock()
        self._prompt = lru_cache(maxsize=4096)(self._encode_prompt)
        self._around = lru_cache(maxsize=64)(self._around_update)
        try:
            opened = _OPEN_REASONING.search(self._render(_MESSAGE))
            closing = self._encode(self._around("user", "[]")[0].lstrip())[:1]
        except (TemplateError, TypeError, ValueError) as error:
            advice = "Check `system_prompt` and `chat_template_kwargs`."
            raise TrainingError(f"The model's chat template failed: {error}. {advice}") from None
        # Some templates open the reasoning themselves, so that a reply holds only its end.
        self._opening = opened[0] if opened else ""
        self._no_reasoning = self._encode(f"\n{opened[1]}/{opened[2]}\n\n") if opened else ()
        self.end = closing[0] if closing and closing[0] in self._added else tokenizer.eos_token_id
        """What ends a turn in the template. In Gemma's, for one, it is not the `eos_token`."""
        self.ends = frozenset({self.end, tokenizer.eos_token_id, *ends} - {None})

    def prompt(self, text: str, tools: Tools = ()) -> Tokens:
        """A conversation's first message."""
        return self._prompt(text, json.dumps(tools))

    def follow_up(self, reply: Tokens, update: str, tools: Tools, called: bool) -> Tokens:
        """What comes between a reply and the next. After a call, `update` is the tool's result."""
        listed = json.dumps(tools)
        head, tail = self._around("tool" if called else "user", listed)
        tokens = self._encode_message(head, update, tail)
        if reply[-1] in self.ends and self.end in self._encode(head.lstrip())[:1]:
            return tokens[tokens.index(self.end) + 1 :]
        return tokens

    def reply(self, text: str) -> Tokens:
        """The tokens of a reply that gives `text` with no reasoning."""
        return (*self._no_reasoning, *self._encode(text, literal=True), self.end)

    def text(self, tokens: Tokens) -> str:
        """Special tokens stay, since some models mark reasoning and tool calls with them."""
        with self._lock:
            written = self.tokenizer.decode(tokens[:-1] if tokens[-1] in self.ends else tokens)
        return self._opening + str(written)

    def spans(self, text: str) -> tuple[str, list[tuple[int, int]]]:
        """A prompt in its chat template, and the characters that each of its tokens covers."""
        rendered = self._render(text)
        with self._lock:
            encoded = self.tokenizer(
                rendered, add_special_tokens=False, return_offsets_mapping=True
            )
        return rendered, list(encoded.get("offset_mapping", ()))

    def _encode_prompt(self, text: str, listed: str) -> Tokens:
        tools = json.loads(listed)
        unnamed = any(tool["function"]["name"] not in text for tool in tools)
        if unnamed and not self._shows(tools):
            schemas = "\n".join(json.dumps(tool["function"]) for tool in tools)
            text = _TOOL_LIST.format(prompt=text, tools=schemas)
        if any(special in text for special in self._special):
            head, _, tail = self._render(_MESSAGE, tools).rpartition(_MESSAGE)
            tokens = self._encode_message(head, text, tail)
        else:
            tokens = self._encode(self._render(text, tools))
        if len(tokens) >= self._config.context:
            raise TrainingError(
                f"A prompt has {len(tokens)} tokens, and `context` is {self._config.context}. "
                "Raise `context`, or use a lower level or `view: compact`."
            )
        return tokens

    def _shows(self, tools: Tools) -> bool:
        return self._render(_MESSAGE, tools) != self._render(_MESSAGE)

    def _around_update(self, role: str, listed: str) -> tuple[str, str]:
        """The template's text between a reply and the next message, and after that message."""
        tools = json.loads(listed)
        later = [{"role": "assistant", "content": _REPLY}, {"role": role, "content": _MESSAGE}]
        try:
            after_reply = self._render("?", tools, later).partition(_REPLY)[2]
        except TemplateError:
            if role == "user":
                raise
            after_reply = ""
        head, found, tail = after_reply.partition(_MESSAGE)
        if role == "tool" and not (found and self._shows(tools)):
            return self._around_update("user", listed)
        return head, tail

    def _render(self, text: str, tools: Tools = (), later: Sequence[dict[str, str]] = ()) -> str:
        system = self._config.system_prompt
        messages = [{"role": "system", "content": system}] if system else []
        messages += [{"role": "user", "content": text}, *later]
        if not self.tokenizer.chat_template:
            return "".join(message["content"] + "\n" for message in messages)
        return str(
            self.tokenizer.apply_chat_template(
                messages,
                tools=list(tools) or None,
                tokenize=False,
                add_generation_prompt=True,
                **self._config.chat_template_kwargs,
            )
        )

    def _encode_message(self, head: str, text: str, tail: str) -> Tokens:
        if any(special in text for special in self._special):
            return self._encode(head) + self._encode(text, literal=True) + self._encode(tail)
        return self._encode(head + text + tail)

    def _encode(self, text: str, literal: bool = False) -> Tokens:
        with self._lock:
            encoded = self.tokenizer(text, add_special_tokens=False, split_special_tokens=literal)
        return tuple(encoded["input_ids"])

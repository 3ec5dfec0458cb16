"""The tokens that a model reads and writes in an episode."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from forgerl.chat.framing import Framing
from forgerl.chat.parsing import CallParser
from forgerl.chat.template import Template, Tokens, Tools
from forgerl.messages import Call, Message, calling
from forgerl.rollouts import Decision
from forgerl.wire import Observation

_TOOL_LIST = """{prompt}

Call a tool by replying {{"tool": NAME, "arguments": {{...}}}}. The tools:
{tools}"""


class Chat:
    """Turns observations into a model's prompts, and its tokens into decisions.

    A conversation is one growing sequence: a reply's own tokens are never encoded again. Text that
    spells a special token stays text. Raises `TemplateFailure` if the template refuses its input.

    `tokenizer` may be a multimodal model's processor. `options` go to `apply_chat_template`, and
    `ends` are the end tokens of the model's generation config.
    """

    def __init__(
        self,
        tokenizer: Any,
        system_prompt: str | None = None,
        options: Mapping[str, Any] | None = None,
        ends: Collection[int] = (),
    ) -> None:
        self._template = template = Template(tokenizer, options or {})
        self._framing = framing = Framing(template)
        self._system: list[Message] = (
            [{"role": "system", "content": system_prompt}] if system_prompt else []
        )
        self._prompt = lru_cache(maxsize=4096)(self._encode_prompt)
        self._before_text = template.encode(framing.before_text)
        self.tokenizer = template.tokenizer
        eos = self.tokenizer.eos_token_id
        self.end: int = template.added.get(framing.text_end or "", eos)
        """The token that ends a reply in words. In Gemma's template it is not the `eos_token`."""
        self._call_end: int = template.added.get(framing.call_end or "", self.end)
        self.ends = frozenset({self.end, self._call_end, eos, *ends} - {None})
        """Every token at which sampling must stop."""
        thinks = any(word in str(template.source) for word in ("think>", "thinking", "[THINK]"))
        self.reasons = thinks and (options or {}).get("enable_thinking") is not False
        """Whether the template is a reasoning model's, whose replies are long."""
        self.prompt("?")  # So that a template that takes no system prompt fails at once.

    def prompt(self, text: str, tools: Tools = ()) -> Tokens:
        """A conversation that begins with this user message."""
        return self._prompt(text, json.dumps(tools))

    def opening(self, messages: Sequence[Message], tools: Tools = ()) -> Tokens:
        """A conversation that begins with these messages, of which the last is the user's.

        Where the template has no place for tools, a message that does not name them all gets
        their schemas as text.
        """
        *earlier, last = [*self._system, *messages]
        text = last["content"]
        if tools and not self._framing.shows_tools:
            if isinstance(text, str) and any(t["function"]["name"] not in text for t in tools):
                schemas = "\n".join(json.dumps(tool["function"]) for tool in tools)
                last = last | {"content": _TOOL_LIST.format(prompt=text, tools=schemas)}
            tools = ()
        template = self._template
        return template.encode(template.render(template.escape([*earlier, last]), tools))

    def continued(self, earlier: Decision, seen: Observation) -> Tokens:
        """The conversation after a decision, with what it caused, up to the next reply's start.

        Tool results take the template's `tool` role, if it has one. The template's own token
        ends the earlier reply, whichever one the model wrote.
        """
        reply = tuple(earlier.token_ids) or self.reply(earlier.text)
        framing, escape = self._framing, self._template.escape
        tools = seen.tools if framing.shows_tools else ()
        # A client that asks for only some `fields` may have left the results out.
        results = [(each.tool, each.content) for each in getattr(seen, "tool_results", ())]
        rendered = results and framing.shows_results and framing.after_calls(escape(results), tools)
        following = self._template.encode(
            rendered or framing.after_text(escape(seen.update), tools)
        )
        # Without a template, or with one that ends no turn, the model's end token stays.
        replaced = reply[-1] in self.ends and framing.text_end is not None
        return earlier.prompt_ids + (reply[:-1] if replaced else reply) + following

    def decision(
        self,
        prompt: Tokens,
        tokens: Sequence[int],
        logprobs: Sequence[float] = (),
        tools: Tools = (),
    ) -> Decision:
        """What the model said. If the template opened its reasoning, that tag begins the text."""
        cut_off = not tokens or tokens[-1] not in self.ends
        written = self._template.decode(tokens if cut_off else tokens[:-1])
        calls = self._read_calls(prompt, tokens, tools) if tools and not cut_off else []
        return Decision(
            self._framing.open_reasoning + written,
            tuple(tokens),
            tuple(logprobs),
            prompt_ids=prompt,
            cut_off=cut_off,
            message=calling(calls, len(prompt) % 100_000) if calls else None,
        )

    def reply(self, text: str) -> Tokens:
        """The tokens of a reply that gives `text` with no reasoning."""
        return (*self._before_text, *self._template.encode(self._template.escape(text)), self.end)

    def calls(self, calls: Sequence[Call], tools: Tools) -> Tokens | None:
        """The tokens of a reply that makes these calls. None if the template cannot write them."""
        written = self._framing.written_calls(self._template.escape(calls), tools)
        return None if written is None else (*self._template.encode(written), self._call_end)

    def spans(self, text: str) -> tuple[str, list[tuple[int, int]]]:
        """A prompt in its chat template, and the characters that each of its tokens covers."""
        rendered = self._template.render([*self._system, {"role": "user", "content": text}])
        return rendered, self._template.offsets(rendered)

    @cached_property
    def _parser(self) -> CallParser:
        return CallParser(self._template)

    def _read_calls(self, prompt: Tokens, tokens: Sequence[int], tools: Tools) -> list[Call]:
        """Nothing unless the template writes the parsed calls back just as the model did.

        TRL 1.15's parsers for XML strip an argument's indentation and its quotes, which would
        change an edit. Such a reply goes to the server as text, and is read there.
        """
        reply = self._template.decode(tokens)
        # A parser needs only the header of the present turn.
        calls = self._parser.read(self._template.decode(prompt[-32:]), reply, tools)
        written = self._framing.written_calls(calls, tools) if calls else None
        if written is None:
            return []
        return calls if written.rpartition("</think>")[2].strip() in reply else []

    def _encode_prompt(self, text: str, tools: str) -> Tokens:
        return self.opening([{"role": "user", "content": text}], json.loads(tools))

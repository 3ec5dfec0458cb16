"""What a chat template writes around replies and tool results, found by rendering examples."""

import re
from collections.abc import Sequence
from itertools import takewhile

from forgerl.chat.template import MARK, Template, Tools
from forgerl.messages import Call, Message, call_id, calling

_OPEN_REASONING = re.compile(r"([<\[])((?:\w+:)?think(?:ing)?[>\]])\s*\Z", re.IGNORECASE)
_QUESTION: Message = {"role": "user", "content": "?"}
_REPLY: Message = {"role": "assistant", "content": MARK}
_RESULT = "\ue002"
_PARAMETERS = {"type": "object", "properties": {"x": {"type": "string", "description": "X."}}}
_TOOLS = [
    {"type": "function", "function": {"name": "f", "description": "F.", "parameters": _PARAMETERS}}
]


class Framing:
    """The text of a conversation other than its messages. All text given to it is escaped.

    A model's reply is never rendered again, since templates drop earlier reasoning. So the text
    that follows a reply is cut out of a short conversation in which `MARK` stands for the reply.
    """

    def __init__(self, template: Template) -> None:
        self._template = template
        self._prompt = template.render([_QUESTION])
        opened = _OPEN_REASONING.search(self._prompt)
        self.open_reasoning = opened[0] if opened else ""
        """The tag with which the template itself begins a reply's reasoning, if it does."""
        self._close_reasoning = f"{opened[1]}/{opened[2]}" if opened else ""

        # A last turn shows what the model ends on. In gpt-oss's, earlier turns end otherwise.
        last = template.render([_QUESTION, _REPLY], opened=False).partition(MARK)[2]
        before, _, after = template.render([_QUESTION, _REPLY, _QUESTION]).partition(MARK)
        self.before_text = self._written_part(self._prompt, before + MARK).removesuffix(MARK)
        """What a reply holds before its text, such as the name of a channel."""
        ending = template.added_pattern.match((last or after).lstrip())
        self.text_end = ending[0] if ending else None
        """The token that ends a reply in words. In GLM's, it is the next message's header."""

        self.shows_tools = template.try_render([_QUESTION], _TOOLS) not in ("", self._prompt)
        self._call_syntax, self.call_end = self._end_of_calls(terminated=bool(last))
        self.writes_calls = self.shows_tools and self._call_syntax is not None
        self.shows_results = self.shows_tools and _RESULT in self.after_calls(
            [("f", _RESULT)], _TOOLS
        )

    def after_text(self, update: str, tools: Tools) -> str:
        """From the token that ends a reply, over a user's message, to the next reply's start."""
        messages = [_QUESTION, _REPLY, {"role": "user", "content": update}]
        return self._template.render(messages, tools).partition(MARK)[2]

    def after_calls(self, results: Sequence[tuple[str, str]], tools: Tools) -> str:
        """The same after tool calls, over each tool's name and its result."""
        answers = [
            {"role": "tool", "tool_call_id": call_id(0, place), "name": name, "content": content}
            for place, (name, content) in enumerate(results)
        ]
        calls = [{"tool": name, "arguments": {"x": MARK}} for name, _ in results]
        # Llama's template refuses a message with two calls, though it takes two results.
        for reply in (calling(calls), calling(calls[:1])) if self.writes_calls else (_REPLY,):
            if rendered := self._template.try_render([_QUESTION, reply, *answers], tools):
                return rendered.rpartition(MARK)[2].removeprefix(self._call_syntax or "")
        return ""

    def written_calls(self, calls: Sequence[Call], tools: Tools) -> str | None:
        """The reply that makes these calls, less its end token. None if the template cannot."""
        if not self.writes_calls:
            return None
        answer = {"role": "tool", "tool_call_id": call_id(0, 0), "name": "f", "content": MARK}
        rendered = self._template.try_render([_QUESTION, calling(calls), answer], tools)
        written = self._written_part(self._template.render([_QUESTION], tools), rendered)
        reply, ended, _ = written.partition(self.call_end or MARK)
        # gpt-oss's template silently leaves out every call but the first.
        whole = all(
            reply.count(c["tool"]) >= sum(o["tool"] == c["tool"] for o in calls) for c in calls
        )
        return reply if ended and whole else None

    def _end_of_calls(self, terminated: bool) -> tuple[str | None, str | None]:
        """The text between a call's last argument and the token that ends the reply, and that."""
        template = self._template
        reply = calling([{"tool": "f", "arguments": {"x": MARK}}])
        answer = {"role": "tool", "tool_call_id": call_id(0, 0), "name": "f", "content": "."}
        _, found, last = template.try_render([_QUESTION, reply], _TOOLS, False).rpartition(MARK)
        if not found:
            return None, self.text_end
        if not terminated:  # As in GLM's, the header of the result ends the reply.
            after = template.try_render([_QUESTION, reply, answer], _TOOLS).rpartition(MARK)[2]
            header = template.added_pattern.match(after.removeprefix(last).lstrip())
            return last, header[0] if header else None
        tokens = template.added_pattern.findall(last)
        end = self.text_end if self.text_end in tokens or not tokens else tokens[-1]
        return (last.partition(end)[0] if end else last), end

    def _written_part(self, prompt: str, rendered: str) -> str:
        """What the model must write after `prompt`, for a reply that is rendered so."""
        if rendered.startswith(prompt):
            return rendered[len(prompt) :]
        # The prompt opens or closes reasoning, which the template leaves out of earlier turns.
        pieces = re.compile(f"{self._template.added_pattern.pattern}|<[^<>]*>|.", re.DOTALL)
        pairs = zip(pieces.findall(prompt), pieces.findall(rendered), strict=False)
        shared = takewhile(lambda pair: pair[0] == pair[1], pairs)
        rest = rendered[sum(len(piece) for piece, _ in shared) :]
        if not self._close_reasoning:
            return rest
        return f"\n{self._close_reasoning}\n\n" + rest.removeprefix(self._close_reasoning).lstrip()

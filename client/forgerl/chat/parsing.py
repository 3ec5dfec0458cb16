"""Reading tool calls with a tokenizer's own response parser."""

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from forgerl.chat.template import Template, Tools
from forgerl.messages import Call, calls_of


class CallParser:
    """The parser that the tokenizer ships, or else the one that TRL has for its template."""

    def __init__(self, template: Template) -> None:
        self._tokenizer = template.tokenizer
        self._schema = getattr(self._tokenizer, "response_template", None) or _from_trl(template)

    def read(self, prompt: str, reply: str, tools: Tools) -> list[Call]:
        """The calls in a reply that holds its end token. Empty where the parser finds none."""
        if self._schema is None:
            return []
        try:
            message = self._tokenizer.parse_response(
                reply, self._schema, prefix=prompt, tools=list(tools)
            )
            calls = calls_of(message)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            return []
        sound = all(type(c["tool"]) is str and type(c["arguments"]) is dict for c in calls)
        return calls if sound else []


def _from_trl(template: Template) -> Any:
    # TRL sets the schema on what it is given, and the user's tokenizer is saved with the model.
    holder = SimpleNamespace(chat_template=template.source, response_template=None)
    with suppress(ImportError, ValueError):
        from trl.chat_template_utils import add_response_schema

        add_response_schema(holder)
    return holder.response_template

"""Every action is text in the end, so that records, forks and replay treat all alike."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

Action = str | Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""A raw reply, `{"text": ...}`, `{"tool": NAME, "arguments": {...}}`, or a list of calls."""

ACT_TOOL: Mapping[str, Any] = {
    "type": "function",
    "function": {
        "name": "act",
        "description": "Send your next move or answer, and learn what it caused.",
        "parameters": {
            "type": "object",
            "properties": {
                "reply": {
                    "type": "string",
                    "description": "The move or answer, in the format that the task asks for.",
                }
            },
            "required": ["reply"],
        },
    },
}
"""How a caller that can only call tools plays an environment whose replies are plain text."""


def tool_call(tool: str, arguments: Any = None) -> str:
    """A tool call as canonical JSON. Arguments may be JSON text, as OpenAI's API gives them."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            arguments = str(arguments)  # The model's mistake, which the environment scores.
    call = {"arguments": {} if arguments is None else arguments, "tool": tool}
    return json.dumps(
        call, sort_keys=True, ensure_ascii=False, separators=(",", ":"), default=plain
    )


def text_of(action: Action) -> str:
    """The text that the environment is given, and the record holds."""
    if isinstance(action, str):
        return action
    if isinstance(action, list | tuple) and action and all(map(_is_call, action)):
        calls = [tool_call(call["tool"], call.get("arguments")) for call in action]
        return calls[0] if len(calls) == 1 else f"[{','.join(calls)}]"
    if isinstance(action, Mapping):
        if _is_call(action):
            return tool_call(action["tool"], action.get("arguments"))
        if action.keys() == {"text"} and isinstance(action["text"], str | int | float):
            return spelling(action["text"])
    raise TypeError(
        "A step takes the model's reply as a str, or a tool call as "
        f'{{"tool": NAME, "arguments": {{...}}}}, or a list of one or more such calls, '
        f"not {type(action).__name__}."
    )


def _is_call(value: object) -> bool:
    return isinstance(value, Mapping) and "tool" in value and value.keys() <= {"tool", "arguments"}


def spelling(value: Any) -> str:
    """Text as it is, and any other JSON value as it is written."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def plain(value: Any) -> Any:
    """For `json.dumps`: numpy's and torch's numbers and arrays, as Python's."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")

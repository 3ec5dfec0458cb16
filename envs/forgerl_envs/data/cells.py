"""Reads one field of a record as text, as a list or as chat messages."""

import ast
import json
import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from forgerl_envs.core.errors import quoted

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_NUMPY_ARRAY = re.compile(rf"\[(?:{_QUOTED})(?:\s+(?:{_QUOTED}))+\]")
_CHAT = re.compile(r"""\s*\[\s*\{\s*["'](?:role|content|from)["']""")


class BadRow(Exception):
    """Says what is wrong with a row, in words that can follow its line number."""


def as_text(value: Any, role: str) -> str:
    """Empty for a missing value. pandas writes one as NaN."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, bool | int | float | Decimal):
        return str(value)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, date | time):
        return str(value)
    raise BadRow(f"its {role} must be text or a number, not {quoted(value)}")


def is_empty(value: Any) -> bool:
    return value in (None, "", [], {}) or value != value


def as_structure(value: Any) -> Any:
    """A list or an object that a table holds as JSON, or as Python prints it. Nothing is run."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        # NumPy prints no commas, so Python would join its strings into one.
        arrayed = _NUMPY_ARRAY.fullmatch(value.strip())
        text = f"[{', '.join(re.findall(_QUOTED, value))}]" if arrayed else value.strip()
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(text)
    return value


def as_prompt(value: Any) -> tuple[str, str]:
    """The text to show, and the assistant's closing message if a chat has one."""
    if isinstance(value, str) and _CHAT.match(value):
        value = as_structure(value)
    if not isinstance(value, list):
        return as_text(value, "prompt"), ""
    messages = [_message(message) for message in value]
    closing = messages.pop()[1] if messages and messages[-1][0] == "assistant" else ""
    if any(role == "assistant" for role, _ in messages):
        return "\n\n".join(f"{role.title()}: {text}" for role, text in messages), closing
    return "\n\n".join(text for _, text in messages if text), closing


def _message(message: Any) -> tuple[str, str]:
    if not isinstance(message, dict) or not message.keys() & {"content", "value"}:
        raise BadRow(f"a chat message needs `role` and `content`, and this is {quoted(message)}")
    role = str(message.get("role") or message.get("from") or "user").lower()
    content = message.get("content", message.get("value"))
    if isinstance(content, list):
        if not all(isinstance(part, dict) and part.get("text") is not None for part in content):
            raise BadRow("a chat message holds something other than text, such as an image")
        content = "\n".join(as_text(part["text"], "prompt") for part in content)
    return _ROLES.get(role, role), as_text(content, "prompt").strip()

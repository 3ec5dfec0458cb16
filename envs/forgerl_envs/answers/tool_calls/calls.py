"""A tool call, and how its arguments get the types that the tool's schema declares."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from forgerl.actions import spelling
from forgerl_envs.answers.literals import CONSTANTS, read_data

Schema = Mapping[str, Any]
"""A function in OpenAI's form: `{"type": "function", "function": {"name": ..., ...}}`."""

_JSON_TYPES: Mapping[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


class ToolCall(NamedTuple):
    """`arguments` may break the schema: the environment checks them, and scores a mistake."""

    tool: str
    arguments: Any


class Untyped(str):
    """An argument in a form that writes text and other values alike, with no quotes."""


def literal(text: str) -> Any:
    """The value that the text spells in JSON or in Python. Any other text is itself."""
    source = text.strip()
    try:
        value = read_data(source) if source[:1] in '[{("-0123456789' else source
    except ValueError:
        return str(text)
    return CONSTANTS.get(source.lower(), str(text)) if value is source else value


def typed(value: Any, schema: Any) -> Any:
    """The value in a type that its JSON schema allows. What fits none stays as it was written."""
    options = _options(schema)
    allowed = {name for option in options for name in _declared_types(option)}
    if isinstance(value, Untyped):
        value = _read_untyped(value, allowed, declared=schema is not None)
    elif allowed and not _fits(value, allowed):
        value = _converted(value, allowed)
    if isinstance(value, dict):
        known = {k: v for option in options for k, v in option.get("properties", {}).items()}
        return {
            key: typed(item, known.get(key)) if key in known or type(item) is Untyped else item
            for key, item in value.items()
        }
    items = next((option["items"] for option in options if "items" in option), None)
    return [typed(item, items) for item in value] if items and isinstance(value, list) else value


def _options(schema: Any) -> list[Mapping[str, Any]]:
    if not isinstance(schema, Mapping):
        return []
    branches = (*schema.get("anyOf", ()), *schema.get("oneOf", ()))
    return [schema, *(option for branch in branches for option in _options(branch))]


def _declared_types(schema: Mapping[str, Any]) -> list[str]:
    if "type" in schema:
        return [schema["type"]] if isinstance(schema["type"], str) else list(schema["type"])
    return [_JSON_TYPES.get(type(choice), "string") for choice in schema.get("enum", ())]


def _fits(value: Any, allowed: set[str]) -> bool:
    name = _JSON_TYPES[type(value)]
    return name in allowed or (name == "integer" and "number" in allowed)


def _read_untyped(text: Untyped, allowed: set[str], declared: bool) -> Any:
    if not declared or allowed == {"string"}:
        return str(text)
    value = literal(text)
    if isinstance(value, str):
        return str(text)
    if value is None and "string" not in allowed:  # How templates write an argument left out.
        return None
    return value if not allowed or _fits(value, allowed) else _converted(str(text), allowed)


def _converted(value: Any, allowed: set[str]) -> Any:
    read = literal(value) if isinstance(value, str) and "string" not in allowed else value
    if isinstance(read, float) and read.is_integer() and "integer" in allowed:
        return int(read)
    if _fits(read, allowed):
        return read
    return spelling(value) if "string" in allowed and value is not None else value

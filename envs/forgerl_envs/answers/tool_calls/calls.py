"""A tool call, and how its arguments get the types that the tool's schema declares."""

import ast
import json
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from forgerl.actions import spelling

Schema = Mapping[str, Any]
"""A function in OpenAI's form: `{"type": "function", "function": {"name": ..., ...}}`."""

MAX_PYTHON_CHARS = 100_000
_MAX_DEPTH = 64
_DECODER = json.JSONDecoder(strict=False)  # Models leave raw line breaks in strings.
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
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


def decode_json(text: str, start: int) -> tuple[Any, int]:
    """The JSON value at `start`, and where it ends. Raises `ValueError`."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(_MAX_DEPTH):
        groups = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for group in groups for item in group if type(item) in (dict, list)]
        if not level:
            return value, end
    raise ValueError("nested too deeply")


def parse_python(source: str) -> list[ast.expr]:
    """The expressions that make up the source. Nothing is run. Raises `ValueError`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source).body
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError("not Python") from error
    expressions = [statement.value for statement in body if isinstance(statement, ast.Expr)]
    if len(expressions) < len(body):
        raise ValueError("not only expressions")
    return expressions


def python_value(node: ast.expr) -> Any:
    """A literal as JSON data. It may spell its constants as JSON does. Raises `ValueError`."""
    match node:
        case ast.Name(name) if name.lower() in _CONSTANTS:
            return _CONSTANTS[name.lower()]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [python_value(item) for item in items]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {spelling(python_value(k)): python_value(v) for k, v in pairs if k is not None}
        case ast.Constant(int(value)) if value.bit_length() > 10_000:
            raise ValueError("too long to write in decimal")
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float()) as number):
            return -python_value(number)
    raise ValueError("not a literal")


def literal(text: str) -> Any:
    """The value that the text spells in JSON or in Python. Any other text is itself."""
    source = text.strip()
    if source.lower() in _CONSTANTS:
        return _CONSTANTS[source.lower()]
    try:
        value, end = decode_json(source, 0)
        return value if end == len(source) else str(text)
    except ValueError:
        if not source.startswith(("[", "{", "(")) or len(source) > MAX_PYTHON_CHARS:
            return str(text)
    try:
        (node,) = parse_python(source)
        return python_value(node)
    except ValueError:
        return str(text)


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

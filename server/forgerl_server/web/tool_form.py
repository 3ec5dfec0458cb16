"""A form for any tool, made from its function schema, and the call that a filled form means."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from forgerl.actions import tool_call
from forgerl_envs.answers.tool_calls import Schema
from forgerl_envs.core.errors import RequestError, quoted

_ONE_LINE_NAMES = ("path", "name", "query", "text")


class Argument(NamedTuple):
    name: str
    kind: str
    """Its JSON Schema type. Of several, the first that is not null."""
    description: str
    required: bool
    choices: Sequence[Any]
    lists_text: bool

    @property
    def multiline(self) -> bool:
        if self.kind == "string":
            return self.name not in _ONE_LINE_NAMES
        return self.kind in ("array", "object")

    def read(self, text: str) -> Any:
        if self.kind == "string":
            return text
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            if not self.lists_text:
                message = f"{self.name} takes a JSON {self.kind}, not {quoted(text)}."
                raise RequestError("invalid_request", message) from None
            value = None
        if self.lists_text and not isinstance(value, list):
            return [line.strip() for line in text.splitlines() if line.strip()]
        return value


class Tool(NamedTuple):
    name: str
    description: str
    arguments: list[Argument]


def tools_of(schemas: Sequence[Schema]) -> list[Tool]:
    tools = []
    for function in (schema["function"] for schema in schemas):
        parameters = function.get("parameters", {})
        arguments = [
            _argument(name, declared, name in parameters.get("required", ()))
            for name, declared in parameters.get("properties", {}).items()
        ]
        tools.append(Tool(function["name"], function.get("description", ""), arguments))
    return tools


def _argument(name: str, declared: Mapping[str, Any], required: bool) -> Argument:
    options = (option for option in declared.get("anyOf", ()) if option.get("type") != "null")
    shape = next(options, declared)
    kind = shape.get("type", "string")
    if isinstance(kind, list):
        kind = next((each for each in kind if each != "null"), "string")
    choices = shape.get("enum", [True, False] if kind == "boolean" else [])
    choices = [choice if kind == "string" else json.dumps(choice) for choice in choices]
    lists_text = kind == "array" and shape.get("items", {}).get("type", "string") == "string"
    return Argument(name, kind, declared.get("description", ""), required, choices, lists_text)


def read_form(schemas: Sequence[Schema], name: str, fields: Mapping[str, str]) -> str:
    """The call as a model would send it. An optional field that is left empty is left out."""
    tool = next((tool for tool in tools_of(schemas) if tool.name == name), None)
    if tool is None:
        raise RequestError("invalid_request", f"There is no tool {quoted(name)} at this step.")
    required = [argument.name for argument in tool.arguments if argument.required]
    if required and not any(fields.get(key, "").strip() for key in required):
        raise RequestError("invalid_request", f"{name} needs {', '.join(required)}.")
    arguments = {
        argument.name: argument.read(fields.get(argument.name, ""))
        for argument in tool.arguments
        if argument.required or fields.get(argument.name, "").strip()
    }
    return tool_call(name, arguments)

"""A tool's schema from a method's signature, and a call that fits a schema."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_type_hints

from pydantic import ConfigDict, PydanticUserError, create_model
from pydantic.json_schema import GenerateJsonSchema

from forgerl.actions import tool_call
from forgerl_envs.answers.tool_calls import Schema
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.params import check

_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False, protected_namespaces=())
_EXAMPLES = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and cost tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class MethodTool:
    """Its description is the method's docstring, and its arguments are those after `self`."""

    def __init__(self, name: str, method: Callable[..., Any]) -> None:
        self.name, self.method = name, method
        try:
            with warnings.catch_warnings(action="ignore"):  # About names such as `json` and `copy`.
                self._arguments = create_model(name, __config__=_CONFIG, **_fields(method))
            parameters = self._arguments.model_json_schema(schema_generator=_Untitled)
        except (TypeError, NameError, PydanticUserError) as error:
            cause = str(error).partition(". ")[0].rstrip(".")
            message = (
                f"{method.__qualname__} cannot be a tool: {cause}. "
                "If it is not meant as one, start its name with an underscore."
            )
            raise RequestError("bad_plugin", message) from None
        del parameters["title"], parameters["additionalProperties"]
        function = {"name": name, "description": inspect.getdoc(method) or ""}
        self.schema: Schema = {
            "type": "function",
            "function": function | {"parameters": parameters},
        }

    def parse(self, arguments: Any) -> dict[str, Any]:
        """The method's keyword arguments. Raises a `RequestError` that says what is wrong."""
        return dict(check(self._arguments, arguments, f"The tool {self.name}"))


def _fields(method: Callable[..., Any]) -> dict[str, Any]:
    types, fields = get_type_hints(method, include_extras=True), {}
    for name, each in list(inspect.signature(method).parameters.items())[1:]:
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise TypeError(f"its argument {name!r} cannot be given by name")
        if name not in types:
            raise TypeError(f"its argument {name!r} has no type")
        fields[name] = types[name], ... if each.default is each.empty else each.default
    return fields


def sample_call(function: Mapping[str, Any], words: Sequence[str], place: int) -> str:
    """A call with the required arguments, which takes its text and its choices by `place`."""
    parameters, word = function.get("parameters") or {}, words[place % len(words)]
    arguments = {}
    for name in parameters.get("required", ()):
        schema = parameters.get("properties", {}).get(name, {})
        kind = str(schema.get("type"))
        if choices := schema.get("enum"):
            arguments[name] = choices[place % len(choices)]
        elif kind in ("integer", "number") and word.isdecimal():
            arguments[name] = word
        else:
            arguments[name] = _EXAMPLES.get(kind, word)
    return tool_call(function["name"], arguments)

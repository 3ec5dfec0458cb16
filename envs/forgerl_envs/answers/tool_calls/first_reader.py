"""The reader that wrote the first records, kept so that they replay. Never change what it reads.

A step that today's reader reads otherwise says so in its record. Any other step means this reading.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from forgerl.actions import spelling
from forgerl_envs.answers.reasoning import without_marked_thinking
from forgerl_envs.answers.tool_calls.calls import Schema, ToolCall

_NAME_KEYS = ("tool", "name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_JSON_START = re.compile(
    r"(?:\[TOOL_CALLS\](?P<mistral>[\w.-]{1,64})(?:\[ARGS\])?"
    r"|<function=(?P<llama>[\w.-]{1,64})>\s{0,8}"
    r"|to=functions\.(?P<harmony>[\w.-]{1,64})[^{]{0,80})(?=\{)"
    r'|(?=\{\s{0,64}")'
)
_XML_CALL = re.compile(r"<function=([\w.-]{1,64})>(?!\s{0,8}\{)")
_XML_ARGUMENT = re.compile(r"<parameter=(\w{1,64})>")
_WRAPPING = re.compile(r"\A(?:```\w*|<tool_call>|<\|python_tag\|>|`)|(?:```|</tool_call>|`)\Z")
_DECODER = json.JSONDecoder(strict=False)  # Models leave raw line breaks in strings.
_MAX_ATTEMPTS = 64
"""Each attempt to decode JSON may read to the reply's end, so their number bounds the time."""
_MAX_PYTHON_CHARS = 100_000


def read_tool_call(text: str, tools: Sequence[Schema] = ()) -> ToolCall | None:
    """The reply's one call. None if it holds none, or several different ones."""
    calls = _calls(text, tools)
    return calls[0] if calls and all(call == calls[0] for call in calls) else None


def _calls(text: str, tools: Sequence[Schema] = ()) -> list[ToolCall]:
    """The calls outside the reply's reasoning. `tools` supplies what a form leaves unsaid."""
    functions = {tool["function"]["name"]: tool["function"] for tool in tools}
    # A call's own arguments may hold anything, reasoning markers too.
    if whole := _whole_json_call(text):
        return [whole]
    text = without_marked_thinking(text).strip()
    return [*_xml_calls(text, functions)] or _python_calls(text, functions) or [*_json_calls(text)]


def unwrap_act(text: str) -> str:
    """The reply inside a call of the tool `act`; any other text as it is."""
    if '"act"' not in text and "=act>" not in text:
        return text
    match read_tool_call(text):
        case ToolCall("act", {"reply": reply} | {"text": reply}):
            return spelling(reply)
    return text


def _whole_json_call(text: str) -> ToolCall | None:
    try:
        return _as_call(_DECODER.decode(text)) if text.startswith("{") else None
    except (ValueError, RecursionError):
        return None


def _json_calls(text: str) -> Iterator[ToolCall]:
    position = 0
    for _ in range(_MAX_ATTEMPTS):
        if not (start := _JSON_START.search(text, position)):
            return
        try:
            data, position = _DECODER.raw_decode(text, start.end())
        except (ValueError, RecursionError):
            position = start.end() + 1
            continue
        if start.lastgroup:
            yield ToolCall(start[start.lastgroup], data)
        elif isinstance(listed := data.get("tool_calls", [data]), list):
            yield from filter(None, map(_as_call, listed))


def _as_call(data: Any) -> ToolCall | None:
    if isinstance(data, dict) and isinstance(data.get("function"), dict):
        data = data["function"]
    if not isinstance(data, dict):
        return None
    name = next((data[key] for key in _NAME_KEYS if key in data), None)
    if not isinstance(name, str):
        return None
    arguments = next((data[key] for key in _ARGUMENT_KEYS if key in data), None)
    if arguments is None:
        arguments = {k: v for k, v in data.items() if k not in (*_NAME_KEYS, *_ARGUMENT_KEYS)}
    return ToolCall(name, _decoded(arguments or "{}") if isinstance(arguments, str) else arguments)


def _decoded(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return text


def _xml_calls(text: str, functions: Mapping[str, Any]) -> Iterator[ToolCall]:
    """`<function=NAME><parameter=KEY>value</parameter></function>`, where values carry no type."""
    _, *parts = _XML_CALL.split(text)
    for name, rest in zip(parts[::2], parts[1::2], strict=True):
        body, closed, _ = rest.partition("</function>")
        declared = _parameters(functions.get(name, {}))
        _, *pairs = _XML_ARGUMENT.split(body)
        arguments = {}
        for key, tail in zip(pairs[::2], pairs[1::2], strict=True):
            value = tail.partition("</parameter>")[0].removeprefix("\n").removesuffix("\n")
            is_text = declared.get(key, {}).get("type", "string") == "string"
            arguments[key] = value if is_text else _decoded(value)
        if closed:
            yield ToolCall(name, arguments)


def _python_calls(text: str, functions: Mapping[str, Any]) -> list[ToolCall]:
    """A reply that is just `name(key=value)`, or a list of such. It is parsed, never run."""
    source = _WRAPPING.sub("", text).strip()
    if len(source) > _MAX_PYTHON_CHARS or source.lstrip("[").partition("(")[0] not in functions:
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source, mode="eval").body
        nodes = body.elts if isinstance(body, ast.List) else [body]
        return [_python_call(node, functions) for node in nodes]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return []


def _python_call(node: ast.expr, functions: Mapping[str, Any]) -> ToolCall:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        raise ValueError("not a call")
    names = list(_parameters(functions.get(node.func.id, {})))[: len(node.args)]
    given = [*zip(names, node.args, strict=True), *((k.arg, k.value) for k in node.keywords)]
    return ToolCall(node.func.id, {key: ast.literal_eval(value) for key, value in given})


def _parameters(function: Mapping[str, Any]) -> Mapping[str, Any]:
    return dict(function.get("parameters", {}).get("properties", {}))

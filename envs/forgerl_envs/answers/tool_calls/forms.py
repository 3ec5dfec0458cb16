"""The forms of a tool call: how each one opens, and how to read it from there."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from forgerl_envs.answers.literals import MAX_PYTHON_CHARS, decode_json, parse_python, python_value
from forgerl_envs.answers.tool_calls.calls import ToolCall, Untyped, literal

Read = tuple[list[ToolCall], int]
"""The calls that begin at one place, and where they end."""

_NAME = r"[\w.-]{1,64}+"
_NAME_KEYS = ("tool", "name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_WORK = 40_000
"""An argument costs 8. It bounds the time that a scan of any reply takes."""


class TooMuchWork(Exception):
    """The reply has more attempts at calls than are read."""


class Source:
    """A reply that is being read, and the parameters' schema of each tool that it may call."""

    def __init__(self, text: str, tools: Mapping[str, Any]) -> None:
        self.text, self.tools = text, tools
        self._work_left = _WORK

    def spend(self, work: int = 8) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise TooMuchWork


class Form(NamedTuple):
    opening: str
    """A pattern. Its one group, if it has one, is the tool's name."""
    read: Callable[[Source, str, int], Read]
    """Given that name and where the opening ends. Raises `ValueError`."""
    marked: bool = True
    """False if prose can hold the same text without meaning a call."""
    addressed: bool = False
    """True for a message to the tool, which is a call in the channel of reasoning too."""


def _json_call(source: Source, _: str, start: int) -> Read:
    """`{"name": ..., "arguments": ...}`, a list of them, or a message with `tool_calls`."""
    data, end = decode_json(source.text, start)
    listed = data.get("tool_calls", [data]) if isinstance(data, dict) else data
    return [*filter(None, map(_as_call, listed if isinstance(listed, list) else ()))], end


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
    return ToolCall(name, literal(arguments or "{}") if isinstance(arguments, str) else arguments)


def _json_arguments(source: Source, name: str, start: int) -> Read:
    arguments, end = decode_json(source.text, start)
    if name not in source.tools:  # With its special tokens hidden, gpt-oss runs words together.
        name = name.removesuffix("commentary").removesuffix("analysis") or name
    return [ToolCall(name, arguments)], end


class _Tags:
    """A form with a pair of tags around each argument. An argument's closing tag may be missing."""

    def __init__(self, call: str, argument: str, end_argument: str, end_call: str) -> None:
        self._next = re.compile(rf"{argument}|(?P<end>{end_call})|(?P<other>{call})")
        self._value_end = re.compile(rf"(?P<end>{end_argument})|{argument}")

    def read(self, source: Source, name: str, start: int) -> Read:
        text, arguments = source.text, dict[str, Any]()
        tag = self._next.search(text, start)
        while tag and not tag["other"]:
            if tag["end"]:
                return [ToolCall(name, arguments)], tag.end()
            source.spend()
            closing = self._value_end.search(text, tag.end())
            closing = closing if closing and closing["end"] else None
            following = self._next.search(text, (closing or tag).end())
            if last := closing or following:
                arguments[tag["key"]] = _tagged_value(tag[0], text[tag.end() : last.start()])
            tag = following
        raise ValueError("the call is not closed")


def _tagged_value(tag: str, value: str) -> Any:
    if tag.startswith("<parameter="):  # Only this form puts the value on lines of its own.
        line_end = "\r\n" if value.startswith("\r\n") else "\n"
        value = value.removeprefix(line_end).removesuffix(line_end)
    if 'string="' in tag:
        return value if 'string="true"' in tag else literal(value)
    return Untyped(value)


_PREFIX = r"(?:｜DSML｜|\w{1,16}:)?"
_FUNCTION = _Tags("<function=", rf"<parameter=(?P<key>{_NAME})>", "</parameter>", "</function>")
_INVOKE = _Tags(
    rf"<{_PREFIX}invoke ",
    rf"<{_PREFIX}parameter name=[\"']?(?P<key>{_NAME})[^<>]{{0,32}}>",
    rf"</{_PREFIX}parameter>",
    rf"</{_PREFIX}invoke>",
)
_GLM = _Tags(
    "<tool_call>",
    rf"<arg_key>\s{{0,8}}(?P<key>{_NAME})\s{{0,8}}</arg_key>\s{{0,64}}<arg_value>",
    "</arg_value>",
    "</tool_call>",
)

_GEMMA_KEY = re.compile(rf'\s*+(?:<\|"\|>|<escape>|")?({_NAME})(?:<\|"\|>|<escape>|")?\s*+:')
_GEMMA_VALUE = re.compile(
    r'\s*+(?:(?P<open>[\[{"])|(?P<quote><\|"\|>|<escape>)|(?P<bare>[^,\]}]{1,4096}+))'
)
_GEMMA_GAP = re.compile(r"[\s,]*+([\]}])?")


def _gemma_call(source: Source, name: str, start: int) -> Read:
    arguments, end = _gemma_value(source, start, 0)
    return [ToolCall(name, arguments)], end


def _gemma_value(source: Source, start: int, depth: int) -> tuple[Any, int]:
    """Like JSON, with bare keys, and a special token on each side of text that has no escapes."""
    text = source.text
    source.spend()
    if depth > 32 or not (token := _GEMMA_VALUE.match(text, start)):
        raise ValueError("no value")
    if token["bare"]:
        return literal(token["bare"].strip()), token.end()
    if quote := token["quote"]:
        end = text.index(quote, token.end())
        return text[token.end() : end], end + len(quote)
    if token["open"] == '"':
        return decode_json(text, token.start("open"))
    is_object, at = token["open"] == "{", token.end()
    keys, values = [], []
    while (gap := _GEMMA_GAP.match(text, at)) and not gap[1]:
        at = gap.end()
        if is_object:
            if not (key := _GEMMA_KEY.match(text, at)):
                raise ValueError("no key")
            keys.append(key[1])
            at = key.end()
        value, at = _gemma_value(source, at, depth + 1)
        values.append(value)
    return dict(zip(keys, values, strict=True)) if is_object else values, gap.end() if gap else at


_PYTHON_END = re.compile(
    r"[)\]]\s{0,64}+(?=```|`\s{0,8}\Z|</(?:tool_call|function_calls|s)>|<\|\w{1,24}\|>|\Z)"
)
_UNESCAPED = re.compile(r"(?<=\w=)'(.*?)(?:'(?=, \w+=|\)(?:\]\s*\Z|, \w+\())|\Z)", re.DOTALL)
_FENCE = re.compile(r"```\w*\s*\Z")
_BLOCK_START = re.compile(r"(?:\A\s*`?|\n|```|[\w|]>|THINK\]|▷)[ \t]*\Z")
_PYTHON_ENDS_TRIED = 8


def _python_calls(source: Source, _: str, start: int) -> Read:
    """`name(key=value)`, or several in a list or on lines, up to the end of a block."""
    text = source.text
    ends = _PYTHON_END.finditer(text, start, start + MAX_PYTHON_CHARS + 100)
    for end in islice(ends, _PYTHON_ENDS_TRIED):  # An argument may hold a fence too.
        code = text[start : end.end()].rstrip()
        if len(code) > MAX_PYTHON_CHARS:
            break
        source.spend(len(code) // 10)
        try:
            nodes = _call_nodes(code)
            return [_python_call(node, source.tools) for node in nodes], end.end()
        except ValueError:
            continue
    raise ValueError("no calls")


def _bare_python_calls(source: Source, name: str, start: int) -> Read:
    before = source.text[max(start - 40, 0) : start]
    if not _BLOCK_START.search(before):
        return [], start + 1
    calls, end = _python_calls(source, name, start)
    ends_other_code = source.text.startswith("```", end) and not _FENCE.search(before)
    return [] if ends_other_code else calls, end


def _call_nodes(code: str) -> list[ast.expr]:
    tree = parse_python(code)
    if not tree and code.startswith("["):
        # LFM2.5's templates put text between quotes without escaping it.
        tree = parse_python(_UNESCAPED.sub(lambda text: repr(text[1]), code))
    nodes = [line.value for line in tree.body if isinstance(line, ast.Expr)] if tree else []
    if not tree or len(nodes) < len(tree.body):
        raise ValueError("not only expressions")
    return [n for node in nodes for n in (node.elts if isinstance(node, ast.List) else [node])]


def _python_call(node: ast.expr, tools: Mapping[str, Any]) -> ToolCall:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        raise ValueError("not a call")
    names = list(tools.get(node.func.id, {}).get("properties", {}))[: len(node.args)]
    given = [*zip(names, node.args, strict=True), *((k.arg, k.value) for k in node.keywords)]
    if any(key is None for key, _ in given):
        raise ValueError("unpacked arguments")
    return ToolCall(node.func.id, {key: python_value(value) for key, value in given})


_SPACE = r"\s{0,64}+"
_JSON = rf'(?=(?:\[{_SPACE})?\{{{_SPACE}")'
_RECIPIENT = (
    rf"to=(?!self<|user<)(?:functions\.)?({_NAME})(?:[\w\s]|<\|\w{{1,16}}\|>){{0,48}}+(?=\{{)"
)
_PYTHON_TAG = r"<\|(?:tool_call_start|python_start|python_tag)\|>|<function_calls>|```tool_code"

FORMS = (
    # Qwen, Granite, Llama, and Mistral before version 11 of its tokenizer.
    Form(rf"(?:<\|?tool_call\|?>|\[TOOL_CALLS\]|<\|python_tag\|>){_SPACE}{_JSON}", _json_call),
    # Mistral
    Form(
        rf"\[TOOL_CALLS\]({_NAME})(?:\[CALL_ID\]\w{{1,64}})?(?:\[ARGS\])?{_SPACE}(?=\{{)",
        _json_arguments,
    ),
    # Llama's custom functions
    Form(rf"<function=({_NAME})>{_SPACE}(?=\{{)", _json_arguments),
    # Qwen3-Coder, Qwen3.5 and later, Nemotron
    Form(rf"<function=({_NAME})>", _FUNCTION.read),
    # MiniMax, DeepSeek V3.2, Muse
    Form(rf"<{_PREFIX}invoke name=[\"']?({_NAME})[\"']?>", _INVOKE.read),
    # GLM
    Form(rf"<tool_call>{_SPACE}({_NAME}){_SPACE}(?=<arg_key>|</tool_call>)", _GLM.read),
    # Gemma 4, FunctionGemma
    Form(rf"(?:<\|tool_call>|<start_function_call>)call:({_NAME})(?=\{{)", _gemma_call),
    Form(rf"call:({_NAME})(?=\{{)", _gemma_call, marked=False),
    # DeepSeek V3 and R1, and then V3.1
    Form(
        rf"<｜tool▁call▁begin｜>function<｜tool▁sep｜>({_NAME}){_SPACE}(?:```json)?{_SPACE}",
        _json_arguments,
    ),
    Form(rf"<｜tool▁call▁begin｜>({_NAME})<｜tool▁sep｜>{_SPACE}", _json_arguments),
    # Kimi
    Form(
        rf"<\|tool_call_begin\|>{_SPACE}(?:functions\.)?({_NAME})(?::\d{{1,8}})?{_SPACE}"
        rf"<\|tool_call_argument_begin\|>{_SPACE}",
        _json_arguments,
    ),
    # gpt-oss. Its prompt ends in "assistant", so a reply may open with the recipient.
    Form(rf"(?:assistant|commentary|analysis) {_RECIPIENT}", _json_arguments, addressed=True),
    Form(rf"(?:\A ?|(?=to=functions\.)){_RECIPIENT}", _json_arguments),
    # LFM2, Llama 4, OLMo 3, Gemma 3
    Form(rf"(?:{_PYTHON_TAG}|<tool_call>){_SPACE}(?=\[?\w{{1,64}}\()", _python_calls),
    Form(_JSON, _json_call, marked=False),
)


def bare_python(tools: Sequence[str]) -> Form:
    """Calls of the tools that fill a code block, or the reply's last lines."""
    names = "|".join(map(re.escape, tools)) or "(?!)"
    return Form(rf"(?=\[?(?:{names})\()", _bare_python_calls, marked=False)

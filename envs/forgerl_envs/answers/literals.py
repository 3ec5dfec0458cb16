"""Reads the data in a reply: JSON, as written or repaired, and Python literals. Nothing is run.

Spelling is repaired. Content never is: what a cut-off reply lacks is not guessed. What cannot be
read raises `ValueError`.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from forgerl.actions import spelling

MAX_PYTHON_CHARS = 100_000
CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_MAX_DEPTH = 64
_MAX_BROKEN_OBJECTS = 30

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|“[^“”]*+”"""
_OBJECT_START = re.compile(r"""\{\s*+(?:["'“]|//|/\*|\w++\s*+:)""")
_TOKEN = re.compile(
    _STRING + r"|(?P<comment>(?://|\#)[^\n]*+|/\*(?:[^*]|\*(?!/))*+\*/)"
    r"""|(?P<word>(?<![\w.])[A-Za-z_]\w*+)|(?P<mark>[][{},])|(?P<unclosed>["'“]|/\*)""",
    re.DOTALL,
)
_FIELD = re.compile(
    r"""["'“](?P<key>\w[\w ]{0,23})["'”]\s{0,8}+:\s{0,64}+"""
    rf"""(?:(?P<string>{_STRING})|\[(?P<list>[^][{{}}]*+)\]|"""
    r"""(?P<bare>(?:[^]["'{},\n]|,(?=\d)){1,80}+)(?=[,}\n]))""",
    re.DOTALL,
)


def read_data(text: str) -> Any:
    """The value of a text that is JSON or a Python literal, and nothing else."""
    try:
        value, end = decode_json(text, 0)
        if end == len(text):
            return value
    except ValueError:
        pass
    match len(text) <= MAX_PYTHON_CHARS and parse_python(text):
        case ast.Module([ast.Expr(node)]):
            return python_value(node)
    raise ValueError("neither JSON nor a literal")


def decode_json(text: str, start: int) -> tuple[Any, int]:
    """The JSON value at `start`, and where it ends."""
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


def repair_json(text: str, start: int) -> tuple[Any, int]:
    """As `decode_json`, and forgives comments, trailing commas, bare keys and other quotes."""
    pieces: list[str] = []
    depth, position = 0, start
    for token in _TOKEN.finditer(text, start):
        if between := text[position : token.start()].strip():
            pieces.append(between)
        position = token.end()
        if token["unclosed"] or depth > _MAX_DEPTH:
            break
        if token["mark"] in ("]", "}") and pieces[-1:] == [","]:
            pieces.pop()
        if not token["comment"]:
            pieces.append(_as_json(token))
        depth += (token["mark"] in ("[", "{")) - (token["mark"] in ("]", "}"))
        if depth == 0:
            return _DECODER.decode("".join(pieces)), position
    raise ValueError("not closed")


def json_objects(text: str) -> Iterator[tuple[dict[str, Any], int]]:
    """The outermost objects that can be repaired, wherever they stand, each with its end."""
    position, broken = 0, 0
    while broken < _MAX_BROKEN_OBJECTS and (start := _OBJECT_START.search(text, position)):
        try:
            value, position = repair_json(text, start.start())
        except ValueError:
            position, broken = start.start() + 1, broken + 1
        else:
            yield value, position


def json_fields(text: str, start: int = 0) -> Iterator[tuple[str, str, tuple[int, int]]]:
    """Each `"key": value`, also of broken JSON: its key in lower case, its text and its span.

    A flat list gives its members with commas between them. A null or nested value gives nothing.
    """
    for field in _FIELD.finditer(text, start):
        value = re.sub(_STRING, _unquoted, field["string"] or field["list"] or field["bare"] or "")
        if not field["bare"] or value.strip().lower() not in ("null", "none"):
            yield field["key"].lower(), value, field.span()


def parse_python(source: str) -> ast.Module | None:
    """None for what is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Invalid escapes are common.
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def python_value(node: ast.expr | None) -> Any:
    """A literal as JSON data. It may spell its constants as JSON does."""
    match node:
        case ast.Name(name) if name.lower() in CONSTANTS:
            return CONSTANTS[name.lower()]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [python_value(item) for item in items]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return _object([(spelling(python_value(k)), python_value(v)) for k, v in pairs])
        case ast.Constant(int(value)) if value.bit_length() > 10_000:
            raise ValueError("too long to write in decimal")
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float()) as number):
            return -python_value(number)
    raise ValueError("not a literal")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    made = dict(pairs)
    if len(made) < len(pairs) and any(made[key] != value for key, value in pairs):
        raise ValueError("two values for one key are two answers")
    return made


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)
"""Not strict, since models leave raw line breaks in strings."""


def _as_json(token: re.Match[str]) -> str:
    """Python's spelling and JavaScript's, as JSON."""
    if word := token["word"]:
        if token.string[token.end() : token.end() + 4].lstrip().startswith(":"):
            return json.dumps(word)
        return json.dumps(CONSTANTS[word.lower()]) if word.lower() in CONSTANTS else "?"
    return token[0] if token["mark"] else _json_string(token[0])


def _unquoted(string: re.Match[str]) -> str:
    return str(_DECODER.decode(_json_string(string[0])))


def _json_string(quoted: str) -> str:
    """A backslash that JSON does not know, as in `\\d`, stands for itself."""

    def escape(found: re.Match[str]) -> str:
        return found["known"] or {'"': '\\"', "\\'": "'"}.get(found[0], "\\" + found[0])

    escapes = r'(?s)(?P<known>\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])|\\.|"'
    return f'"{re.sub(escapes, escape, quoted[1:-1])}"'

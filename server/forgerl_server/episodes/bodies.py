"""Request bodies and socket frames as JSON data.

Parsers hold the interpreter until they finish, and small values take many times their text in
memory. So a large body is measured first, and its long strings are decoded one at a time.
"""

import re
import secrets
from collections.abc import Generator
from typing import Any, TypeVar

import orjson

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.pacing import Pacer
from forgerl_server.settings import Limits

T = TypeVar("T")
Paced = Generator[None, None, T]
"""Work that yields wherever it can be interrupted."""

_LARGE_BYTES = 2**18
_CHUNK_BYTES = 2**17
_SHORT_STRING = rb'"(?:[^"\\]|\\.){0,64}+"'
_SHORT_STRINGS = re.compile(_SHORT_STRING, re.DOTALL)
_UP_TO_LONG_STRING = re.compile(rb'(?:[^"]++|%b)*+' % _SHORT_STRING, re.DOTALL)
_STRING_CONTENT = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_PLACEHOLDER = secrets.token_hex(8)
_SOUND_RUN_OR_LONE_SURROGATE = re.compile(
    rb"(?:[^\\]++|\\ud[89ab]..\\ud[c-f]..|\\(?!ud[89a-f]).)++|(?P<lone>\\ud[89a-f][0-9a-f]{2})",
    re.IGNORECASE,
)
# orjson reads an integer beyond 64 bits as a float, which would misspell a reply.
_HUGE_INTEGER_REPLY = re.compile(rb'("(?:text|reply)"\s*+:\s*+)(-?[1-9]\d{18,}+)(?![.eE])')
_NESTING = frozenset({dict, list})


def read_json(raw: bytes | str, limits: Limits) -> Any:
    """A body or a frame as data, whatever its content type says. An empty one is `{}`."""
    raw = raw.encode() if isinstance(raw, str) else raw
    if not is_large(raw, limits):
        data = _parse(_HUGE_INTEGER_REPLY.sub(_quoted_digits, raw), whole=True)
        if raw.count(b"[") + raw.count(b"{") > limits.json_depth:
            _check_depth(data, limits)
        return data
    reading = _read_large(raw, limits)
    try:
        while True:
            next(reading)
    except StopIteration as finished:
        return finished.value


async def read_json_paced(raw: bytes | str, limits: Limits, pacer: Pacer) -> Any:
    """`read_json`, which lets other requests in while it reads a large body."""
    if not is_large(raw, limits):
        return read_json(raw, limits)
    reading = _read_large(raw.encode() if isinstance(raw, str) else raw, limits)
    try:
        while True:
            await pacer.give_way()
            next(reading)
    except StopIteration as finished:
        return finished.value


def is_large(raw: bytes | str, limits: Limits) -> bool:
    return len(raw) > _LARGE_BYTES or len(raw) > limits.json_values


def _quoted_digits(found: re.Match[bytes]) -> bytes:
    return b'%b"%b"' % found.groups()


def _parse(raw: bytes, whole: bool = False) -> Any:
    """Forgives a byte order mark, and the lone surrogate that a cut-off decoder leaves."""
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        raw = raw.removeprefix(b"\xef\xbb\xbf").strip() or b"{}"
    raw = _SOUND_RUN_OR_LONE_SURROGATE.sub(lambda run: rb"\ufffd" if run["lone"] else run[0], raw)
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        message = f"This is not valid JSON in UTF-8: {error if whole else error.msg}."
        raise RequestError("invalid_json", message, 400) from None


def _check_depth(data: Any, limits: Limits) -> None:
    layer, depth = [data], 0
    while layer := [item for item in layer if type(item) in _NESTING]:
        depth += 1
        limits.enforce("json_depth", depth, "The JSON nests at least {} deep")
        layer = [
            child for item in layer for child in (item.values() if type(item) is dict else item)
        ]


def _read_large(raw: bytes, limits: Limits) -> Paced[Any]:
    outline, strings = yield from _take_out_long_strings(raw, limits)
    yield
    outline = _HUGE_INTEGER_REPLY.sub(_quoted_digits, outline)
    yield
    root = [_parse(outline)]
    yield from _put_back(root, strings, limits)
    return root[0]


def _take_out_long_strings(raw: bytes, limits: Limits) -> Paced[tuple[bytes, dict[str, str]]]:
    """The JSON with a placeholder for each long string, and those strings by placeholder."""
    parts: list[bytes] = []
    strings: dict[str, str] = {}
    position = values = 0
    while position < len(raw):
        yield
        end = _skip(_UP_TO_LONG_STRING, raw, position)
        part = raw[position:end]
        values += sum(map(_SHORT_STRINGS.sub(b"", part).count, (b",", b"[", b"{")))
        limits.enforce("json_values", values, "The JSON holds at least {} values")
        parts.append(part)
        position = end
        if raw.startswith(b'"', position):
            end += 1
            while end < (end := _skip(_STRING_CONTENT, raw, end)) and raw[end : end + 1] != b'"':
                yield
            placeholder = f"{_PLACEHOLDER}{len(strings)}"
            strings[placeholder] = _parse(raw[position : end + 1])
            parts.append(orjson.dumps(placeholder))
            position = end + 1
            # Strings with no comma between them are no JSON, and would never reach the limit.
            if len(strings) > 2 * values + 1:
                break
    return b"".join(parts), strings


def _skip(pattern: re.Pattern[bytes], raw: bytes, position: int) -> int:
    found = pattern.match(raw, position, position + _CHUNK_BYTES)
    return found.end() if found else position


def _put_back(root: list[Any], strings: dict[str, str], limits: Limits) -> Paced[None]:
    """Replace each placeholder in place, and check the depth on the way."""
    unvisited: list[tuple[Any, int]] = [(root, 0)]
    while unvisited:
        container, depth = unvisited.pop()
        limits.enforce("json_depth", depth, "The JSON nests at least {} deep")
        is_object = type(container) is dict
        if is_object and not strings.keys().isdisjoint(container):
            pairs = [(strings.get(key, key), value) for key, value in container.items()]
            container.clear()
            container.update(pairs)
        for place, value in container.items() if is_object else enumerate(container):
            yield
            if type(value) in _NESTING:
                unvisited.append((value, depth + 1))
            elif type(value) is str:
                container[place] = strings.get(value, value)

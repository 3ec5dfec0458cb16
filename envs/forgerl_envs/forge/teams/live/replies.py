"""Finds the JSON or the code in a model's reply, however it is wrapped.

Spelling is repaired. Content never is: what a cut-off reply lacks is not guessed.
"""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from textwrap import dedent
from typing import Any

from forgerl_envs.answers import without_thinking
from forgerl_envs.forge.project.review import parse
from forgerl_envs.llm.endpoint import sendable

LONGEST_MODULE = 60_000
_MOST_STARTS = 30
_DEEPEST = 16

_FENCE = re.compile(r"([ \t]{0,12})(`{3,}+|~{3,}+)[ \t]*+([^`]*)")
_GLUED_FENCE = re.compile(r"(?:(?<=[:.!]) ?(?=```\w)|(?<=[^\s`])(?=```\Z))(```\w*+)(?=\n|\Z)")
_START = re.compile(r"""\{\s*+(?:["'“]|//|/\*|\w++\s*+:)""")
_TOKEN = re.compile(
    r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|“[^“”]*+”"""
    r"""|(?P<comment>(?://|\#)[^\n]*+|/\*(?:[^*]|\*(?!/))*+\*/)"""
    r"""|(?P<word>(?<![\w.])[A-Za-z_]\w*+)|(?P<mark>[][{},])|(?P<unclosed>["'“]|/\*)""",
    re.DOTALL,
)
_CONSTANTS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)


class Unusable(Exception):
    """The reply cannot be used. The message tells its author why."""


def spoken(reply: str) -> str:
    """The reply outside its reasoning."""
    return without_thinking(reply.lstrip("\ufeff").replace("\r\n", "\n"), code=True)


def blocks(reply: str) -> Iterator[tuple[str, str, bool]]:
    """Each fenced block's language and text, and whether it is closed."""
    opening, lines = None, list[str]()
    for line in _GLUED_FENCE.sub(r"\n\1", reply.rstrip()).split("\n"):
        fence = _FENCE.fullmatch(line)
        if opening is None:
            opening, lines = fence, []
        elif fence and _closes(opening, fence):
            yield opening[3].strip().lower(), dedent("\n".join(lines)), True
            opening = None
        else:
            lines.append(line)
    if opening:
        yield opening[3].strip().lower(), dedent("\n".join(lines)), False


def _closes(opening: re.Match[str], fence: re.Match[str]) -> bool:
    """A fence that is indented further belongs to the code, as in a docstring."""
    return not fence[3] and fence[2].startswith(opening[2]) and len(fence[1]) < len(opening[1]) + 4


def read_json(reply: str, key: str) -> dict[str, Any]:
    """The last object that has `key`. A list that stands alone is taken as that key's value."""
    found, end = None, 0
    for value, stop in _objects(reply):
        if holder := _holder(value, key):
            found, end = holder, stop
    # An example that the model repeated must not stand in for the broken answer after it.
    broken = re.search(rf"""\{{\s*+["']{key}["']\s*+:""", reply[end:], re.IGNORECASE)
    if found and not broken:
        return found
    for text in (*(text for _, text, closed in blocks(reply) if closed), reply):
        if not broken and (text := text.strip()).startswith("["):
            value, stop = _value_at(text, 0)
            if isinstance(value, list) and stop == len(text):
                return {key: _plain(value)}
    if broken:
        raise Unusable("its JSON is incomplete or malformed")
    raise Unusable(f'it holds no JSON object with "{key}"')


def _holder(value: Any, key: str) -> dict[str, Any] | None:
    """The object itself, or the one in its envelope, as in `{"result": {…}}`."""
    for candidate in (value, *value.values()) if len(value) == 1 else (value,):
        if isinstance(candidate, dict) and key in map(str.lower, candidate):
            return {name.lower(): inner for name, inner in _plain(candidate).items()}
    return None


def _objects(reply: str) -> Iterator[tuple[dict[str, Any], int]]:
    position, misses = 0, 0
    while misses < _MOST_STARTS and (start := _START.search(reply, position)):
        value, end = _value_at(reply, start.start())
        if isinstance(value, dict):
            yield value, end
            position = end
        else:
            position, misses = start.start() + 1, misses + 1


def _value_at(text: str, start: int) -> tuple[Any, int]:
    """The JSON value that starts there, and where it ends. None if it is broken."""
    pieces: list[str] = []
    depth, position = 0, start
    for token in _TOKEN.finditer(text, start):
        if between := text[position : token.start()].strip():
            pieces.append(between)
        position = token.end()
        if token["unclosed"] or depth > _DEEPEST:
            break
        if token["mark"] in ("]", "}") and pieces[-1:] == [","]:
            pieces.pop()
        if not token["comment"]:
            pieces.append(_as_json(token))
        depth += (token["mark"] in ("[", "{")) - (token["mark"] in ("]", "}"))
        if depth == 0:
            with suppress(ValueError):
                return json.loads("".join(pieces), strict=False), position
            break
    return None, start


def _as_json(token: re.Match[str]) -> str:
    """Python's spelling and JavaScript's, as JSON."""
    if word := token["word"]:
        is_key = token.string[token.end() : token.end() + 4].lstrip().startswith(":")
        return json.dumps(word) if is_key else _CONSTANTS.get(word.lower(), "?")
    if token["mark"]:
        return token[0]
    inner = token[0][1:-1]
    return '"' + re.sub(r'\\u[0-9a-fA-F]{4}|\\.|"', _escape, inner, flags=re.DOTALL) + '"'


def _escape(found: re.Match[str]) -> str:
    """A backslash that JSON does not know, as in `\\d`, stands for itself."""
    text = found[0]
    if len(text) == 6 or (len(text) == 2 and text[1] in '"\\/bfnrt'):
        return text
    return {'"': '\\"', "\\'": "'"}.get(text, "\\" + text)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {sendable(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner) for inner in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise Unusable("it holds a number that is too large")
    return sendable(value) if isinstance(value, str) else value


def read_module(reply: str, path: str, cut_off: bool) -> str:
    """The source of the module at `path`: fenced, bare, or in JSON. Nothing here runs it."""
    # A bare module may hold a fence, in a docstring. A reply that is fenced is never Python.
    fenced = [
        text
        for language, text, closed in blocks("" if parse(reply) else reply)
        if (closed or not cut_off) and (not language or language.startswith(("py", "app/")))
    ]
    sources = list(_sources_in_json(reply, path)) or fenced or ([] if cut_off else [reply])
    if not sources:
        raise Unusable("it holds no complete Python block")
    # Models quote the old code, or show a use of the new: the module is the last that is whole.
    routers = [source for source in sources if re.search(r"^router\b.*=", source, re.MULTILINE)]
    source = dedent(routers[-1] if routers else max(sources, key=len)).strip() + "\n"
    if len(source) > LONGEST_MODULE:
        raise Unusable(f"the module is longer than {LONGEST_MODULE:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except SyntaxError as error:
        if not fenced and sources == [reply]:
            raise Unusable("it holds no Python block") from None
        raise Unusable(f"line {error.lineno} of the module is not valid Python") from None
    except (ValueError, RecursionError, MemoryError):
        raise Unusable("the module nests too deep") from None
    exports_only = path.endswith("/__init__.py") and bool(tree.body)
    if not (exports_only or any(isinstance(node, _DEFINITIONS) for node in tree.body)):
        raise Unusable("the module defines nothing")
    return source


def _sources_in_json(reply: str, path: str) -> Iterator[str]:
    """Some models answer `{"path", "code"}`, or `{"files": …}`, whatever they are asked."""
    texts = (reply, *(text for language, text, _ in blocks(reply) if language in ("json", "")))
    for text in islice((text.strip() for text in texts if text.lstrip().startswith("{")), 4):
        value = _value_at(text, 0)[0]
        files = value.get("files", [value]) if isinstance(value, dict) else []
        if isinstance(files, dict):
            files = [{"path": name, "code": source} for name, source in files.items()]
        for file in files if isinstance(files, list) else ():
            source = isinstance(file, dict) and (file.get("code") or file.get("content"))
            if isinstance(source, str):
                if str(file.get("path", path)).removeprefix("./") != path:
                    raise Unusable(f"it writes a file other than {path}")
                yield sendable(source)

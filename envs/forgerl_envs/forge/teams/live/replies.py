"""Takes from a live agent's reply the object or the module that it was asked for."""

import ast
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from textwrap import dedent
from typing import Any

from forgerl_envs.answers import without_thinking
from forgerl_envs.answers.code_blocks import fenced_blocks
from forgerl_envs.answers.literals import json_objects, repair_json
from forgerl_envs.forge.project.review import parse
from forgerl_envs.llm.endpoint import sendable

LONGEST_MODULE = 60_000
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)


class Unusable(Exception):
    """The reply cannot be used. The message tells its author why."""


def spoken(reply: str) -> str:
    """The reply outside its reasoning."""
    return without_thinking(reply.lstrip("\ufeff").replace("\r\n", "\n"), code=True)


def read_json(reply: str, key: str) -> dict[str, Any]:
    """The last object that has `key`. A list that stands alone is taken as that key's value."""
    found, end = None, 0
    for value, stop in json_objects(reply):
        if holder := _holder(value, key):
            found, end = holder, stop
    # An example that the model repeated must not stand in for the broken answer after it.
    broken = re.search(rf"""\{{\s*+["']{key}["']\s*+:""", reply[end:], re.IGNORECASE)
    if broken:
        raise Unusable("its JSON is incomplete or malformed")
    if found:
        return found
    for text in (*(block.code for block in fenced_blocks(reply) if block.closed), reply):
        with suppress(ValueError):
            value, stop = repair_json(text := text.strip(), 0)
            if isinstance(value, list) and stop == len(text):
                return {key: _storable(value)}
    raise Unusable(f'it holds no JSON object with "{key}"')


def _holder(value: Any, key: str) -> dict[str, Any] | None:
    """The object itself, or the one in its envelope, as in `{"result": {…}}`."""
    for candidate in (value, *value.values()) if len(value) == 1 else (value,):
        if isinstance(candidate, dict) and key in map(str.lower, candidate):
            return {name.lower(): inner for name, inner in _storable(candidate).items()}
    return None


def _storable(value: Any) -> Any:
    """The value with only such text and numbers as a record can hold."""
    if isinstance(value, dict):
        return {sendable(key): _storable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_storable(inner) for inner in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise Unusable("it holds a number that is too large")
    return sendable(value) if isinstance(value, str) else value


def read_module(reply: str, path: str, cut_off: bool) -> str:
    """The source of the module at `path`: fenced, bare, or in JSON. Nothing here runs it."""
    # A bare module may hold a fence, in a docstring. A reply that is fenced is never Python.
    fenced = [
        text
        for language, text, closed in fenced_blocks("" if parse(reply) else reply)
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
    texts = (
        reply,
        *(text for language, text, _ in fenced_blocks(reply) if language in ("json", "")),
    )
    for text in islice((text.strip() for text in texts if text.lstrip().startswith("{")), 4):
        try:
            value = repair_json(text, 0)[0]
        except ValueError:
            continue
        files = value.get("files", [value])
        if isinstance(files, dict):
            files = [{"path": name, "code": source} for name, source in files.items()]
        for file in files if isinstance(files, list) else ():
            source = isinstance(file, dict) and (file.get("code") or file.get("content"))
            if isinstance(source, str):
                if str(file.get("path", path)).removeprefix("./") != path:
                    raise Unusable(f"it writes a file other than {path}")
                yield sendable(source)

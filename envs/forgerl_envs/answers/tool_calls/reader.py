"""Finds the calls in a reply, and tells those that it makes from those that it only mentions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from forgerl.actions import ACT_TOOL, spelling
from forgerl_envs.answers import without_thinking
from forgerl_envs.answers.tool_calls.calls import Schema, ToolCall, typed
from forgerl_envs.answers.tool_calls.forms import FORMS, Form, Source, TooMuchWork, bare_python

MAX_READ = 1024
"""How many of a reply's calls are read."""
_WORK_OF_A_CALL, _WORK_OF_A_FAILURE = 20, 600
"""A failed attempt may have read to the reply's end."""
_ACT = re.compile(
    r"act(?<![a-z]act)(?:[\"'>({<:\[]|\s{1,64}+[<{`]|commentary|analysis| json| code)"
)
_HINT = re.compile(r"[{(]|<(?:tool_call>|function=)|invoke name=")
_NAMED = re.compile(r'"(?:name|tool)":\s?"([\w.-]{1,64})"')
_AS_ARGUMENTS = re.compile(r'"(?:arguments|parameters|args|input)"\s*:\s*\Z')
_WORD = re.compile(r"\w")
_PLACEHOLDER = re.compile(r"\0(\d+)\0")


class Decided(str):
    """A reply whose calls are settled, whatever its text holds."""

    calls: Sequence[ToolCall] = ()


class _Found(NamedTuple):
    start: int
    end: int
    calls: list[ToolCall]
    form: Form
    readable: bool = True


def read_tool_call(text: str, tools: Sequence[Schema] = ()) -> ToolCall | None:
    """The call in the text that `step` is given. None if it holds none, or several that differ."""
    calls = read_tool_calls(text, tools)
    return calls[0] if calls and all(call == calls[0] for call in calls) else None


def read_tool_calls(text: str, tools: Sequence[Schema] = ()) -> list[ToolCall]:
    """The calls outside the reply's reasoning, with their arguments typed by `tools`."""
    if isinstance(text, Decided):
        return list(text.calls)
    if not _HINT.search(text):
        return []
    schemas = {tool["function"]["name"]: tool["function"].get("parameters") or {} for tool in tools}
    try:
        found = _outside_reasoning(text, [*_scan(Source(text, schemas))])
    except TooMuchWork:  # Long reasoning can be full of drafts, so try without it.
        text, found = without_thinking(text), []
        with suppress(TooMuchWork):
            for each in _scan(Source(text, schemas)):
                found.append(each)
    calls = _meant(text, found, schemas)[:MAX_READ]
    return [ToolCall(tool, typed(arguments, schemas.get(tool))) for tool, arguments in calls]


def unwrap_act(text: str) -> str:
    """The reply inside a call of the tool `act`; any other text as it is."""
    if not _ACT.search(text):
        return text
    match read_tool_call(text, [ACT_TOOL]):
        case ToolCall("act", {"reply": reply} | {"text": reply}):
            return spelling(reply)
    return text


@lru_cache(maxsize=256)
def _openings(tools: tuple[str, ...]) -> list[tuple[re.Pattern[str], Form]]:
    return [(re.compile(form.opening), form) for form in (*FORMS, bare_python(tools))]


def _scan(source: Source) -> Iterator[_Found]:
    """From left to right, so that nothing inside a call's arguments is taken for another call."""
    text, position = source.text, 0
    openings = _openings(tuple(source.tools))
    ahead = [(match, form) for pattern, form in openings if (match := pattern.search(text))]
    while ahead := [
        (match, form)
        for known, form in ahead
        if (match := known if known.start() >= position else known.re.search(text, position))
    ]:
        opening, form = min(ahead, key=lambda pair: pair[0].start())
        name = opening[1] if opening.re.groups else ""
        try:
            calls, position = form.read(source, name, opening.end())
        except ValueError:
            position = opening.end() + 1
            if form.marked:
                yield _unreadable(opening, name, form)
            source.spend(_WORK_OF_A_FAILURE)
            continue
        # What is left of a call that was cut off is no call, though it may have a `name`.
        if calls and not _AS_ARGUMENTS.search(text[max(opening.start() - 24, 0) : opening.start()]):
            yield _Found(opening.start(), position, calls, form)
        source.spend(_WORK_OF_A_CALL if calls else _WORK_OF_A_CALL // 4)


def _unreadable(opening: re.Match[str], name: str, form: Form) -> _Found:
    """Its arguments are the text as it was written, which no schema accepts."""
    written = opening.string[opening.start() : opening.end() + 80]
    named = _NAMED.search(written)
    call = ToolCall(name or (named[1] if named else ""), f"unreadable: {written}")
    return _Found(opening.start(), opening.end(), [call], form, readable=False)


def _outside_reasoning(text: str, found: Sequence[_Found]) -> list[_Found]:
    """Each call is hidden first, because its arguments may hold the markers of reasoning."""
    if not found:
        return []
    parts, position = [], 0
    for number, each in enumerate(found):
        parts += [text[position : each.start].replace("\0", ""), f"\0{number}\0"]
        position = each.end
    hidden = "".join(parts) + text[position:].replace("\0", "")
    kept = set(map(int, _PLACEHOLDER.findall(without_thinking(hidden))))
    return [each for number, each in enumerate(found) if number in kept or each.form.addressed]


def _meant(text: str, found: Sequence[_Found], schemas: Mapping[str, Any]) -> list[ToolCall]:
    """Where a reply marks its calls, those in its prose are mentions.

    An unreadable call among readable ones is kept, so that it gets a result of its own.
    """
    marked: list[_Found] = []
    bare: list[ToolCall] = []
    previous = None
    for each in found:
        adjacent = previous is not None and not _WORD.search(text, previous.end, each.start)
        in_marks = adjacent and marked and marked[-1] is previous and previous.readable
        if each.form.marked or in_marks:
            marked.append(each)
        elif adjacent or previous is None or each.calls != previous.calls:  # Else it is restated.
            bare += each.calls
        previous = each
    if any(each.readable for each in marked):
        return [call for each in marked for call in each.calls]
    return [call for call in bare if call.tool in schemas] or bare  # Other JSON has names too.

"""Gives a reply to an environment. Its tool calls run one at a time, and make one step."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from forgerl.actions import tool_call
from forgerl_envs.answers.tool_calls import (
    Schema,
    ToolCall,
    first_reader,
    read_tool_calls,
    unwrap_act,
)
from forgerl_envs.answers.tool_calls.reader import Decided
from forgerl_envs.core.environment import AnyEnvironment, Change, Transition, View
from forgerl_envs.core.runner import Effects

MAX_CALLS = 16
"""How many of a reply's calls are run."""
_MAX_DEPTH = 64
_AFTER_THE_END = "This call was not run, because the episode had ended."
_PAST_THE_LIMIT = f"This call was not run, because a reply may make at most {MAX_CALLS} calls."


class CallResult(NamedTuple):
    call: ToolCall
    content: str
    """The update that the call caused, or why it did not run."""

    def to_wire(self) -> dict[str, Any]:
        tool, arguments = self.call
        return dict(_sendable({"tool": tool, "arguments": arguments, "content": self.content}))


async def run_reply(
    env: AnyEnvironment, state: Any, view: View, text: str, effects: Effects
) -> tuple[Transition[Any], View, tuple[CallResult, ...]]:
    """What the whole reply caused, the view after it, and the result of each call."""
    text, calls = _read(text, env.list_tools(state), effects)
    if not calls:
        moved = await env.step(state, text, effects)
        return moved, env.observe(moved.state), ()
    moves: list[Transition[Any]] = []
    results: list[CallResult] = []
    for index, call in enumerate(calls[:MAX_CALLS]):
        effects.call_index = index
        # A lone call keeps the rest of its reply, which an environment may also judge.
        moved = await env.step(state, text if len(calls) == 1 else tool_call(*call), effects)
        after = env.observe(moved.state)
        change = Change(state, moved.state, view.prompt, after.prompt, moved.feedback)
        results.append(CallResult(call, env.describe_update(change)))
        moves.append(moved)
        state, view = moved.state, after
        if moved.stop_reason is not None:
            break
    feedback = [move.feedback for move in moves]
    if unrun := calls[len(moves) :]:
        reason = _PAST_THE_LIMIT if moves[-1].stop_reason is None else _AFTER_THE_END
        results += [CallResult(call, reason) for call in unrun]
        feedback += [reason] * len(unrun)
    return _combined(moves, feedback), view, tuple(results)


def joined(results: Sequence[CallResult]) -> str:
    """The update of a reply that made calls."""
    return _paragraphs([result.content for result in results])


def _read(text: str, tools: Sequence[Schema], effects: Effects) -> tuple[str, list[ToolCall]]:
    """The text for the environment, and its calls. A replay reads as its record's writer did."""
    if not tools:
        reply, first_reply = unwrap_act(text), first_reader.unwrap_act(text)
        return first_reply if reply != first_reply and _by_first_reader(effects) else reply, []
    calls, first_call = read_tool_calls(text, tools), first_reader.read_tool_call(text, tools)
    first_calls = [first_call] if first_call else []
    same = calls == first_calls and repr(calls) == repr(first_calls)  # 1.0 is not 1 to a tool.
    if same or not _by_first_reader(effects):
        return text, calls
    decided = Decided(text)
    decided.calls = first_calls
    return decided, first_calls


def _by_first_reader(effects: Effects) -> bool:
    """Live play records the reader's version, so only an older record lacks it."""
    return effects.keep("reader", "1" if effects.replaying else "2") == "1"


def _sendable(value: Any, depth: int = 0) -> Any:
    """A model may write what a response cannot carry: lone surrogates, huge numbers, deep nests."""
    match value:
        case str():
            return value.encode(errors="replace").decode()
        case int() if not -(2**63) <= value < 2**63:
            return str(value) if value.bit_length() < 10_000 else None
        case float() if not math.isfinite(value):
            return str(value)
        case dict() | list() if depth == _MAX_DEPTH:
            return None
        case dict():
            return {_sendable(str(key)): _sendable(item, depth + 1) for key, item in value.items()}
        case list():
            return [_sendable(item, depth + 1) for item in value]
        case int() | float() | None:
            return value
    return repr(value)


def _combined(moves: Sequence[Transition[Any]], feedback: Sequence[str]) -> Transition[Any]:
    rewards: dict[str, float] = {}
    trace: dict[str, Any] = {}
    for move in moves:
        rewards |= {name: rewards.get(name, 0.0) + value for name, value in move.rewards.items()}
        trace |= move.trace or {}
    return moves[-1]._replace(rewards=rewards, feedback=_paragraphs(feedback), trace=trace or None)


def _paragraphs(texts: Sequence[str]) -> str:
    """The calls that did not run come last, and share one sentence."""
    unrun = texts.count(_AFTER_THE_END) + texts.count(_PAST_THE_LIMIT)
    if unrun:
        which = "The last call was" if unrun == 1 else f"The last {unrun} calls were"
        texts = [*texts[:-unrun], texts[-1].replace("This call was", which)]
    return "\n\n".join(filter(None, texts))

"""A record as the chat messages of an Inspect sample."""

from collections.abc import Iterator
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
)
from inspect_ai.tool import ToolCall

from forgerl import Record
from forgerl.messages import call_id
from forgerl.wire import RecordStep

_NO_PROMPT = "(This record holds no prompt.)"


def first_prompt(record: Record) -> str:
    return _NO_PROMPT if record.prompt is None else record.preface + record.prompt


def messages_of(record: Record) -> Iterator[ChatMessage]:
    """What the policy read and wrote. A prompt that it read alone takes the place of the update."""
    if record.system_prompt:
        yield ChatMessageSystem(content=record.system_prompt)
    yield ChatMessageUser(content=first_prompt(record))
    next_prompts = [step.prompt for step in record.steps[1:]] + [None]
    for number, (step, prompt) in enumerate(zip(record.steps, next_prompts, strict=False)):
        calls = [
            ToolCall(call_id(number, place), result.tool, _as_object(result.arguments))
            for place, result in enumerate(step.tool_results)
        ]
        yield ChatMessageAssistant(
            content=step.reply, tool_calls=calls or None, metadata=_figures(step)
        )
        for call, result in zip(calls, step.tool_results, strict=True):
            yield ChatMessageTool(
                content=result.content, tool_call_id=call.id, function=call.function
            )
        if prompt is not None:
            yield ChatMessageUser(content=record.preface + prompt)
        elif step.update and not calls:
            yield ChatMessageUser(content=step.update)


def _as_object(arguments: Any) -> dict[str, Any]:
    return arguments if isinstance(arguments, dict) else {"arguments": arguments}


def _figures(step: RecordStep) -> dict[str, Any]:
    figures: dict[str, Any] = {"reward": round(step.reward, 4)}
    if step.advantage is not None:
        figures["advantage"] = round(step.advantage, 4)
    if paid := [f"{name} {value:+.4g}" for name, value in (step.rewards or {}).items() if value]:
        figures["components"] = ", ".join(paid)
    return figures | {mark: True for mark in ("cut_off", "unreadable") if getattr(step, mark)}

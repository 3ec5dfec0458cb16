"""Replies and their results as chat messages, in the form that OpenAI and transformers share."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from forgerl.wire import Observation

Message = dict[str, Any]
Call = Mapping[str, Any]
"""`{"tool": NAME, "arguments": ...}`, as `Episode.step` takes it."""


def calling(calls: Sequence[Call], step: int = 0) -> Message:
    """The assistant message that makes these calls. `step` keeps their ids apart from others'."""
    listed = [
        {
            "id": call_id(step, place),
            "type": "function",
            "function": {"name": call["tool"], "arguments": call["arguments"]},
        }
        for place, call in enumerate(calls)
    ]
    return {"role": "assistant", "content": "", "tool_calls": listed}


def call_id(step: int, place: int) -> str:
    """Nine letters and digits, as Mistral's templates require."""
    return f"c{step:05d}{place:03d}"


def calls_of(message: Mapping[str, Any]) -> list[Call]:
    """The calls that an assistant message makes."""
    functions = (call["function"] for call in message["tool_calls"])
    return [{"tool": each["name"], "arguments": each.get("arguments")} for each in functions]


def calls_read(after: Observation) -> Message | None:
    """The last reply as the server read it, if that was as tool calls with sound arguments."""
    # A client that asks for only some `fields` may have left the results out.
    results = getattr(after, "tool_results", ())
    if not results or not all(isinstance(result.arguments, dict) for result in results):
        return None
    return calling([result.model_dump() for result in results], after.step_count)


def exchange(text: str, after: Observation, message: Message | None = None) -> list[Message]:
    """A reply, and then what it caused. `message`, if given, is the reply as tool calls."""
    if message is None:
        return [{"role": "assistant", "content": text}, {"role": "user", "content": after.update}]
    # Every call needs an answer, also where the server read fewer than the model's parser did.
    contents = [result.content for result in getattr(after, "tool_results", ())] or [after.update]
    contents += ["This call did not run."] * len(message["tool_calls"])
    results = [
        {
            "role": "tool",
            "tool_call_id": call["id"],
            "name": call["function"]["name"],
            "content": content,
        }
        for call, content in zip(message["tool_calls"], contents, strict=False)
    ]
    return [message, *results]


def for_openai(message: Message) -> Message:
    """OpenAI wants a call's arguments as the JSON text of an object, and a result with no name.

    Broken arguments become `{}`, since a server would refuse to read them back.
    """
    if "tool_calls" not in message:
        return {key: value for key, value in message.items() if key != "name"}
    calls = []
    for call in message["tool_calls"]:
        arguments = call["function"]["arguments"]
        written = json.dumps(arguments if isinstance(arguments, dict) else {}, ensure_ascii=False)
        calls.append({**call, "function": {**call["function"], "arguments": written}})
    return {**message, "tool_calls": calls}

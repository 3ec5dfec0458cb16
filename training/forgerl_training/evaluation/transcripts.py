"""Records as chat messages, for supervised training."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from forgerl import Record
from forgerl_envs.episode import Episode
from forgerl_envs.replay import replay
from forgerl_envs.runner import Runner
from forgerl_envs.tool_calls import read_tool_call

Message = dict[str, Any]


@dataclass(frozen=True)
class ChatFormat:
    history: Literal["none", "conversation"] = "conversation"
    """With `none`, each turn is an example of its own."""
    system_prompt: str | None = None
    arguments_as_text: bool = False
    """OpenAI wants a call's arguments as JSON text, and chat templates want an object."""


async def replay_each_step(record: Record, runner: Runner) -> list[Episode]:
    """The episode at its start and after each step of a record that is known to replay."""
    episodes = [await replay(record.model_copy(update={"steps": [], "success": None}), runner)]
    for step in record.steps:
        inputs = [item.model_dump() for item in step.inputs]
        episodes.append(await episodes[-1].step(step.text, runner, inputs))
    return episodes


def examples(episodes: Sequence[Episode], chat: ChatFormat) -> Iterator[dict[str, Any]]:
    """Each has `messages`, which end with the policy's reply, and `tools` if there are any."""
    spans = [episodes] if chat.history == "conversation" else pairwise(episodes)
    for span in spans:
        messages = [{"role": "system", "content": chat.system_prompt}] if chat.system_prompt else []
        messages += [*_messages(span, chat)][:-1]
        offered = (tool for each in span[:-1] for tool in each.env.list_tools(each.state))
        tools = list({tool["function"]["name"]: tool for tool in offered}.values())
        yield {"messages": messages, "tools": tools} if tools else {"messages": messages}


def _messages(episodes: Sequence[Episode], chat: ChatFormat) -> Iterator[Message]:
    yield {"role": "user", "content": episodes[0].view.prompt}
    for before, after in pairwise(episodes):
        text, tools = after.steps[-1].text, before.env.list_tools(before.state)
        call = read_tool_call(text, tools) if tools else None
        if call is None or not isinstance(call.arguments, dict):
            yield {"role": "assistant", "content": text}
            yield {"role": "user", "content": after.update}
            continue
        identity = f"c{len(after.steps):08d}"  # Mistral's templates want nine letters and digits.
        written = json.dumps(call.arguments, ensure_ascii=False, default=repr)
        arguments = written if chat.arguments_as_text else json.loads(written)
        function = {"name": call.tool, "arguments": arguments}
        calls = [{"id": identity, "type": "function", "function": function}]
        yield {"role": "assistant", "content": "", "tool_calls": calls}
        yield {"role": "tool", "tool_call_id": identity, "name": call.tool, "content": after.update}

"""Records as chat messages, for supervised training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from forgerl import Record
from forgerl.messages import Message, calls_read, exchange, for_openai
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner
from forgerl_envs.records.replay import replay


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
        messages: list[Message] = [{"role": "user", "content": span[0].view.prompt}]
        if chat.system_prompt:
            messages.insert(0, {"role": "system", "content": chat.system_prompt})
        for after in span[1:]:
            seen = after.observation()
            messages += exchange(after.steps[-1].text, seen, calls_read(seen))
        while messages[-1]["role"] != "assistant":
            messages.pop()
        if chat.arguments_as_text:
            messages = list(map(for_openai, messages))
        offered = (tool for each in span[:-1] for tool in each.env.list_tools(each.state))
        tools = list({tool["function"]["name"]: tool for tool in offered}.values())
        yield {"messages": messages, "tools": tools} if tools else {"messages": messages}

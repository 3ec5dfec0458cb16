"""`openai:<model>`: a model behind an OpenAI-compatible endpoint."""

import json
from collections.abc import Mapping
from typing import Any

from forgerl import Decision, Rollout, blocking
from forgerl.actions import tool_call
from forgerl.messages import Message, call_id, for_openai
from forgerl.rollouts import keeps_conversation
from forgerl_envs.llm.endpoint import Endpoint, sendable
from forgerl_training.config import reply_limit
from forgerl_training.policies import NamedPolicy, PolicySettings

_EPISODES_A_REQUEST = 8
"""Episodes in play for each request that may be out, so that few slots idle at a batch's end."""


class OpenAIPolicy(NamedPolicy):
    """`tokens` adds up the usage that the endpoint has reported."""

    is_model = True

    def __init__(self, model: str, settings: PolicySettings) -> None:
        self.tokens = 0
        self.width = _EPISODES_A_REQUEST * settings.llm.concurrency
        self.history, self.system_prompt = settings.history or "auto", settings.system_prompt
        self._model = model
        self._settings = settings
        self._endpoint = Endpoint(settings.llm)

    async def __call__(self, rollout: Rollout) -> Decision:
        settings, seen = self._settings, rollout.observation
        parameters: dict[str, Any] = {"temperature": settings.temperature}
        if seen.tools and settings.tool_calls == "native":
            parameters["tools"] = seen.tools
        if settings.chat_template_kwargs:
            parameters["extra_body"] = {"chat_template_kwargs": dict(settings.chat_template_kwargs)}
        longest = settings.max_tokens or reply_limit(seen)
        messages = list(map(_sendable, self._messages(rollout)))
        reply = await self._endpoint.complete(self._model, messages, longest, **parameters)
        self.tokens += reply.tokens
        message = _with_calls(reply.tool_message, seen.step_count) if reply.tool_message else None
        return Decision(reply.text, cut_off=reply.cut_off, message=message)

    def close(self) -> None:
        blocking.run(self._endpoint.aclose())

    def _messages(self, rollout: Rollout) -> list[Message]:
        settings, seen = self._settings, rollout.observation
        messages: list[Message] = [{"role": "user", "content": seen.prompt}]
        if keeps_conversation(settings.history or "auto", seen):
            messages = rollout.messages()
        system = [{"role": "system", "content": settings.system_prompt}]
        return system + messages if settings.system_prompt else messages


def _with_calls(message: Mapping[str, Any], step: int) -> Message:
    """The endpoint's message, with an id for each call and its arguments decoded if they can be."""
    calls = []
    for place, call in enumerate(message["tool_calls"]):
        read = json.loads(tool_call(call["function"]["name"], call["function"].get("arguments")))
        function = {"name": read["tool"], "arguments": read["arguments"]}
        identity = call.get("id") or call_id(step, place)
        calls.append({**call, "id": identity, "type": "function", "function": function})
    return {**message, "tool_calls": calls}


def _sendable(message: Message) -> Message:
    if "tool_calls" not in message:
        # Some providers refuse an empty message.
        message = message | {"content": sendable(message["content"]) or "(nothing)"}
    return for_openai(message)

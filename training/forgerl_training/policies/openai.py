"""`openai:<model>`: a model behind an OpenAI-compatible endpoint."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from forgerl import Episode, Observation, Rollout, blocking
from forgerl.actions import tool_call
from forgerl.rollouts import together
from forgerl.tracked import Tracked
from forgerl_envs.endpoint import Completion, Endpoint, sendable
from forgerl_envs.runner import RunnerSettings
from forgerl_training.policies import PolicySettings, ReplyCounts

_EPISODES_A_REQUEST = 8
"""Episodes in play for each request that may be out, so that few slots idle at a batch's end."""


@dataclass
class _Conversation:
    """One episode's messages. Where a reply calls several tools, each call is played as a step."""

    messages: list[Mapping[str, Any]]
    step: int
    """The step count at which it goes on."""
    unplayed: list[tuple[str | None, str]] = field(default_factory=list)
    """The last reply's actions that are still to play, each with its call's id if it has one."""
    awaiting: str | None = None
    """The id of the call that the next update answers."""

    def add_update(self, update: str) -> None:
        sender = {"role": "tool", "tool_call_id": self.awaiting} if self.awaiting else {}
        self.messages.append({"role": "user", **sender, "content": sendable(update)})

    def add_reply(self, reply: Completion) -> None:
        if not reply.tool_message:
            # Some providers refuse an empty message.
            self.messages.append({"role": "assistant", "content": reply.text or "(nothing)"})
            self.unplayed = [(None, reply.text)]
            return
        calls = []
        for place, call in enumerate(reply.tool_message["tool_calls"]):
            name, identity = call["function"]["name"], call.get("id") or f"c{self.step + place:08d}"
            action = tool_call(name, call["function"].get("arguments"))
            self.unplayed.append((identity, action))
            # Broken arguments are played and scored, but a server would refuse to read them back.
            arguments = json.loads(action)["arguments"]
            written = json.dumps(arguments if isinstance(arguments, dict) else {})
            function = {"name": name, "arguments": written}
            calls.append({**call, "id": identity, "type": "function", "function": function})
        self.messages.append({**reply.tool_message, "tool_calls": calls})

    def next_action(self) -> str:
        self.step += 1
        self.awaiting, action = self.unplayed.pop(0)
        return action


class OpenAIPolicy:
    """`tokens` adds up the usage that the endpoint has reported."""

    def __init__(self, model: str, settings: PolicySettings) -> None:
        self.tokens = 0
        self.counts = ReplyCounts()
        self.width = _EPISODES_A_REQUEST * settings.concurrency
        self._model = model
        self._settings = settings
        self._conversations: WeakKeyDictionary[Tracked, _Conversation] = WeakKeyDictionary()
        self._endpoint = Endpoint(
            RunnerSettings(
                llm_url=settings.llm_url,
                llm_key=settings.llm_key,
                llm_timeout=settings.llm_timeout,
                llm_retries=settings.llm_retries,
                llm_concurrency=settings.concurrency,
            )
        )

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        """The first failure cancels the rest, so that a refused key is not sent once a prompt."""
        return blocking.run(together(map(self._reply, episodes)))

    async def decide(self, rollout: Rollout) -> str:
        return await self._reply(rollout.episode)

    def close(self) -> None:
        blocking.run(self._endpoint.aclose())

    async def _reply(self, episode: Tracked) -> str:
        seen, conversation = episode.observation, self._conversations.pop(episode, None)
        if (
            conversation
            and conversation.step == seen.step_count
            and (conversation.unplayed or self._keeps_history(seen))
        ):
            conversation.add_update(seen.update)
        else:
            conversation = _Conversation(self._opening(seen), seen.step_count)
        if not conversation.unplayed:
            conversation.add_reply(await self._complete(conversation.messages, seen))
        self._conversations[episode] = conversation
        return conversation.next_action()

    def _keeps_history(self, seen: Observation) -> bool:
        """By default only with tools, since a model expects to see what its calls returned."""
        history = self._settings.history
        return history == "conversation" if history else bool(seen.tools)

    def _opening(self, seen: Observation) -> list[Mapping[str, Any]]:
        texts = {"system": self._settings.system_prompt, "user": seen.prompt}
        return [{"role": role, "content": sendable(text)} for role, text in texts.items() if text]

    async def _complete(
        self, messages: Sequence[Mapping[str, Any]], seen: Observation
    ) -> Completion:
        settings = self._settings
        parameters: dict[str, Any] = {"temperature": settings.temperature}
        if seen.tools and settings.tool_calls == "native":
            parameters["tools"] = seen.tools
        if settings.chat_template_kwargs:
            parameters["extra_body"] = {"chat_template_kwargs": dict(settings.chat_template_kwargs)}
        reply = await self._endpoint.complete(
            self._model, messages, settings.max_tokens, **parameters
        )
        self.tokens += reply.tokens
        self.counts.add(str(reply.tool_message or reply.text), reply.cut_off)
        return reply

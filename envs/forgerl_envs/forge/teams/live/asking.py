"""One question to a role's model, as an effect: its answer enters the record."""

from dataclasses import dataclass
from typing import Any

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effect, Runner, content_key
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.teams.live.crew import models
from forgerl_envs.llm.endpoint import (
    LONGEST_REPLY,
    Completion,
    Messages,
    guess_tokens,
    sendable,
    shared_endpoint,
)
from forgerl_envs.llm.settings import LlmSettings

SHORTEST_ROOM = 512
"""A question is not put if the budget leaves fewer tokens than this for its answer."""
_MOST_TOKENS = 2 * 10**9


@dataclass(frozen=True, slots=True)
class TooDear:
    """The question was not put. It would have needed this many tokens."""

    tokens: int


Answer = Completion | TooDear


@dataclass(frozen=True)
class Ask(Effect[Answer]):
    """`label` tells the question from every other of its episode, which `nonce` names.

    Question and answer together are to stay within `allowance` tokens.
    """

    kind = "llm"
    always_recorded = True

    role: Move
    label: str
    nonce: str
    messages: Messages
    allowance: int

    def key(self) -> bytes:
        """Forks share an answer, and a step that is tried again does not pay for it twice."""
        said = (message["content"] for message in self.messages)
        return content_key(self.nonce, self.label, str(self.allowance), *said)

    async def perform(self, runner: Runner) -> Answer:
        settings = LlmSettings.of(runner.settings)
        model, longest = models(settings).get(self.role), settings.max_tokens
        if model is None:
            message = f"In this episode a model plays {self.role}, and this server has none for it."
            raise RequestError("llm_not_configured", message)
        prompt = guess_tokens(self.messages)
        if (least := prompt + min(SHORTEST_ROOM, longest)) > self.allowance:
            return TooDear(least)
        room = min(longest, self.allowance - prompt)
        return await shared_endpoint(runner).complete(model, self.messages, room)

    def to_record(self, result: Answer) -> dict[str, Any]:
        if isinstance(result, TooDear):
            return {"too_dear": result.tokens}
        return completion_to_json(result)

    def from_record(self, data: Any) -> Answer:
        match data:
            case {"too_dear": int(tokens)} if 0 < tokens < _MOST_TOKENS:
                return TooDear(tokens)
        return completion_from(data)


def completion_to_json(reply: Completion) -> dict[str, Any]:
    fields = ("text", "prompt_tokens", "completion_tokens", "cut_off")
    return {name: getattr(reply, name) for name in fields}


def completion_from(data: Any) -> Completion:
    """From untrusted JSON."""
    match data:
        case {
            "text": str(text),
            "prompt_tokens": int(prompt),
            "completion_tokens": int(written),
            "cut_off": bool(cut_off),
        } if len(text) <= LONGEST_REPLY and all(0 <= n < _MOST_TOKENS for n in (prompt, written)):
            return Completion(sendable(text), prompt, written, cut_off)
    raise ValueError("it needs 'text', 'prompt_tokens', 'completion_tokens' and 'cut_off'")

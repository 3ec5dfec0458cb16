"""An episode together with every value that it has had, so that rewinding is picking one."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from forgerl.actions import tool_call
from forgerl.wire import Ticket
from forgerl_envs.answers.tool_calls import read_tool_calls, unwrap_act
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import RequestError, suggest
from forgerl_envs.core.runner import Effects
from forgerl_envs.keyed import Key
from forgerl_server.episodes.service import EpisodeService
from forgerl_server.episodes.store import Slot


@dataclass(frozen=True, slots=True)
class Reading:
    """The move or answer in a reply. None if the reply is unreadable."""

    answer: str | None


def read_reply(episode: Episode, text: str) -> Reading | None:
    """How an episode reads its next reply. None if the environment does not say."""
    env, state = episode.env, episode.state
    if env.explains_replies:
        return Reading(env.read_reply(state, unwrap_act(text)))
    if tools := env.list_tools(state):
        calls = [call for call in read_tool_calls(text, tools) if isinstance(call.arguments, dict)]
        return Reading("\n".join(tool_call(*call) for call in calls) or None)
    return None


def refuse_live_agents(params: Mapping[str, Any]) -> None:
    """A visitor must not be able to spend the operator's tokens."""
    if params.get("env", "forge") == "forge" and params.get("agents", "simulated") != "simulated":
        raise RequestError("unsupported", "In the playground, Forge's agents are always simulated.")


@dataclass(frozen=True, slots=True)
class Trail:
    """It is played by the episode service, but takes none of the room for unfinished episodes."""

    service: EpisodeService
    id: str
    values: tuple[Episode, ...]
    at: int = 0
    """The step in view. Later values stay until another move is made from here."""
    ticket: Ticket | None = None
    policy: str | None = None
    """The scripted policy that played it to the end, if one did."""
    draft: str = ""
    """The last draft in the reply box. Any other text there was typed."""

    @classmethod
    async def start(cls, service: EpisodeService, params: Mapping[str, Any]) -> "Trail":
        """Only an episode that names a curriculum counts for one."""
        refuse_live_agents(params)
        slot = await service.reset(dict(params))
        service.delete(slot.id)
        ticket = slot.ticket if params.get("curriculum") else None
        return cls(service, slot.id, (slot.episode,), ticket=ticket)

    @property
    def now(self) -> Episode:
        return self.values[self.at]

    @property
    def last_step(self) -> int:
        return len(self.values) - 1

    @property
    def label(self) -> str:
        params = self.now.params
        return re.sub(r"[^\w-]", "-", f"{params.env}-{params.level}-{params.seed}", flags=re.ASCII)

    def rewound(self, step: int) -> "Trail":
        return replace(self, at=max(0, min(step, self.last_step)))

    def reading(self, step: int) -> Reading | None:
        """How the reply of a step, from 1, was read. None if the environment does not say."""
        return read_reply(self.values[step - 1], self.values[step].steps[-1].text)

    def can_read(self, text: str) -> bool:
        """False if the environment is known to find no move or answer in a reply made now."""
        reading = read_reply(self.now, text)
        return text in self.now.view.legal_actions or reading is None or reading.answer is not None

    async def step(self, text: str) -> "Trail":
        episode = await self.service.advance(Slot(self.id, self.now, self.ticket), text)
        return replace(self, values=(*self.values[: self.at + 1], episode), at=self.at + 1)

    async def reply_of(self, policy: str) -> str:
        episode = self.now
        if policy == "oracle":
            return await episode.best_reply(self.service.runner)
        seed = episode.params.seed
        if decide := episode.env.privileged_policy(policy):
            effects = Effects(self.service.runner)
            return await decide(episode.state, Key().fold("policy", seed), effects)
        policies = {"random": episode.env.guess, **episode.env.policies}
        if policy not in policies:
            hint = suggest(policy, [*policies, "oracle"])
            message = f"{episode.env.name} has no policy {policy!r}. {hint}"
            raise RequestError("unknown_policy", message)
        key = Key().fold("policy", seed, self.at)
        return policies[policy](episode.observation(self.id), key)

    async def finished_by(self, policy: str) -> "Trail":
        trail = self
        while not trail.now.done:
            trail = await trail.step(await trail.reply_of(policy))
            await asyncio.sleep(0)  # A step may never wait, and others must have their turn.
        return replace(trail, policy=policy)

    async def workspace(self) -> bytes:
        self.service.store.add(Slot(self.id, self.now))
        try:
            return await self.service.workspace(self.id)
        finally:
            self.service.store.remove(self.id)

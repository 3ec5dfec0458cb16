"""One replica: the ordinary app, which takes its requests and socket frames as values."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from starlette.types import Message

from forgerl_envs.core.runner import CALLER
from forgerl_server.app import create_app
from forgerl_server.cluster.placement import mint
from forgerl_server.curriculum.curricula import CurriculumStore
from forgerl_server.episodes.service import EpisodeService
from forgerl_server.routes.sockets import Conversation, Playing
from forgerl_server.settings import Settings


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes


class Peer(Protocol):
    """A `Replica`, or a way to reach one. A call raises `Outage` if the replica is lost."""

    async def answer(self, scope: Mapping[str, Any], body: bytes) -> Answer: ...
    async def reply(
        self, frame: str | bytes, playing: Playing | None, query: Mapping[str, str]
    ) -> tuple[bytes | None, Playing | None]: ...
    async def leave(self, playing: Playing) -> None: ...


class Replica:
    def __init__(self, settings: Settings, index: int, curricula: CurriculumStore) -> None:
        self._service = EpisodeService(settings, curricula, partial(mint, index))
        self.app = create_app(settings, self._service)
        self._monitor = self.app.state.monitor
        self._sockets: dict[Playing | None, Conversation] = {}
        """Each holds on to its episode, in case the store drops it while the socket is open."""

    async def answer(self, scope: Mapping[str, Any], body: bytes) -> Answer:
        """Run one HTTP request."""
        unread: list[Message] = [{"type": "http.request", "body": body}]
        sent: list[Message] = []

        async def receive() -> Message:
            # After the body would come the disconnect, and the router never leaves.
            return unread.pop() if unread else await asyncio.Future[Message]()

        async def send(message: Message) -> None:
            sent.append(message)

        await self.app(dict(scope), receive, send)
        start, *parts = sent
        content = b"".join(part.get("body", b"") for part in parts)
        return Answer(start["status"], list(start.get("headers", [])), content)

    async def reply(
        self, frame: str | bytes, playing: Playing | None, query: Mapping[str, str]
    ) -> tuple[bytes | None, Playing | None]:
        """Answer a frame of a socket that plays the given episode, and say which it plays now."""
        started = time.perf_counter()
        CALLER.set(playing)
        conversation = self._conversation(playing, query)
        reply = await conversation.reply(frame)
        if conversation.playing:
            self._sockets[conversation.playing] = conversation
        self._monitor.latency.labels("/ws").observe(time.perf_counter() - started)
        return reply, conversation.playing

    async def leave(self, playing: Playing) -> None:
        self._conversation(playing, {}).leave()

    def _conversation(self, playing: Playing | None, query: Mapping[str, str]) -> Conversation:
        held = self._sockets.pop(playing, None)
        return held or Conversation(self._service, self._monitor, query, playing)

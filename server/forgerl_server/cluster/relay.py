"""`/ws` on a router: the socket ends here, and each frame goes to its episode's replica."""

from collections.abc import Sequence
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from forgerl_envs.errors import Outage, RequestError
from forgerl_server.cluster.placement import home, named_in
from forgerl_server.cluster.replica import Peer
from forgerl_server.requests import read_json
from forgerl_server.settings import Limits
from forgerl_server.sockets import error_frame


class Relay:
    """One socket. It stays with one replica until a reset names an episode of another."""

    def __init__(self, peers: Sequence[Peer], first: int, limits: Limits) -> None:
        self._peers = peers
        self._at = first
        self._limits = limits
        self._episode_id: str | None = None

    async def run(self, socket: WebSocket) -> None:
        await socket.accept()
        try:
            with suppress(WebSocketDisconnect):
                while (message := await socket.receive())["type"] == "websocket.receive":
                    reply = await self._reply(message.get("text") or message.get("bytes") or "")
                    if reply is None:
                        await socket.close()
                        return
                    await socket.send_text(reply.decode())
        finally:
            await self._leave()

    async def _reply(self, raw: str | bytes) -> bytes | None:
        try:
            self._limits.enforce("body_bytes", len(raw), "The frame has at least {} bytes")
            at = self._place(raw)
            reply, episode_id = await self._peers[at].reply(raw, self._episode_id)
        except (Outage, RequestError) as error:
            return error_frame(error)
        if episode_id != self._episode_id:
            if at != self._at:
                await self._leave()
            self._at, self._episode_id = at, episode_id
        return reply

    def _place(self, raw: str | bytes) -> int:
        frame = read_json(raw, self._limits)
        is_reset = isinstance(frame, dict) and frame.get("type") == "reset"
        episode_id = named_in(frame.get("data")) if is_reset else None
        return self._at if episode_id is None else home(episode_id, len(self._peers))

    async def _leave(self) -> None:
        if self._episode_id is not None:
            with suppress(Outage):
                await self._peers[self._at].leave(self._episode_id)

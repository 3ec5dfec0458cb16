"""`/ws` on a router: the socket ends here, and each frame goes to its episode's replica."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.pacing import Pacer
from forgerl_server.cluster.placement import home, named_in
from forgerl_server.cluster.replica import Peer
from forgerl_server.episodes.bodies import read_json_paced
from forgerl_server.routes.sockets import Playing, error_frame
from forgerl_server.settings import Limits


class Relay:
    """One socket. It stays with one replica until a reset names an episode of another."""

    def __init__(self, peers: Sequence[Peer], first: int, limits: Limits) -> None:
        self._peers = peers
        self._at = first
        self._limits = limits
        self._playing: Playing | None = None

    async def run(self, socket: WebSocket) -> None:
        query = {key: value for key, value in socket.query_params.items() if key != "token"}
        await socket.accept()
        try:
            with suppress(WebSocketDisconnect):
                while (message := await socket.receive())["type"] == "websocket.receive":
                    raw = message.get("text") or message.get("bytes") or ""
                    if (reply := await self._reply(raw, query)) is None:
                        await socket.close()
                        return
                    await socket.send_text(reply.decode())
        finally:
            await self._leave()

    async def _reply(self, raw: str | bytes, query: Mapping[str, str]) -> bytes | None:
        try:
            self._limits.enforce("body_bytes", len(raw), "The frame has at least {} bytes")
            at = await self._place(raw, query.get("session_id"))
            reply, playing = await self._peers[at].reply(raw, self._playing, query)
        except (Outage, RequestError) as error:
            return error_frame(error)
        if playing != self._playing:
            if at != self._at:
                await self._leave()
            self._at, self._playing = at, playing
        return reply

    async def _place(self, raw: str | bytes, session: str | None) -> int:
        frame = await read_json_paced(raw, self._limits, Pacer())
        is_reset = isinstance(frame, dict) and frame.get("type") == "reset"
        episode_id = (session or named_in(frame.get("data"))) if is_reset else None
        return self._at if episode_id is None else home(episode_id, len(self._peers))

    async def _leave(self) -> None:
        if self._playing is not None:
            with suppress(Outage):
                await self._peers[self._at].leave(self._playing)

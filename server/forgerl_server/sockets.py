"""`/ws`, in OpenEnv's frames. No frame, however wrong, ends the socket or its episode."""

import asyncio
import time
from contextlib import suppress
from typing import Any

import orjson
from fastapi import WebSocket, WebSocketDisconnect

from forgerl_envs.errors import EpisodeError, RequestError, quoted
from forgerl_envs.params import check
from forgerl_server import mcp
from forgerl_server.monitoring import Monitor
from forgerl_server.requests import Action, read_json
from forgerl_server.service import EpisodeService

_FRAME_SHAPE = 'A frame is {"type": "reset" | "step" | "state" | "close", "data": {...}}.'
_OPENENV_CODES = {
    "invalid_json": "INVALID_JSON",
    "unknown_frame": "UNKNOWN_TYPE",
    "at_capacity": "CAPACITY_REACHED",
    "no_episode": "SESSION_ERROR",
    "unknown_episode": "SESSION_ERROR",
}


class Conversation:
    """One socket, which plays one episode at a time."""

    def __init__(
        self, service: EpisodeService, monitor: Monitor, episode_id: str | None = None
    ) -> None:
        self._service = service
        self._monitor = monitor
        self.episode_id = episode_id
        self._slot = None if episode_id is None else service.store.find(episode_id)

    async def run(self, socket: WebSocket) -> None:
        latency = self._monitor.latency.labels("/ws")
        await socket.accept()
        try:
            with suppress(WebSocketDisconnect):
                while (message := await socket.receive())["type"] == "websocket.receive":
                    started = time.perf_counter()
                    reply = await self.reply(message.get("text") or message.get("bytes") or "")
                    if reply is None:
                        await socket.close()
                        return
                    # Other sockets' frames go first, so that replies leave in one burst: waking
                    # a sleeping client for each costs about as much as a step does.
                    await asyncio.sleep(0)
                    await socket.send({"type": "websocket.send", "text": reply.decode()})
                    latency.observe(time.perf_counter() - started)
        finally:
            self.leave()

    async def reply(self, raw: str | bytes) -> bytes | None:
        """The frame that answers one, or None if it asks to close."""
        try:
            frame = await self._handle(read_json(raw, self._service.limits))
            return None if frame is None else orjson.dumps(frame)
        except Exception as error:
            return error_frame(self._monitor.report(error))

    async def _handle(self, frame: Any) -> dict[str, Any] | None:
        if not isinstance(frame, dict):
            raise RequestError("invalid_request", f"{_FRAME_SHAPE} This is {quoted(frame)}.")
        kind, data = frame.get("type"), frame.get("data")
        if kind == "step":
            slot = self._service.store.get(self._episode_id())
            text = check(Action, data, 'a step\'s data, which is {"text": "..."},').reply
            episode = await self._service.advance(slot, text)
            return {"type": "observation", "data": episode.result(slot.id)}
        if kind == "reset":
            slot = await self._service.reset({} if data is None else data)
            self.leave()
            self._slot, self.episode_id = slot, slot.id
            return {"type": "observation", "data": slot.episode.result(slot.id)}
        if kind == "state":
            return {"type": "state", "data": self._service.state(self._episode_id()).model_dump()}
        if kind == "mcp":
            return {"type": "mcp", "data": mcp.answer(data)}
        if kind == "close":
            return None
        raise RequestError("unknown_frame", f"{_FRAME_SHAPE} There is no type {quoted(kind)}.")

    def _episode_id(self) -> str:
        if self.episode_id is None:
            # OpenEnv's client reconnects silently, so a fresh episode here would be a wrong one.
            message = 'This socket has no episode yet. Send {"type": "reset", "data": {}} first.'
            raise RequestError("no_episode", message, 409)
        return self.episode_id

    def leave(self) -> None:
        """An episode left behind takes no capacity, but can still be played over HTTP."""
        if self._slot is not None:
            self._service.store.retire(self._slot)


def error_frame(error: EpisodeError) -> bytes:
    usual = "EXECUTION_ERROR" if error.status >= 500 else "VALIDATION_ERROR"
    code = _OPENENV_CODES.get(error.code, usual)
    data = {"code": code, "reason": error.code, "status": error.status, "message": error.message}
    return orjson.dumps({"type": "error", "data": data})

"""`/ws`, in OpenEnv's frames. No frame, however wrong, ends the socket or its episode."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import orjson
from fastapi import WebSocket, WebSocketDisconnect

from forgerl_envs.core.errors import EpisodeError, RequestError, quoted
from forgerl_server.episodes.bodies import is_large, read_json, read_json_paced
from forgerl_server.episodes.requests import plain_text, read_fields
from forgerl_server.episodes.service import EpisodeService, replaced
from forgerl_server.episodes.store import Slot
from forgerl_server.monitoring import Monitor
from forgerl_server.routes import mcp
from forgerl_server.routes.socket_actions import read_action

_FRAME_SHAPE = 'A frame is {"type": "reset" | "step" | "state" | "close", "data": {...}}.'
_OPENENV_CODES = {
    "invalid_json": "INVALID_JSON",
    "unknown_frame": "UNKNOWN_TYPE",
    "at_capacity": "CAPACITY_REACHED",
    "no_episode": "SESSION_ERROR",
    "unknown_episode": "SESSION_ERROR",
    "episode_replaced": "SESSION_ERROR",
}


class Playing(NamedTuple):
    """The episode that a socket has reset."""

    episode_id: str
    reset_number: int | None


class Conversation:
    """One socket, which plays one episode at a time."""

    def __init__(
        self,
        service: EpisodeService,
        monitor: Monitor,
        query: Mapping[str, str],
        playing: Playing | None = None,
    ) -> None:
        self._service = service
        self._monitor = monitor
        self._query = query
        self.playing = playing
        self._slot = playing and service.store.find(playing.episode_id)

    @cached_property
    def _fields(self) -> frozenset[str]:
        """Read at the first frame, so that a wrong name gets an error frame."""
        return read_fields(self._query.get("fields"))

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
        limits = self._service.limits
        try:
            if is_large(raw, limits):
                data = await read_json_paced(raw, limits, self._service.runner.pacer)
            else:
                data = read_json(raw, limits)
            frame = await self._handle(data)
            return None if frame is None else orjson.dumps(frame)
        except Exception as error:
            return error_frame(self._monitor.report(error))

    async def _handle(self, frame: Any) -> dict[str, Any] | None:
        if not isinstance(frame, dict):
            raise RequestError("invalid_request", f"{_FRAME_SHAPE} This is {quoted(frame)}.")
        kind, data, fields = frame.get("type"), frame.get("data"), self._fields
        if kind == "step":
            slot = self._own_slot()
            episode = await self._service.advance(slot, plain_text(data) or read_action(data))
            return {"type": "observation", "data": episode.result(slot.id, fields)}
        if kind == "reset":
            # OpenEnv's tool client resets here, and calls tools on /mcp under this name.
            if (session := self._query.get("session_id")) and isinstance(data or {}, dict):
                data = {**(data or {}), "episode_id": session}
            slot = await self._service.reset({} if data is None else data)
            self.leave()
            self._slot, self.playing = slot, Playing(slot.id, slot.reset_number)
            return {"type": "observation", "data": slot.episode.result(slot.id, fields)}
        if kind == "state":
            return {"type": "state", "data": self._service.state(self._own_slot().id).model_dump()}
        if kind == "mcp":
            episode_id = self._own_slot().id if self.playing else None
            # Only the socket that reset an episode plays it, so one name serves for all sockets.
            return {"type": "mcp", "data": await mcp.answer(data, self._service, episode_id, "/ws")}
        if kind == "close":
            return None
        raise RequestError("unknown_frame", f"{_FRAME_SHAPE} There is no type {quoted(kind)}.")

    def _own_slot(self) -> Slot:
        if self.playing is None:
            # OpenEnv's client reconnects silently, so a fresh episode here would be a wrong one.
            message = 'This socket has no episode yet. Send {"type": "reset", "data": {}} first.'
            raise RequestError("no_episode", message, 409)
        (episode_id, reset_number), store = self.playing, self._service.store
        if self._slot and self._slot.evicted and not store.find(episode_id):
            store.add(self._slot)  # OpenEnv's client keeps no record to restore it from.
        slot = store.get(episode_id)
        if slot.reset_number not in (None, reset_number):
            raise replaced(episode_id)
        self._slot = slot
        return slot

    def leave(self) -> None:
        """An episode left behind takes no capacity, but can still be played over HTTP."""
        if (
            self._slot
            and self.playing
            and self._slot.reset_number in (None, self.playing.reset_number)
        ):
            self._service.store.retire(self._slot)


def error_frame(error: EpisodeError) -> bytes:
    usual = "EXECUTION_ERROR" if error.status >= 500 else "VALIDATION_ERROR"
    code = _OPENENV_CODES.get(error.code, usual)
    data = {"code": code, "reason": error.code, "status": error.status, "message": error.message}
    return orjson.dumps({"type": "error", "data": data})

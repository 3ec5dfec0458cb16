"""`/mcp`: an episode's tools over the Model Context Protocol. A call is a step.

An address that names an episode plays that one alone. `/mcp?episode_id=` needs the server's token.
`/mcp/KEY` is for an agent, which must not have the token: the key is its only credential, and does
not reveal the episode's id. On plain `/mcp`, OpenEnv's client names the episode in each call.

Every client numbers its requests from the start, so an id names a call only within one client.
`initialize` gives each an `Mcp-Session-Id`, which is just a name: the server keeps no session.
"""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from forgerl.actions import ACT_TOOL, tool_call
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import EpisodeError, RequestError, quoted
from forgerl_envs.core.runner import content_key
from forgerl_server.episodes.requests import read_step
from forgerl_server.episodes.resets import new_id
from forgerl_server.episodes.service import EpisodeService
from forgerl_server.episodes.store import Answered, Slot
from forgerl_server.routes.episodes import read_body
from forgerl_server.routes.info import METADATA
from forgerl_server.routes.openapi import takes
from forgerl_server.routes.responses import json_response

Json = dict[str, Any]

_PARSE_ERROR, _INVALID_REQUEST, _METHOD_NOT_FOUND = -32700, -32600, -32601
_INVALID_PARAMS, _INTERNAL_ERROR = -32602, -32603
_PROTOCOLS = ("2024-11-05", "2025-03-26", "2025-06-18")
_SESSION_HEADER = "mcp-session-id"
_AGENT_PATH = re.compile("/mcp/([0-9a-f]{32})")
_NOTIFIED: dict[int | str, Json] = {202: {"description": "A notification."}}
_under_way: WeakValueDictionary[tuple[Slot, bytes], asyncio.Lock] = WeakValueDictionary()


class AgentAddress(BaseModel):
    path: str = Field(description="Plays the episode over MCP, with no token.")


class _Call(NamedTuple):
    service: EpisodeService
    episode_id: str | None
    params: Json
    client: str
    id: Any


_Methods = Mapping[str, Callable[[_Call], Awaitable[Json]]]


def agent_key(path: str) -> str | None:
    """The key in an agent's address. None for any other path."""
    return found[1] if (found := _AGENT_PATH.fullmatch(path)) else None


def episode_named(call: Any, query: Mapping[str, str]) -> str | None:
    params = call.get("params") if isinstance(call, dict) else None
    places = (query, params if isinstance(params, dict) else {})
    named = (place.get(key) for place in places for key in ("episode_id", "session_id"))
    return next((name for name in named if isinstance(name, str)), None)


async def answer(
    call: Any,
    service: EpisodeService,
    episode_id: str | None,
    client: str,
    methods: _Methods | None = None,
) -> Json | None:
    """None for a notification, which takes no answer and changes nothing."""
    call, methods = call if isinstance(call, dict) else {}, methods or _ALL_METHODS
    call_id, method, params = call.get("id"), call.get("method"), call.get("params") or {}
    if call.get("jsonrpc") != "2.0" or not isinstance(method, str) or not isinstance(params, dict):
        return _error(call_id, _INVALID_REQUEST, 'Send {"jsonrpc": "2.0", "id", "method"}.')
    if "id" not in call:
        return None
    if method not in methods:
        return _error(call_id, _METHOD_NOT_FOUND, f"The methods are: {', '.join(methods)}.")
    try:
        result = await methods[method](_Call(service, episode_id, params, client, call_id))
    except EpisodeError as error:
        # Not a result with `isError`, which a host would show to the model.
        code = _INVALID_PARAMS if isinstance(error, RequestError) else _INTERNAL_ERROR
        return _error(call_id, code, error.message)
    return {"jsonrpc": "2.0", "id": call_id, "result": result}


async def _initialize(call: _Call) -> Json:
    asked = call.params.get("protocolVersion")
    result: Json = {
        "protocolVersion": asked if asked in _PROTOCOLS else _PROTOCOLS[-1],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": METADATA["name"], "version": METADATA["version"]},
    }
    if call.episode_id is not None:
        result["instructions"] = call.service.store.get(call.episode_id).episode.view.prompt
    return result


async def _ping(call: _Call) -> Json:
    return {}


async def _list_tools(call: _Call) -> Json:
    episode = None if call.episode_id is None else call.service.store.get(call.episode_id).episode
    own = episode.env.list_tools(episode.state) if episode else ()
    return {"tools": [_described(tool["function"]) for tool in own or [ACT_TOOL]]}


def _described(function: Mapping[str, Any]) -> Json:
    return {
        "name": function["name"],
        "description": function.get("description", ""),
        "inputSchema": function.get("parameters", {"type": "object"}),
    }


async def _call_tool(call: _Call) -> Json:
    """The same call, from the same client under the same id, is one step with one result."""
    service, params = call.service, call.params
    if call.episode_id is None:
        message = "Start an episode with POST /reset, and connect to /mcp?episode_id=<its id>."
        raise RequestError("no_episode", message, 409)
    if not isinstance(params.get("name"), str):
        raise RequestError("invalid_request", "A call needs the tool's 'name'.")
    action = {"text": tool_call(params["name"], params.get("arguments"))}
    text = read_step({"episode_id": call.episode_id, "action": action}).text
    slot = service.store.get(call.episode_id)
    if call.id is None:
        return _result(await service.advance(slot, text))
    key, content = content_key(call.client, json.dumps(call.id)), content_key(text)
    async with _under_way.setdefault((slot, key), asyncio.Lock()):
        earlier = slot.answers.get(key)
        if earlier and earlier.content == content:
            return earlier.result
        result = _result(await service.advance(slot, text))
        service.store.remember(slot, key, Answered(content, result))
        return result


async def _call_tool_unscored(call: _Call) -> Json:
    """Hosts show structured content to the model, and a step's reward can tell of hidden state."""
    result = await _call_tool(call)
    shown = {key: result["structuredContent"][key] for key in ("update", "done")}
    return {**result, "structuredContent": shown}


def _result(episode: Episode) -> Json:
    update = episode.update
    outcome = {"reward": episode.steps[-1].reward, "done": episode.done, "success": episode.success}
    return {
        "content": [{"type": "text", "text": update}],
        "structuredContent": {"update": update, **outcome},
        "isError": False,
    }


async def _open_session(call: _Call) -> Json:
    return {"session_id": (await call.service.reset(call.params)).id}


async def _close_session(call: _Call) -> Json:
    if call.episode_id is not None:
        call.service.store.remove(call.episode_id)
    return {"session_id": call.episode_id, "closed": True}


_EPISODE_METHODS: _Methods = {
    "initialize": _initialize,
    "ping": _ping,
    "tools/list": _list_tools,
    "tools/call": _call_tool,
}
_AGENT_METHODS: _Methods = {**_EPISODE_METHODS, "tools/call": _call_tool_unscored}
_ALL_METHODS: _Methods = {
    **_EPISODE_METHODS,
    "openenv/session/create": _open_session,
    "openenv/session/close": _close_session,
}


def _error(call_id: Any, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": call_id, "error": {"code": code, "message": message}}


def mcp_routes(service: EpisodeService) -> APIRouter:
    router = APIRouter(tags=["about"])
    keys: WeakKeyDictionary[Slot, str] = WeakKeyDictionary()
    slots: WeakValueDictionary[str, Slot] = WeakValueDictionary()

    @router.post("/mcp", openapi_extra=takes(None), responses=_NOTIFIED)
    async def mcp(request: Request) -> Response:
        """JSON-RPC. With `?episode_id=`, it lists and calls that episode's tools."""
        episode_id = episode_named(None, request.query_params)
        methods = _ALL_METHODS if episode_id is None else _EPISODE_METHODS
        return await respond(
            request, methods, lambda call: episode_named(call, request.query_params)
        )

    @router.post("/episodes/{id:path}/mcp")
    async def address(id: str) -> AgentAddress:
        """The address to give an agent. It lasts as long as the server holds this episode."""
        slot = service.store.get(id)
        key = keys.setdefault(slot, service.new_id())  # In a cluster, it names this replica.
        slots[key] = slot
        return AgentAddress(path=f"/mcp/{key}")

    @router.post("/mcp/{key}", openapi_extra=takes(None), responses=_NOTIFIED)
    async def agent(key: str, request: Request) -> Response:
        """JSON-RPC for one episode's tools, and nothing else."""
        episode_at(key)  # Before a stranger's body is read.
        return await respond(request, _AGENT_METHODS, lambda _: episode_at(key))

    def episode_at(key: str) -> str:
        slot = slots.get(key)
        if slot is None or service.store.find(slot.id) is not slot:
            message = "This address plays no episode: it was deleted, replaced or lost."
            raise RequestError("unknown_episode", message, 404)
        return slot.id

    async def respond(
        request: Request, methods: _Methods, episode_of: Callable[[Any], str | None]
    ) -> Response:
        try:
            call = await read_body(request, service.limits)
        except RequestError as error:
            if error.code != "invalid_json":
                raise
            return json_response(_error(None, _PARSE_ERROR, error.message))
        headers = request.headers
        opening = isinstance(call, dict) and call.get("method") == "initialize"
        protocol = headers.get("mcp-protocol-version", _PROTOCOLS[-1])
        if protocol not in _PROTOCOLS and not opening:  # `initialize` is where they agree on one.
            message = f"MCP {quoted(protocol)} is not supported. Use: {', '.join(_PROTOCOLS)}."
            return json_response(_error(None, _INVALID_REQUEST, message), 400)
        client = headers.get(_SESSION_HEADER) or headers.get("forgerl-caller", "")
        reply = await answer(call, service, episode_of(call), client, methods)
        response = Response(status_code=202) if reply is None else json_response(reply)
        if opening:
            response.headers[_SESSION_HEADER] = new_id()
        return response

    return router

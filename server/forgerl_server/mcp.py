"""`/mcp`: an episode's tools over the Model Context Protocol. A call is a step.

The episode is the socket's own, or `episode_id` in the query. OpenEnv's client names it
`session_id`, in a call's parameters.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from fastapi import APIRouter, Request, Response

from forgerl.actions import ACT_TOOL, tool_call
from forgerl_envs.errors import EpisodeError, RequestError
from forgerl_server.episode_routes import read_body
from forgerl_server.info_routes import METADATA
from forgerl_server.openapi import takes
from forgerl_server.requests import read_step
from forgerl_server.responses import json_response
from forgerl_server.service import EpisodeService

Json = dict[str, Any]

_PARSE_ERROR, _INVALID_REQUEST, _METHOD_NOT_FOUND = -32700, -32600, -32601
_INVALID_PARAMS, _INTERNAL_ERROR = -32602, -32603
_PROTOCOLS = ("2024-11-05", "2025-03-26", "2025-06-18")


def episode_named(call: Any, query: Mapping[str, str]) -> str | None:
    params = call.get("params") if isinstance(call, dict) else None
    places = (params if isinstance(params, dict) else {}, query)
    named = (place.get(key) for place in places for key in ("episode_id", "session_id"))
    return next((name for name in named if isinstance(name, str)), None)


async def answer(call: Any, service: EpisodeService, episode_id: str | None) -> Json | None:
    """None for a notification, which takes no answer and changes nothing."""
    call = call if isinstance(call, dict) else {}
    call_id, method, params = call.get("id"), call.get("method"), call.get("params") or {}
    if call.get("jsonrpc") != "2.0" or not isinstance(method, str) or not isinstance(params, dict):
        return _error(call_id, _INVALID_REQUEST, 'Send {"jsonrpc": "2.0", "id", "method"}.')
    if "id" not in call:
        return None
    if method not in _METHODS:
        return _error(call_id, _METHOD_NOT_FOUND, f"The methods are: {', '.join(_METHODS)}.")
    try:
        result = await _METHODS[method](service, episode_id, params)
    except EpisodeError as error:
        # Not a result with `isError`, which a host would show to the model.
        code = _INVALID_PARAMS if isinstance(error, RequestError) else _INTERNAL_ERROR
        return _error(call_id, code, error.message)
    return {"jsonrpc": "2.0", "id": call_id, "result": result}


async def _initialize(service: EpisodeService, episode_id: str | None, params: Json) -> Json:
    asked = params.get("protocolVersion")
    result: Json = {
        "protocolVersion": asked if asked in _PROTOCOLS else _PROTOCOLS[-1],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": METADATA["name"], "version": METADATA["version"]},
    }
    if episode_id is not None:
        result["instructions"] = service.store.get(episode_id).episode.view.prompt
    return result


async def _ping(service: EpisodeService, episode_id: str | None, params: Json) -> Json:
    return {}


async def _list_tools(service: EpisodeService, episode_id: str | None, params: Json) -> Json:
    episode = None if episode_id is None else service.store.get(episode_id).episode
    own = episode.env.list_tools(episode.state) if episode else ()
    return {"tools": [_described(tool["function"]) for tool in own or [ACT_TOOL]]}


def _described(function: Mapping[str, Any]) -> Json:
    return {
        "name": function["name"],
        "description": function.get("description", ""),
        "inputSchema": function.get("parameters", {"type": "object"}),
    }


async def _call_tool(service: EpisodeService, episode_id: str | None, params: Json) -> Json:
    if episode_id is None:
        message = "Start an episode with POST /reset, and connect to /mcp?episode_id=<its id>."
        raise RequestError("no_episode", message, 409)
    if not isinstance(params.get("name"), str):
        raise RequestError("invalid_request", "A call needs the tool's 'name'.")
    action = {"text": tool_call(params["name"], params.get("arguments"))}
    episode = await service.step(read_step({"episode_id": episode_id, "action": action}))
    outcome = {"reward": episode.steps[-1].reward, "done": episode.done, "success": episode.success}
    return {
        "content": [{"type": "text", "text": episode.update}],
        "structuredContent": {"update": episode.update, **outcome},
        "isError": False,
    }


async def _open_session(service: EpisodeService, episode_id: str | None, params: Json) -> Json:
    return {"session_id": (await service.reset(params)).id}


async def _close_session(service: EpisodeService, episode_id: str | None, params: Json) -> Json:
    if episode_id is not None:
        service.store.remove(episode_id)
    return {"session_id": episode_id, "closed": True}


_METHODS: dict[str, Callable[[EpisodeService, str | None, Json], Awaitable[Json]]] = {
    "initialize": _initialize,
    "ping": _ping,
    "tools/list": _list_tools,
    "tools/call": _call_tool,
    "openenv/session/create": _open_session,
    "openenv/session/close": _close_session,
}


def _error(call_id: Any, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": call_id, "error": {"code": code, "message": message}}


def mcp_routes(service: EpisodeService) -> APIRouter:
    router = APIRouter(tags=["about"])

    @router.post(
        "/mcp", openapi_extra=takes(None), responses={202: {"description": "A notification."}}
    )
    async def mcp(request: Request) -> Response:
        """JSON-RPC. With `?episode_id=`, it lists and calls that episode's tools."""
        try:
            call = await read_body(request, service.limits)
        except RequestError as error:
            if error.code != "invalid_json":
                raise
            return json_response(_error(None, _PARSE_ERROR, error.message))
        reply = await answer(call, service, episode_named(call, request.query_params))
        return Response(status_code=202) if reply is None else json_response(reply)

    return router

"""`/mcp`: JSON-RPC, as OpenEnv serves it for an environment that has no tools.

A move is the model's plain text, and OpenEnv keeps reset and step away from tools.
"""

from typing import Any

from fastapi import APIRouter, Request, Response

from forgerl_envs.errors import RequestError
from forgerl_server.episode_routes import read_body
from forgerl_server.info_routes import METADATA
from forgerl_server.openapi import takes
from forgerl_server.responses import json_response
from forgerl_server.settings import Limits

_PARSE_ERROR, _INVALID_REQUEST, _METHOD_NOT_FOUND, _INVALID_PARAMS = -32700, -32600, -32601, -32602
_RESULTS: dict[str, Any] = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": METADATA["name"], "version": METADATA["version"]},
    },
    "ping": {},
    "tools/list": {"tools": []},
}


def answer(call: Any) -> dict[str, Any]:
    call = call if isinstance(call, dict) else {}
    call_id, method = call.get("id"), call.get("method")
    if call.get("jsonrpc") != "2.0" or not isinstance(method, str):
        return _error(call_id, _INVALID_REQUEST, 'Send {"jsonrpc": "2.0", "id", "method"}.')
    if method in _RESULTS:
        return {"jsonrpc": "2.0", "id": call_id, "result": _RESULTS[method]}
    if method == "tools/call":
        return _error(call_id, _INVALID_PARAMS, "There are no tools. Play through /step or /ws.")
    return _error(call_id, _METHOD_NOT_FOUND, f"The methods are: {', '.join(_RESULTS)}.")


def _error(call_id: Any, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": call_id, "error": {"code": code, "message": message}}


def mcp_routes(limits: Limits) -> APIRouter:
    router = APIRouter(tags=["about"])

    @router.post("/mcp", openapi_extra=takes(None))
    async def mcp(request: Request) -> Response:
        try:
            return json_response(answer(await read_body(request, limits)))
        except RequestError as error:
            if error.code != "invalid_json":
                raise
            return json_response(_error(None, _PARSE_ERROR, error.message))

    return router

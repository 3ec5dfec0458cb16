"""What the server sends back over HTTP."""

import math
from typing import Any

import orjson
from fastapi import Response
from pydantic import BaseModel

from forgerl_envs.episode import Episode
from forgerl_envs.errors import EpisodeError
from forgerl_server.store import Slot


class Error(BaseModel):
    code: str
    message: str
    status: int
    retry_after: float | None = None


class ErrorResponse(BaseModel):
    error: Error


def json_response(data: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(data), status, media_type="application/json")


def error_body(error: EpisodeError) -> dict[str, Any]:
    body: dict[str, Any] = {"code": error.code, "message": error.message, "status": error.status}
    if retry_after := getattr(error, "retry_after", None):
        body["retry_after"] = retry_after
    return {"error": body}


def error_response(error: EpisodeError) -> Response:
    body = error_body(error)
    response = json_response(body, error.status)
    if "retry_after" in body["error"]:
        response.headers["Retry-After"] = str(math.ceil(body["error"]["retry_after"]))
    return response


def opened(slot: Slot, log: bool) -> dict[str, Any]:
    """The result of a reset, fork or restore. `log` adds the head of its record."""
    result = slot.episode.result(slot.id)
    if log:
        result["log"] = slot.head()
    return result


def stepped(episode: Episode, episode_id: str, log: bool) -> dict[str, Any]:
    """The result of a step. `log` adds its entry in the record, less the text that was sent."""
    result = episode.result(episode_id)
    if log:
        result["log"] = episode.steps[-1].to_record()
        del result["log"]["text"]
    return result

"""What the server sends back over HTTP."""

import math
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

import orjson
from fastapi import Response
from pydantic import BaseModel

from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import EpisodeError
from forgerl_envs.core.pacing import Pacer
from forgerl_server.episodes.store import Slot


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


class Rendering(NamedTuple):
    """What a caller wants in its results."""

    fields: Container[str]
    log: bool

    def opened(self, slots: Iterable[Slot]) -> list[dict[str, Any]]:
        """The results of a reset, fork or restore. Copies of one episode are rendered once."""
        results, episode = [], None
        for slot in slots:
            if slot.episode is not episode:
                episode = slot.episode
                shared = episode.result(slot.id, self.fields)
                head = episode.head() | {"problem": episode.problem} if self.log else {}
            result = {**shared, "observation": {**shared["observation"], "episode_id": slot.id}}
            if self.log:
                result["log"] = head | slot.ticket_entry()
                result["digest"] = episode.digest_at(len(episode.steps))
            results.append(result)
        return results

    def stepped(self, episode: Episode, episode_id: str) -> dict[str, Any]:
        result = episode.result(episode_id, self.fields)
        if self.log:
            result["log"] = episode.steps[-1].outcome()
        return result


async def encoded_steps(episode: Episode, pacer: Pacer) -> list[orjson.Fragment]:
    """A record's steps, encoded one by one, since each reply may be megabytes long."""
    steps = []
    for step in episode.steps:
        await pacer.give_way()
        steps.append(orjson.Fragment(orjson.dumps(step.to_record())))
    return steps

"""The HTTP routes that start, step, copy and end episodes.

Bodies are read here, not by FastAPI: `curl -d` sends no JSON content type, limits apply before
parsing, and one bad item must not fail its batch.
"""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from forgerl.wire import Record, Result, State
from forgerl_envs.errors import RequestError
from forgerl_envs.params import check
from forgerl_server.batches import run_batch
from forgerl_server.monitoring import Monitor
from forgerl_server.openapi import takes, takes_batch
from forgerl_server.requests import ForkRequest, ResetRequest, StepRequest, read_json, read_step
from forgerl_server.responses import ErrorResponse, json_response, opened, stepped
from forgerl_server.service import EpisodeService
from forgerl_server.settings import Limits

Log = Annotated[bool, Query(description="Add `log`: what a client needs to keep its own record.")]


class Results(BaseModel):
    items: list[Result | ErrorResponse]


async def read_body(request: Request, limits: Limits) -> Any:
    return read_json(await read_bytes(request, limits), limits)


async def read_bytes(request: Request, limits: Limits) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal():
        limits.enforce("body_bytes", int(declared), "The body has {} bytes")
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        limits.enforce("body_bytes", size, "The body has at least {} bytes")
        chunks.append(chunk)
    return b"".join(chunks)


def play_routes(service: EpisodeService, monitor: Monitor) -> APIRouter:
    router, limits = APIRouter(tags=["play"]), service.limits

    async def take_step(data: Any, log: bool) -> dict[str, Any]:
        request = read_step(data)
        return stepped(await service.step(request), request.episode_id, log)

    def steps_at_once(item: Any) -> bool:
        episode_id = item.get("episode_id") if isinstance(item, dict) else None
        slot = service.store.live.get(episode_id) if isinstance(episode_id, str) else None
        return slot is not None and slot.episode.env.instant

    @router.post("/reset", response_model=Result, openapi_extra=takes(ResetRequest, False))
    async def reset(request: Request, log: Log = False) -> Response:
        """Start an episode. The body is optional."""
        return json_response(opened(await service.reset(await read_body(request, limits)), log))

    @router.post("/step", response_model=Result, openapi_extra=takes(StepRequest))
    async def step(request: Request, log: Log = False) -> Response:
        """Send the model's reply."""
        return json_response(await take_step(await read_body(request, limits), log))

    @router.get("/state")
    async def state(episode_id: str | None = None) -> State:
        if episode_id is None:
            message = "Say which episode: GET /state?episode_id=<from POST /reset>."
            raise RequestError("invalid_request", message)
        return service.state(episode_id)

    @router.post("/batch/reset", response_model=Results, openapi_extra=takes_batch(ResetRequest))
    async def batch_reset(request: Request, log: Log = False) -> Response:
        async def one(item: Any) -> dict[str, Any]:
            return opened(await service.reset(item), log)

        data = await read_body(request, limits)
        return json_response(await run_batch(data, one, lambda _: False, limits, monitor))

    @router.post("/batch/step", response_model=Results, openapi_extra=takes_batch(StepRequest))
    async def batch_step(request: Request, log: Log = False) -> Response:
        data = await read_body(request, limits)
        results = run_batch(data, lambda item: take_step(item, log), steps_at_once, limits, monitor)
        return json_response(await results)

    @router.post("/batch/delete", openapi_extra=takes_batch(None))
    async def batch_delete(request: Request) -> Response:
        """Free episodes by id. One that is already gone is no error."""

        async def one(item: Any) -> dict[str, Any]:
            if not isinstance(item, str):
                raise RequestError("invalid_request", "Each item is an episode_id.")
            service.store.remove(item)
            return {"deleted": item}

        data = await read_body(request, limits)
        return json_response(await run_batch(data, one, lambda _: True, limits, monitor))

    return router


def record_routes(service: EpisodeService) -> APIRouter:
    """Ids are matched as paths, because a caller's own id may hold a slash."""
    router, limits = APIRouter(prefix="/episodes", tags=["episodes"]), service.limits

    @router.post("", response_model=Result, openapi_extra=takes(Record))
    async def restore(request: Request, log: Log = False) -> Response:
        """Run a record again, and hold the episode at its last step."""
        data = await read_body(request, limits)
        slot, corrections = await service.restore(data)
        result = opened(slot, log)
        if corrections:
            result["corrections"] = [correction.model_dump() for correction in corrections]
        if log and result["log"]["env_version"] != data["env_version"]:
            result["log"]["steps"] = slot.record()["steps"]
        return json_response(result)

    @router.post("/{id:path}/fork", response_model=Results, openapi_extra=takes(ForkRequest, False))
    async def fork(id: str, request: Request, log: Log = False) -> Response:
        """Make independent copies of an episode as it stands."""
        asked = check(ForkRequest, await read_body(request, limits), "a fork")
        slots = service.fork(id, asked.count, asked.step_count)
        return json_response({"items": [opened(slot, log) for slot in slots]})

    @router.get(
        "/{id:path}/workspace",
        response_class=Response,
        responses={200: {"content": {"application/zip": {}}}},
    )
    async def workspace(id: str, step_count: int | None = None) -> Response:
        """The project that a finished Forge episode built, with its acceptance tests."""
        headers = {"Content-Disposition": 'attachment; filename="workspace.zip"'}
        archive = await service.workspace(id, step_count)
        return Response(archive, headers=headers, media_type="application/zip")

    @router.get("/{id:path}", response_model=Record)
    async def record(id: str) -> Response:
        return json_response(service.store.get(id).record())

    @router.delete("/{id:path}")
    async def delete(id: str) -> dict[str, str]:
        service.delete(id)
        return {"deleted": id}

    return router

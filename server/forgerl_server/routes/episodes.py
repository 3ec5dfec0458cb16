"""The HTTP routes that start, step, copy and end episodes.

Bodies are read here, not by FastAPI: `curl -d` sends no JSON content type, limits apply before
parsing, and one bad item must not fail its batch.
"""

import io
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from forgerl.wire import Record, Result, State
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.pacing import Pacer
from forgerl_envs.core.params import check
from forgerl_envs.core.runner import content_key
from forgerl_envs.records.replay import unconfirmed_steps
from forgerl_server.episodes.bodies import read_json_paced
from forgerl_server.episodes.requests import (
    ForkRequest,
    ResetRequest,
    StepRequest,
    read_fields,
    read_step,
)
from forgerl_server.episodes.service import EpisodeService
from forgerl_server.episodes.shared_steps import SharedSteps
from forgerl_server.episodes.store import Slot
from forgerl_server.monitoring import Monitor
from forgerl_server.routes.batches import read_items, run_batch
from forgerl_server.routes.openapi import takes, takes_batch
from forgerl_server.routes.responses import ErrorResponse, Rendering, encoded_steps, json_response
from forgerl_server.routes.retries import IDEMPOTENCY_HEADER, Retries
from forgerl_server.settings import Limits

Log = Annotated[bool, Query(description="Add `log`: what a client needs to keep its own record.")]
Fields = Annotated[
    str | None, Query(description="The observation's optional fields to send, between commas.")
]
Group = Annotated[
    int | None, Query(ge=1, description="Make this many copies of a reset, and send them as items.")
]


class Results(BaseModel):
    items: list[Result | ErrorResponse]


class GroupedResults(BaseModel):
    items: list[Result | Results | ErrorResponse]


async def read_body(request: Request, limits: Limits, pacer: Pacer | None = None) -> Any:
    return await read_json_paced(await read_bytes(request, limits), limits, pacer or Pacer())


async def read_bytes(request: Request, limits: Limits) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal():
        limits.enforce("body_bytes", int(declared), "The body has {} bytes")
    body = io.BytesIO()  # It grows in place, where joining chunks would hold the body twice.
    async for chunk in request.stream():
        limits.enforce("body_bytes", body.tell() + len(chunk), "The body has at least {} bytes")
        body.write(chunk)
    return body.getvalue()


async def _read_retriable(request: Request, service: EpisodeService) -> tuple[Any, bytes | None]:
    """The body, and a key that only a retry of this very request shares, if it can be retried."""
    raw = await read_bytes(request, service.limits)
    data = await read_json_paced(raw, service.limits, service.runner.pacer)
    if not (given := request.headers.get(IDEMPOTENCY_HEADER)):
        return data, None
    # By `hash`, which is salted and several times as fast as a digest on a large body.
    return data, content_key(given, request.scope["path"], str(hash(raw)))


def play_routes(service: EpisodeService, monitor: Monitor) -> APIRouter:
    router, limits, pacer = APIRouter(tags=["play"]), service.limits, service.runner.pacer
    retries = Retries(service.store)

    async def start(
        rendering: Rendering, key: bytes | None, group: int | None, item: tuple[int, Any]
    ) -> dict[str, Any]:
        (place, data), count = item, group or 1
        make = partial(service.reset_group, data, count)
        results = rendering.opened(await retries.once(key and (key, place, count), count, make))
        return {"items": results} if group else results[0]

    async def take_step(
        rendering: Rendering, shared: SharedSteps | None, data: Any
    ) -> dict[str, Any]:
        move = read_step(data)
        return rendering.stepped(await service.step(move, shared), move.episode_id)

    @router.post(
        "/reset", response_model=Result | Results, openapi_extra=takes(ResetRequest, False)
    )
    async def reset(
        request: Request, log: Log = False, fields: Fields = None, group: Group = None
    ) -> Response:
        """Start an episode, or a group. The body is optional."""
        rendering = Rendering(read_fields(fields), log)
        data, key = await _read_retriable(request, service)
        return json_response(await start(rendering, key, group, (0, data)))

    @router.post("/step", response_model=Result, openapi_extra=takes(StepRequest))
    async def step(request: Request, log: Log = False, fields: Fields = None) -> Response:
        """Send the model's reply."""
        rendering = Rendering(read_fields(fields), log)
        data = await read_body(request, limits, pacer)
        return json_response(await take_step(rendering, None, data))

    @router.get("/state")
    async def state(episode_id: str | None = None) -> State:
        if episode_id is None:
            message = "Say which episode: GET /state?episode_id=<from POST /reset>."
            raise RequestError("invalid_request", message)
        return service.state(episode_id)

    @router.post(
        "/batch/reset", response_model=GroupedResults, openapi_extra=takes_batch(ResetRequest)
    )
    async def batch_reset(
        request: Request, log: Log = False, fields: Fields = None, group: Group = None
    ) -> Response:
        rendering = Rendering(read_fields(fields), log)
        data, key = await _read_retriable(request, service)
        items = list(enumerate(read_items(data, limits)))
        if group and len(items) > 1:
            limits.enforce("batch", len(items) * group, "The batch's groups have {} episodes")
        one = partial(start, rendering, key, group)
        return json_response(await run_batch(items, one, lambda _: False, pacer, monitor))

    @router.post("/batch/step", response_model=Results, openapi_extra=takes_batch(StepRequest))
    async def batch_step(request: Request, log: Log = False, fields: Fields = None) -> Response:
        shared = SharedSteps(service.runner, service.store)
        one = partial(take_step, Rendering(read_fields(fields), log), shared)
        items = read_items(await read_body(request, limits, pacer), limits)
        last = shared.repeats(items)
        return json_response(await run_batch(items, one, shared.is_instant, pacer, monitor, last))

    @router.post("/batch/delete", openapi_extra=takes_batch(None))
    async def batch_delete(request: Request) -> Response:
        """Free episodes by id. One that is already gone is no error."""

        async def one(item: Any) -> dict[str, Any]:
            if not isinstance(item, str):
                raise RequestError("invalid_request", "Each item is an episode_id.")
            service.store.remove(item)
            return {"deleted": item}

        items = read_items(await read_body(request, limits, pacer), limits)
        return json_response(await run_batch(items, one, lambda _: True, pacer, monitor))

    return router


def record_routes(service: EpisodeService) -> APIRouter:
    """Ids are matched as paths, because a caller's own id may hold a slash."""
    router, limits = APIRouter(prefix="/episodes", tags=["episodes"]), service.limits
    pacer, retries = service.runner.pacer, Retries(service.store)

    @router.post("", response_model=Result, openapi_extra=takes(Record))
    async def restore(request: Request, log: Log = False, fields: Fields = None) -> Response:
        """Run a record again, and hold the episode at its last step."""
        rendering = Rendering(read_fields(fields), log)
        data = await read_body(request, limits, pacer)
        slot, corrections = await service.restore(data)
        (result,) = rendering.opened([slot])
        if corrections:
            result["corrections"] = [correction.model_dump() for correction in corrections]
        if unconfirmed := unconfirmed_steps(slot.episode):
            result["unconfirmed"] = unconfirmed
        if log and result["log"]["env_version"] != data["env_version"]:
            result["log"]["steps"] = await encoded_steps(slot.episode, pacer)
        return json_response(result)

    @router.post("/{id:path}/fork", response_model=Results, openapi_extra=takes(ForkRequest, False))
    async def fork(id: str, request: Request, log: Log = False, fields: Fields = None) -> Response:
        """Make independent copies of an episode as it stands."""
        rendering = Rendering(read_fields(fields), log)
        data, key = await _read_retriable(request, service)
        asked = check(ForkRequest, data, "a fork")

        async def make() -> list[Slot]:
            return service.fork(id, asked.count, asked.step_count, asked.digest)

        return json_response(
            {"items": rendering.opened(await retries.once(key, asked.count, make))}
        )

    @router.get(
        "/{id:path}/workspace",
        response_class=Response,
        responses={200: {"content": {"application/zip": {}}}},
    )
    async def workspace(
        id: str, step_count: Annotated[int | None, Query(ge=0)] = None, digest: str | None = None
    ) -> Response:
        """The project that a finished Forge episode built, with its acceptance tests."""
        headers = {"Content-Disposition": 'attachment; filename="workspace.zip"'}
        archive = await service.workspace(id, step_count, digest)
        return Response(archive, headers=headers, media_type="application/zip")

    @router.get("/{id:path}", response_model=Record)
    async def record(id: str) -> Response:
        slot = service.store.get(id)
        rest = slot.episode._replace(steps=()).record(id) | slot.ticket_entry()
        return json_response({**rest, "steps": await encoded_steps(slot.episode, pacer)})

    @router.delete("/{id:path}")
    async def delete(id: str) -> dict[str, str]:
        service.delete(id)
        return {"deleted": id}

    return router

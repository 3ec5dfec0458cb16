"""Puts the FastAPI application together."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from forgerl import __version__
from forgerl_envs.core.errors import RequestError, quoted
from forgerl_server.episodes.service import EpisodeService
from forgerl_server.middleware import OriginGuard, Outcomes, TokenGuard
from forgerl_server.monitoring import Monitor
from forgerl_server.routes.episodes import play_routes, record_routes
from forgerl_server.routes.info import METADATA, info_routes
from forgerl_server.routes.mcp import mcp_routes
from forgerl_server.routes.openapi import add_body_schemas
from forgerl_server.routes.responses import ErrorResponse, error_response
from forgerl_server.routes.sockets import Conversation
from forgerl_server.routes.tasks import task_routes
from forgerl_server.settings import Settings
from forgerl_server.web.gateway import Playground

_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorResponse, "description": "A bad request, or no capacity (429)."},
    "5XX": {"model": ErrorResponse, "description": "Our failure. The episode is as it was."},
}


def create_app(settings: Settings | None = None, service: EpisodeService | None = None) -> FastAPI:
    settings = settings or Settings()
    service = service or EpisodeService(settings)
    monitor = Monitor(service)
    playground = Playground(service, monitor)
    sweep_seconds = min(settings.limits.idle_seconds / 4, 30)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        chores = [
            asyncio.create_task(_every(sweep_seconds, service.store.sweep)),
            asyncio.create_task(_every(sweep_seconds, playground.visitors.sweep)),
            asyncio.create_task(_every(settings.log_seconds, monitor.log_rates)),
        ]
        yield
        for chore in chores:
            chore.cancel()
        await service.aclose()

    app = FastAPI(
        title="ForgeRL",
        description=METADATA["description"],
        version=__version__,
        lifespan=lifespan,
        responses=_ERRORS,
        redoc_url=None,
    )
    app.state.service, app.state.monitor = service, monitor

    @app.websocket("/ws")
    async def socket(socket: WebSocket) -> None:
        # In a task of its own, or each frame would resume every layer of middleware twice.
        await asyncio.create_task(Conversation(service, monitor, socket.query_params).run(socket))

    app.include_router(play_routes(service, monitor))
    app.include_router(record_routes(service))
    app.include_router(info_routes(service, monitor))
    app.include_router(mcp_routes(service))
    app.router.routes.extend(playground.routes())
    app.include_router(task_routes(settings.limits))
    add_body_schemas(app)

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        route = quoted(f"{request.method} {request.scope['path']}")
        message = f"There is no route {route}. /docs lists the routes."
        response = error_response(
            monitor.report(RequestError("no_route", message, error.status_code))
        )
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def bad_query(request: Request, error: RequestValidationError) -> Response:
        message = " ".join(f"{bad['loc'][-1]!r}: {bad['msg']}." for bad in error.errors())
        return error_response(monitor.report(RequestError("invalid_request", message)))

    app.add_middleware(Outcomes, monitor=monitor)
    if settings.token:
        app.add_middleware(TokenGuard, token=settings.token, monitor=monitor)
    else:
        app.add_middleware(OriginGuard, settings=settings, monitor=monitor)
    return app


async def _every(seconds: float, chore: Callable[[], None]) -> None:
    while True:
        await asyncio.sleep(seconds)
        chore()

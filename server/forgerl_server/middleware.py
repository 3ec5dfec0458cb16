"""What every request passes through: the token check, the clock, and the last catch."""

import secrets
import time

from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forgerl_envs.errors import RequestError
from forgerl_server.monitoring import Monitor
from forgerl_server.responses import error_response

_POLICY_VIOLATION = 1008


class TokenGuard:
    """Guards every route but `/health`."""

    def __init__(self, app: ASGIApp, token: str, monitor: Monitor) -> None:
        self._app = app
        self._token = token.encode()
        self._monitor = monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == "/health" or self._admits(scope):
            await self._app(scope, receive, send)
            return
        message = "This server needs its token. Send the header `Authorization: Bearer <token>`."
        error = self._monitor.report(RequestError("unauthorized", message, 401))
        if scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
            return
        response = error_response(error)
        response.headers["WWW-Authenticate"] = "Bearer"
        await response(scope, receive, send)

    def _admits(self, scope: Scope) -> bool:
        connection = HTTPConnection(scope)
        scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
        offered = [bearer.strip().encode("latin-1")] if scheme.lower() == "bearer" else []
        if scope["type"] == "websocket":
            offered.append(connection.query_params.get("token", "").encode())
        return any(secrets.compare_digest(token, self._token) for token in offered)


class Outcomes:
    """Times each HTTP request, and turns what it raises into an error reply."""

    def __init__(self, app: ASGIApp, monitor: Monitor) -> None:
        self._app = app
        self._monitor = monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, answering = time.perf_counter(), False

        async def watch(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        try:
            await self._app(scope, receive, watch)
        except ClientDisconnect:
            return
        except Exception as error:
            told = self._monitor.report(error)
            if not answering:
                await error_response(told)(scope, receive, send)
        # The route's pattern, never the path: that would put episode ids into /metrics.
        route = getattr(scope.get("route"), "path_format", "other")
        label = "/web" if scope["path"].startswith("/web") else route
        self._monitor.latency.labels(label).observe(time.perf_counter() - started)

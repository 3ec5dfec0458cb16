"""What every request passes through: a guard, the clock, and the last catch."""

import secrets
import time
from collections.abc import Hashable, Mapping
from contextlib import suppress

from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from forgerl_envs.core.errors import EpisodeError, RequestError
from forgerl_envs.core.runner import CALLER
from forgerl_server.monitoring import Monitor
from forgerl_server.origins import foreign_site
from forgerl_server.routes.mcp import agent_key
from forgerl_server.routes.responses import error_response
from forgerl_server.settings import Settings
from forgerl_server.web import FRONT_DOORS
from forgerl_server.web.sign_in import SignIn

POLICY_VIOLATION = 1008


class TokenGuard:
    """Guards every route but `/health` and agents' MCP addresses, which hold keys of their own.

    A browser is asked for the token at the playground.
    """

    def __init__(self, app: ASGIApp, token: str, monitor: Monitor) -> None:
        self._app = app
        self._token = token.encode()
        self._sign_in = SignIn(self._token)
        self._monitor = monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The form may come back from a second window, after the first has signed in.
        form = scope.get("method") == "POST" and scope["path"] in FRONT_DOORS
        if not form and (scope["type"] == "lifespan" or self._admits(scope)):
            await self._app(scope, receive, send)
            return
        if scope["type"] == "http" and scope["path"] in ("/", *FRONT_DOORS):
            with suppress(ClientDisconnect):
                response = await self._sign_in.answer(Request(scope, receive))
                await response(scope, receive, send)
            return
        message = "This server needs its token. Send the header `Authorization: Bearer <token>`."
        error = self._monitor.report(RequestError("unauthorized", message, 401))
        await _refusal(error, scope, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    def _admits(self, scope: Scope) -> bool:
        if scope["path"] == "/health" or agent_key(scope["path"]):
            return True
        connection = HTTPConnection(scope)
        return bears_token(connection, self._token) or self._sign_in.admits(connection)


class OriginGuard:
    """Refuses other sites' pages, on every route but `/health`. A token does that by itself."""

    def __init__(self, app: ASGIApp, settings: Settings, monitor: Monitor) -> None:
        self._app = app
        self._settings = settings
        self._monitor = monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] != "lifespan" and scope["path"] != "/health"
        if guarded and (error := foreign_site(scope, self._settings)):
            await _refusal(self._monitor.report(error), scope, {})(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _refusal(error: EpisodeError, scope: Scope, headers: Mapping[str, str]) -> ASGIApp:
    if scope["type"] == "websocket":
        return WebSocketClose(POLICY_VIOLATION)
    response = error_response(error)
    response.headers.update(headers)
    return response


def bears_token(connection: HTTPConnection, token: bytes) -> bool:
    scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
    offered = [bearer.strip().encode("latin-1")] if scheme.lower() == "bearer" else []
    if connection.scope["type"] == "websocket":
        offered.append(connection.query_params.get("token", "").encode())
    return any(secrets.compare_digest(candidate, token) for candidate in offered)


def _caller(scope: Scope) -> Hashable:
    """The name that a client gives itself, or else its connection."""
    names = (value for header, value in scope.get("headers", ()) if header == b"forgerl-caller")
    return next(names, None) or tuple(scope.get("client") or ())


class Outcomes:
    """Names the caller, times each HTTP request, and turns what it raises into an error reply."""

    def __init__(self, app: ASGIApp, monitor: Monitor) -> None:
        self._app = app
        self._monitor = monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        CALLER.set(_caller(scope))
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

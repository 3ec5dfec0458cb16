"""Passes each HTTP request to the replica that holds its episode. It keeps no state."""

import asyncio
import itertools
import random
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import orjson
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from forgerl_envs.core.errors import EpisodeError, Outage, RequestError
from forgerl_envs.core.pacing import Pacer
from forgerl_server import web
from forgerl_server.cluster.metrics import merged_metrics
from forgerl_server.cluster.placement import home, named_in
from forgerl_server.cluster.relay import Relay
from forgerl_server.cluster.replica import Answer, Peer
from forgerl_server.episodes.bodies import read_json_paced
from forgerl_server.middleware import POLICY_VIOLATION, bears_token
from forgerl_server.origins import foreign_site
from forgerl_server.routes import mcp
from forgerl_server.routes.batches import read_items
from forgerl_server.routes.episodes import read_bytes
from forgerl_server.routes.info import HEALTHY
from forgerl_server.routes.responses import error_body, error_response, json_response
from forgerl_server.routes.retries import IDEMPOTENCY_HEADER
from forgerl_server.settings import Settings

_ID_IN_BODY = ("/reset", "/step", "/episodes")
_BATCHES = ("/batch/reset", "/batch/step", "/batch/delete")
_ID_IN_PATH = re.compile(
    r"POST /episodes/(.*)/(?:fork|mcp)|GET /episodes/(.*)/workspace|\w+ /episodes/(.*)", re.DOTALL
)
_PASSED_ON = (
    "type",
    "http_version",
    "method",
    "scheme",
    "path",
    "query_string",
    "server",
    "client",
)
_PLAYGROUND = 0
"""The replica that holds every visitor's session."""
_NEIGHBOURS = 32
"""So many new episodes in a row go to one replica, so that a batch takes few calls."""


class Router:
    """An ASGI app. A request that makes no sense here goes to any replica, which says why."""

    def __init__(self, settings: Settings, peers: Sequence[Peer]) -> None:
        self._settings = settings
        self._limits = settings.limits
        self._token = (settings.token or "").encode()
        self._peers = peers
        self._pacer = Pacer()
        # Routers start at different places, so that they do not all load one replica first.
        self._turns = itertools.count(random.SystemRandom().randrange(len(peers)))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            with suppress(ClientDisconnect):
                try:
                    response = await self._respond(Request(scope, receive))
                except EpisodeError as error:
                    response = error_response(error)
                await response(scope, receive, send)
        elif scope["type"] == "websocket":
            socket = WebSocket(scope, receive, send)
            if scope["path"] == "/ws" and self._admits(socket):
                await Relay(self._peers, self._next(), self._limits).run(socket)
            else:
                await socket.close(POLICY_VIOLATION)

    def _admits(self, connection: HTTPConnection) -> bool:
        if self._token:
            return bears_token(connection, self._token)
        return foreign_site(connection.scope, self._settings) is None

    def _next(self) -> int:
        return next(self._turns) % len(self._peers)

    def _rotation(self, request: Request) -> Iterator[int]:
        """Replicas for new episodes. A retry meets the same ones, through whichever router."""
        if key := request.headers.get(IDEMPOTENCY_HEADER):
            return (turn % len(self._peers) for turn in itertools.count(zlib.crc32(key.encode())))
        return iter(self._next, None)

    async def _respond(self, request: Request) -> Response:
        method, path = request.method, request.scope["path"]
        if (method, path) == ("GET", "/health"):
            # Not a replica's to answer: while one is replaced, the rest are in service.
            return json_response(HEALTHY)
        scope = {key: request.scope[key] for key in _PASSED_ON if key in request.scope}
        scope["headers"] = [pair for pair in request.headers.raw if pair[0] != b"content-length"]
        if not (web.covers(path) or mcp.agent_key(path) or self._admits(request)):
            return _as_response(await self._peers[self._next()].answer(scope, b""))
        body = await read_bytes(request, self._limits)
        if (method, path) == ("GET", "/metrics"):
            text = await merged_metrics(self._peers, scope)
            return Response(text, media_type=CONTENT_TYPE_LATEST)
        if method == "POST" and path in _BATCHES and (items := await self._items(request, body)):
            return json_response({"items": await self._scatter(request, scope, items)})
        peer = self._peers[await self._place(request, body)]
        return _as_response(await peer.answer(scope, body))

    async def _place(self, request: Request, body: bytes) -> int:
        path, episode_id = request.scope["path"], None
        if web.covers(path):
            return _PLAYGROUND
        if path in _ID_IN_BODY:
            with suppress(RequestError):
                episode_id = named_in(await read_json_paced(body, self._limits, self._pacer))
        elif path == "/mcp":
            with suppress(RequestError):
                call = await read_json_paced(body, self._limits, self._pacer)
                episode_id = mcp.episode_named(call, request.query_params)
        elif key := mcp.agent_key(path):
            episode_id = key  # Minted as an id is, by the replica that holds the episode.
        elif path == "/state":
            episode_id = request.query_params.get("episode_id")
        elif found := _ID_IN_PATH.fullmatch(f"{request.method} {path}"):
            episode_id = "".join(found.groups(""))
        if episode_id is None:
            return next(self._rotation(request))
        return home(episode_id, len(self._peers))

    async def _items(self, request: Request, body: bytes) -> list[Any] | None:
        try:
            items = read_items(await read_json_paced(body, self._limits, self._pacer), self._limits)
        except RequestError:
            return None
        return items if len(items) * _group(request) <= self._limits.batch else None

    async def _scatter(self, request: Request, scope: Scope, items: list[Any]) -> list[Any]:
        """Send each replica its items, and put the results back in order."""
        shares: dict[int, list[int]] = defaultdict(list)
        in_a_row = max(_NEIGHBOURS // _group(request), 1)
        unplaced = (at for at in self._rotation(request) for _ in range(in_a_row))
        for position, item in enumerate(items):
            episode_id = named_in(item)
            at = next(unplaced) if episode_id is None else home(episode_id, len(self._peers))
            shares[at].append(position)
        results: list[Any] = [None] * len(items)

        async def run(at: int, positions: list[int]) -> None:
            share = await _run_share(self._peers[at], scope, [items[i] for i in positions])
            for position, result in zip(positions, share, strict=True):
                results[position] = result

        await asyncio.gather(*itertools.starmap(run, shares.items()))
        return results


def _group(request: Request) -> int:
    """The episodes that each reset makes. A replica refuses a value that is no count."""
    asked = request.query_params.get("group", "")
    return max(int(asked), 1) if asked.isdecimal() and len(asked) < 10 else 1


async def _run_share(peer: Peer, scope: Scope, items: list[Any]) -> list[Any]:
    """A replica that fails as a whole fails item by item, so that no other's results are lost."""
    try:
        answer = await peer.answer(scope, orjson.dumps({"items": items}))
    except Outage as error:
        return [error_body(error)] * len(items)
    reply = orjson.loads(answer.body)
    return list(reply["items"]) if answer.status == 200 else [reply] * len(items)


def _as_response(answer: Answer) -> Response:
    response = Response(answer.body, answer.status)
    response.raw_headers = answer.headers
    return response

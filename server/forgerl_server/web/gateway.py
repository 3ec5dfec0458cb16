"""The door to the playground: it loads Gradio on the first visit, and opens few of its routes."""

import asyncio
import html
import re
from collections.abc import AsyncIterator
from importlib import import_module
from pathlib import Path
from string import Template

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from forgerl_server.episodes.service import EpisodeService
from forgerl_server.monitoring import Monitor
from forgerl_server.routes.episodes import read_body, read_bytes
from forgerl_server.routes.responses import json_response
from forgerl_server.web import PREFIX
from forgerl_server.web.saved import read_saved, restore
from forgerl_server.web.theme import color_scheme
from forgerl_server.web.trail import Trail
from forgerl_server.web.visitors import Visitors, unknown_episode

STATIC = Path(__file__).parent / "static"

# All that the page needs. Gradio's routes for files, uploads and proxying stay shut.
_READABLE = re.compile(r"/(config|theme\.css|gradio_api/(info|app_id)|(assets|static|svelte)/.+)")
_EVENTS = "/gradio_api/run/predict"
_HEAD = b'<link rel="icon" href="icon.svg"><script src="page.js"></script>'
_OWN_HOST_ONLY = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"
}
# Gradio 6.34's page names itself to link previews, links a manifest outside its mount, and tells
# a Space to stop the frame from scrolling.
_UNWANTED = re.compile(
    rb'<link rel="manifest"[^>]*>|<meta\s+(?:property="og|name="twitter):[^>]*>'
    rb'|window\.parent\?\.postMessage\(\s*\{ type: "SET_SCROLLING"[^;]*;'
)


class Playground:
    def __init__(self, service: EpisodeService, monitor: Monitor) -> None:
        self._service = service
        self._monitor = monitor
        self._loading: asyncio.Task[ASGIApp] | None = None
        self.visitors = Visitors(service)

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/", _lead_here),
            Route(PREFIX, _lead_here),
            Mount(
                PREFIX,
                routes=[
                    Route("/", self._front_page),
                    Route("/icon.svg", FileResponse(STATIC / "icon.svg")),
                    Route("/page.js", _page_script),
                    Route("/download/{id}.zip", self._project, methods=["GET", "POST"]),
                    Route("/download/{id}.jsonl", self._record, methods=["GET", "POST"]),
                    Mount("", self._pass_on),
                ],
            ),
        ]

    async def _gradio(self) -> ASGIApp:
        """Importing it takes seconds, so a thread does that while the loop goes on answering."""

        def load() -> ASGIApp:
            page = import_module("forgerl_server.web.page")
            app: ASGIApp = page.create_app(self.visitors, self._monitor)
            return app

        if self._loading is None:
            self._loading = asyncio.create_task(asyncio.to_thread(load))
        try:
            return await asyncio.shield(self._loading)
        except Exception:
            self._loading = None
            raise

    async def _front_page(self, request: Request) -> Response:
        async def after_a_word_on_waiting() -> AsyncIterator[bytes]:
            opening = Template((STATIC / "opening.html").read_text(encoding="utf-8"))
            yield opening.substitute(scheme=color_scheme(request)).encode()
            try:
                yield await self._page(request)
            except Exception as error:
                yield f"<pre>{html.escape(self._monitor.report(error).message)}</pre>".encode()

        if self._loading and self._loading.done():
            return HTMLResponse(await self._page(request), headers=_OWN_HOST_ONLY)
        return StreamingResponse(after_a_word_on_waiting(), 200, _OWN_HOST_ONLY, "text/html")

    async def _page(self, request: Request) -> bytes:
        chunks = []

        async def keep(message: Message) -> None:
            chunks.append(message.get("body", b""))

        headers = [pair for pair in request.headers.raw if pair[0] != b"accept-encoding"]
        scope = {**request.scope, "headers": headers, "query_string": b""}
        await (await self._gradio())(scope, _delivering(b""), keep)
        return _UNWANTED.sub(b"", b"".join(chunks)).replace(b"</head>", _HEAD + b"</head>", 1)

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        path = scope["path"].removeprefix(scope["root_path"])
        if scope["method"] == "POST" and path == _EVENTS:
            body = await read_body(Request(scope, receive), self._service.limits)
            receive = _delivering(bytes(json_response(body).body))
        elif scope["method"] != "GET" or not _READABLE.fullmatch(path):
            raise HTTPException(404)
        await (await self._gradio())({**scope, "query_string": b""}, receive, send)

    async def _trail(self, request: Request) -> Trail:
        """A POST carries the page's saved episodes, in case the server has forgotten them."""
        episode_id = request.path_params["id"]
        if trail := self.visitors.find(episode_id):
            return trail
        for saved in read_saved(await read_bytes(request, self._service.limits)).values():
            if saved.id == episode_id:
                return await restore(self._service, saved)
        raise unknown_episode()

    async def _project(self, request: Request) -> Response:
        trail = await self._trail(request)
        return _attachment(await trail.workspace(), f"{trail.label}.zip", "application/zip")

    async def _record(self, request: Request) -> Response:
        trail = await self._trail(request)
        line = bytes(json_response(trail.now.record(trail.id)).body) + b"\n"
        return _attachment(line, f"{trail.label}.jsonl", "application/jsonl")


async def _lead_here(request: Request) -> Response:
    """By a relative address, which is right behind any proxy. The query may name a theme."""
    query = request.url.query
    return RedirectResponse(f"{PREFIX[1:]}/?{query}" if query else f"{PREFIX[1:]}/")


async def _page_script(request: Request) -> Response:
    return FileResponse(STATIC / "page.js", headers={"Cache-Control": "no-cache"})


def _delivering(body: bytes) -> Receive:
    messages = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return messages.pop() if messages else await asyncio.Future[Message]()

    return receive


def _attachment(content: bytes, name: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
    return Response(content, headers=headers, media_type=media_type)

"""The app that `openenv.yaml` names, for a plain `uvicorn forgerl_server.asgi:app`.

It reads FORGERL_TOKEN, FORGERL_PUBLIC, FORGERL_ALLOW_HOST, FORGERL_DATA_DIR, FORGERL_PLUGIN,
FORGERL_DATASET and FORGERL_WORKERS. Every other setting needs `forgerl serve`.
"""

import os
from pathlib import Path

from pydantic import TypeAdapter
from starlette.types import ASGIApp, Receive, Scope, Send

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import RunnerSettings, usable_cores
from forgerl_server.app import create_app
from forgerl_server.exposure import issue_token, needs_token
from forgerl_server.middleware import TokenGuard
from forgerl_server.monitoring import Monitor
from forgerl_server.origins import arrived_on_loopback, host_name
from forgerl_server.settings import Settings


def _settings() -> Settings:
    token, data_dir = os.environ.get("FORGERL_TOKEN"), os.environ.get("FORGERL_DATA_DIR")
    if token and not token.strip():
        raise RequestError("bad_token", "FORGERL_TOKEN is blank, which would guard nothing.")
    return Settings(
        data_dir=Path(data_dir) if data_dir else None,
        token=token.strip() if token else None,
        plugins=tuple(os.environ.get("FORGERL_PLUGIN", "").split()),
        datasets=tuple(os.environ.get("FORGERL_DATASET", "").split()),
        runner=RunnerSettings(int(os.environ.get("FORGERL_WORKERS") or usable_cores())),
        public=TypeAdapter(bool).validate_python(os.environ.get("FORGERL_PUBLIC") or False),
        allowed_hosts=tuple(map(host_name, os.environ.get("FORGERL_ALLOW_HOST", "").split())),
    )


def _guarded_beyond_loopback(app: ASGIApp, token: str, monitor: Monitor) -> ASGIApp:
    """An app is not told where uvicorn listens, so each connection's address decides."""
    guard = TokenGuard(app, token, monitor)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        await (app if arrived_on_loopback(scope) else guard)(scope, receive, send)

    return guarded


def _without_ping_timeout(app: ASGIApp) -> ASGIApp:
    """A client that is busy generating answers no pings, and uvicorn would drop it after 40 s.

    OpenEnv's providers pass uvicorn no flags, and ASGI has no such setting, so this changes the
    connection object of uvicorn 0.58. Where that is not found, nothing changes.
    """

    async def patient(scope: Scope, receive: Receive, send: Send) -> None:
        connection = getattr(send, "__self__", None)
        if scope["type"] == "websocket" and connection and hasattr(connection, "ping_timeout"):
            connection.ping_timeout = None
        await app(scope, receive, send)

    return patient


settings = _settings()
app = create_app(settings)
if needs_token(settings):
    app.add_middleware(_guarded_beyond_loopback, issue_token(settings.data_dir), app.state.monitor)
app.add_middleware(_without_ping_timeout)

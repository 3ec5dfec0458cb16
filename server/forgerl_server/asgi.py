"""The app that `openenv.yaml` names, for a plain `uvicorn forgerl_server.asgi:app`.

It reads FORGERL_TOKEN, FORGERL_DATA_DIR, FORGERL_PLUGIN, FORGERL_DATASET and FORGERL_WORKERS.
Every other setting needs `forgerl serve`.
"""

import os
from pathlib import Path

from starlette.types import ASGIApp, Receive, Scope, Send

from forgerl_envs.errors import RequestError
from forgerl_envs.runner import RunnerSettings, usable_cores
from forgerl_server.app import create_app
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
    )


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


app = create_app(_settings())
app.add_middleware(_without_ping_timeout)

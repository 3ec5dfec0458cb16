"""Runs the application under uvicorn."""

import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable

import uvicorn

from forgerl_envs.core.errors import RequestError
from forgerl_server.app import create_app
from forgerl_server.exposure import guarded
from forgerl_server.monitoring import JsonLines
from forgerl_server.settings import Settings

_GRACE_SECONDS = 5
# Longer than any client keeps an idle connection, so that none is closed under a request.
KEEP_ALIVE_SECONDS = 75


def serve(settings: Settings, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM. `announce` is given the URL; port 0 takes a free one."""
    settings = guarded(settings, host)
    log_as_json()
    app = create_app(settings)
    listener = listen(host, port)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="websockets-sansio",
        ws_max_size=settings.limits.body_bytes,
        ws_per_message_deflate=False,
        # A trainer that is busy with an update answers no pings, and must not lose its socket.
        ws_ping_timeout=None,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    collect_garbage_rarely()
    switch_threads_often()
    # uvicorn raises the signal again after its clean shutdown; that is to end in status 0.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    announce(url_of(host, listener.getsockname()[1]))
    uvicorn.Server(config).run(sockets=[listener])


def url_of(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def collect_garbage_rarely() -> None:
    """States are many, long-lived and free of cycles: collecting often only costs time."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


def switch_threads_often() -> None:
    """After each system call the event loop waits this long for each thread that computes."""
    sys.setswitchinterval(0.001)


def stop_when_stdin_closes() -> None:
    """Lets a parent that holds our standard input take us with it, even when it is killed."""

    def wait() -> None:
        while os.read(0, 1024):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, daemon=True).start()


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    # Others' lines at level INFO hold URLs, and so tokens and episode ids.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("forgerl").setLevel(logging.INFO)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        message = f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        raise RequestError("cannot_listen", message) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

"""Runs a ForgeRL image in Docker for the length of a `with` block."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from forgerl.client import Client
from forgerl.errors import ForgeRLError, ServerFailure

__all__ = ["launch"]

_HOST = "127.0.0.1"
_PORT = "8000"
_POLL_SECONDS = 0.1
_STOP_SECONDS = 10


@contextmanager
def launch(
    image: str,
    *,
    token: str | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = 120.0,
    **options: Any,
) -> Iterator[Client]:
    """Start a container, publish it on a free loopback port, and give a client once it is healthy.

    `env` holds server settings as `FORGERL_<FLAG>` variables, and `options` go to the SDK's
    `containers.create`, such as `mem_limit` or `volumes`. The image is never pulled, and the
    engine must run on this machine. Raises `ServerFailure` if the server is not healthy within
    `timeout` seconds. The container is removed however the block or the start ends.

    A server that makes its own token, to guard mounted data, prints it, and the client sends that.
    """
    try:
        import docker
    except ImportError:
        message = "Launching a container needs the Docker SDK: pip install docker"
        raise ServerFailure("docker_missing", message, 500) from None

    variables = {**(env or {}), "FORGERL_HOST": "0.0.0.0", "FORGERL_PORT": _PORT}
    if token:
        variables["FORGERL_TOKEN"] = token
    with ExitStack() as cleanup:
        try:
            engine = cleanup.enter_context(closing(docker.from_env()))
            container = engine.containers.create(
                image, environment=variables, ports={f"{_PORT}/tcp": (_HOST, None)}, **options
            )
            cleanup.callback(_remove, container)
            container.start()
            url = _await_health(container, timeout)
            token = variables.get("FORGERL_TOKEN") or _printed_token(container)
        except docker.errors.ImageNotFound:
            message = (
                f"Docker has no image {image!r}. Build it (docker build -t NAME .) or pull it."
            )
            raise ServerFailure("no_image", message, 500) from None
        except docker.errors.APIError as error:
            message = f"Docker would not run {image!r}: {error.explanation or error}"
            raise ServerFailure("docker_refused", message, 500) from None
        except (docker.errors.DockerException, OSError) as error:
            message = f"Cannot reach the Docker engine. Is it running? ({error})"
            raise ServerFailure("no_engine", message, 500) from None
        yield cleanup.enter_context(Client(url, token=token))


def _await_health(container: Any, timeout: float) -> str:
    deadline = time.monotonic() + timeout
    while True:
        container.reload()
        if container.status in ("exited", "dead"):
            status = container.attrs["State"]["ExitCode"]
            raise _not_started(container, f"exited with status {status}")
        for published in container.ports.get(f"{_PORT}/tcp") or []:
            url = f"http://{_HOST}:{published['HostPort']}"
            with suppress(ForgeRLError), Client(url, timeout=5, retries=0) as probe:
                probe.health()
                return url
        if time.monotonic() > deadline:
            raise _not_started(container, f"was not healthy after {timeout:g} seconds")
        time.sleep(_POLL_SECONDS)


def _printed_token(container: Any) -> str | None:
    found = re.search(rb"^FORGERL_TOKEN=(\S+)", container.logs(), re.MULTILINE)
    return found[1].decode() if found else None


def _not_started(container: Any, what: str) -> ServerFailure:
    log = container.logs(tail=20).decode(errors="replace").strip()
    said = f"Its last output:\n{log}" if log else "It printed nothing."
    return ServerFailure("cannot_start", f"The container {what}. {said}", 500)


def _remove(container: Any) -> None:
    """The SDK's errors are `OSError`s. One here must not hide why the block ended."""
    with suppress(OSError):
        container.stop(timeout=_STOP_SECONDS)
    with suppress(OSError):
        container.remove(force=True)

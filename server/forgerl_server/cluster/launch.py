"""`forgerl serve --ray`: starts or joins a Ray cluster, and serves on it until told to stop."""

import logging
import os
import secrets
import signal
import site
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from forgerl_envs.catalog.sources import Sources
from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.core.temporary import TemporaryFolder
from forgerl_server.exposure import guarded
from forgerl_server.serve import KEEP_ALIVE_SECONDS, listen, url_of
from forgerl_server.settings import Settings

_APPLICATION = "forgerl"
_EVERY_INTERFACE = ("0.0.0.0", "::")
# Ray's access log holds URLs, and so tokens and episode ids.
_LOGGING = {"log_level": "WARNING", "enable_access_log": False}


def serve_on_ray(
    settings: Settings,
    host: str,
    port: int,
    announce: Callable[[str], None],
    replicas: int,
    address: str | None,
) -> None:
    """Serve until SIGINT or SIGTERM: on the cluster at `address`, or else on a private Ray."""
    settings = guarded(settings, host)
    _refuse_unusable(address)
    settings = _for_any_folder(settings)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with ExitStack() as running:
        if address is None:
            port = _free_port(host, port)
            variables = running.enter_context(_private_ray(replicas * settings.runner.workers))
        else:
            variables = running.enter_context(_joined_ray(address))
        # After `ray.init`, whose own handler would exit with status 15.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        announce(running.enter_context(_deployed(settings, host, port, replicas, variables)))
        while True:
            signal.pause()


def _refuse_unusable(address: str | None) -> None:
    if find_spec("ray") is None:
        message = "--ray needs Ray Serve. In the ForgeRL checkout, run: pip install '.[ray]'"
        raise RequestError("ray_missing", message)
    if address is not None and ("://" in address or address.strip() in ("", "local")):
        message = (
            f"--ray-address cannot be {quoted(address)}. Run this command on the cluster's head "
            "node, with `auto` or the HOST:PORT that `ray start --head` printed."
        )
        raise RequestError("bad_ray_address", message)


def _for_any_folder(settings: Settings) -> Settings:
    """Replicas may run in another folder. A broken plugin or data set fails here, in one line."""
    Sources(settings.plugins, settings.datasets, settings.data_dir).load()
    return replace(
        settings,
        plugins=tuple(str(Path(p).resolve()) if Path(p).is_file() else p for p in settings.plugins),
        datasets=tuple(import_module("forgerl_envs.data").absolute(d) for d in settings.datasets),
        data_dir=settings.data_dir and settings.data_dir.resolve(),
    )


def _free_port(host: str, port: int) -> int:
    with listen(host, port) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def _connected(**options: Any) -> Iterator[None]:
    import ray

    ray.init(logging_level=logging.WARNING, **options)
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _private_ray(cpus: int) -> Iterator[Mapping[str, str]]:
    """A Ray that listens on loopback alone and asks nobody anything.

    Gives the variables that a replica must set to see the user's surroundings again.
    """
    # Ray reads these on import. The first keeps it from looking for its outward address.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ["RAY_AUTH_MODE"] = "token"
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    os.environ["PYTHONUSERBASE"] = site.getuserbase()
    variables = {"HOME": str(Path.home())}
    with TemporaryFolder("forgerl-ray-") as home:
        # Without this file in HOME, Ray 2.61 asks the cloud metadata addresses who hosts it,
        # even with usage statistics off. It asks about TPUs unless it is told how many there are.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        os.environ["HOME"] = str(home)
        with _connected(
            address="local",
            include_dashboard=False,
            num_cpus=cpus,
            num_gpus=0,
            resources={"TPU": 0},
            _node_ip_address="127.0.0.1",
        ):
            os.environ.update(variables)
            yield variables


@contextmanager
def _joined_ray(address: str) -> Iterator[Mapping[str, str]]:
    with ExitStack() as connection:
        try:
            connection.enter_context(_connected(address=address))
        except (ConnectionError, RuntimeError, ValueError) as error:
            message = f"Cannot join the Ray cluster at {quoted(address)}: {error}"
            raise RequestError("no_cluster", message) from None
        yield {}


@contextmanager
def _deployed(
    settings: Settings, host: str, port: int, replicas: int, variables: Mapping[str, str]
) -> Iterator[str]:
    from ray import serve

    from forgerl_server.cluster.curricula import start_curricula
    from forgerl_server.cluster.deployments import application

    curricula = start_curricula(settings)
    applications = set(serve.status().applications)
    if others := applications - {_APPLICATION}:
        message = (
            f"This cluster already serves {', '.join(sorted(others))}. Ray Serve has one address "
            "for a whole cluster, so ForgeRL needs a cluster on which it serves alone."
        )
        raise RequestError("cluster_taken", message)
    # A killed run leaves its deployments, and Serve keeps the address that it first started on.
    serve.shutdown()
    port = _free_port(host, port)
    try:
        serve.start(
            proxy_location="EveryNode" if host in _EVERY_INTERFACE else "HeadOnly",
            http_options={"host": host, "port": port, "keep_alive_timeout_s": KEEP_ALIVE_SECONDS},
            logging_config=_LOGGING,
        )
        target = application(settings, replicas, variables)
        serve.run(target, name=_APPLICATION, logging_config=_LOGGING)
        yield url_of(host, port)
    finally:
        serve.shutdown()
        del curricula

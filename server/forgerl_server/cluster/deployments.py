"""Routers and replicas as Ray Serve deployments."""

import os
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayActorError
from ray.serve.exceptions import DeploymentUnavailableError

from forgerl_envs.core.errors import Outage
from forgerl_server.cluster.curricula import SharedCurricula
from forgerl_server.cluster.replica import Answer, Replica
from forgerl_server.cluster.router import Router
from forgerl_server.routes.sockets import Playing
from forgerl_server.serve import collect_garbage_rarely, log_as_json, switch_threads_often
from forgerl_server.settings import Settings

_REPLICAS_A_ROUTER = 4
_OPTIONS = {
    # An open socket counts as one. Ray's default of 5 would queue all others behind them.
    "max_ongoing_requests": 100_000,
    "health_check_period_s": 2,
    "graceful_shutdown_wait_loop_s": 0.2,
    "graceful_shutdown_timeout_s": 5,
}


def application(settings: Settings, replicas: int, variables: Mapping[str, str]) -> Any:
    """Each replica is a deployment of its own, since Serve offers no other way to address one.

    Serve then replaces a lost replica under the same name, so an episode's home never moves.
    """
    peers = [
        serve.deployment(
            ReplicaDeployment,
            name=f"replica-{index}",
            ray_actor_options={"num_cpus": settings.runner.workers},
            **_OPTIONS,
        ).bind(settings, index, variables)
        for index in range(replicas)
    ]
    return serve.deployment(
        serve.ingress()(RouterDeployment),
        name="router",
        num_replicas=1 + replicas // _REPLICAS_A_ROUTER,
        ray_actor_options={"num_cpus": 0},
        **_OPTIONS,
    ).bind(settings, *peers)


class ReplicaDeployment(Replica):
    async def __init__(  # type: ignore[misc]  # Serve awaits it, on the loop that requests use.
        self, settings: Settings, index: int, variables: Mapping[str, str]
    ) -> None:
        self._running = AsyncExitStack()
        os.environ.update(variables)
        _listen_on_node_address_only()
        log_as_json()
        # By name: Serve may have copied this class, and `super()` would then mean the original.
        Replica.__init__(self, settings, index, SharedCurricula())
        await self._running.enter_async_context(self.app.router.lifespan_context(self.app))
        collect_garbage_rarely()
        switch_threads_often()

    async def __del__(self) -> None:
        await self._running.aclose()


class RouterDeployment:
    def __init__(self, settings: Settings, *handles: Any) -> None:
        _listen_on_node_address_only()
        self._router = Router(settings, [RemoteReplica(handle) for handle in handles])

    def __serve_build_asgi_app__(self) -> Router:
        return self._router


class RemoteReplica:
    """While a replica is being replaced, Serve holds calls to it back for its successor."""

    def __init__(self, handle: Any) -> None:
        self._answer, self._reply, self._leave = handle.answer, handle.reply, handle.leave

    async def answer(self, scope: Mapping[str, Any], body: bytes) -> Answer:
        answer: Answer = await _call(self._answer, scope, body)
        return answer

    async def reply(
        self, frame: str | bytes, playing: Playing | None, query: Mapping[str, str]
    ) -> tuple[bytes | None, Playing | None]:
        reply, playing = await _call(self._reply, frame, playing, query)
        return reply, playing

    async def leave(self, playing: Playing) -> None:
        await _call(self._leave, playing)


async def _call(method: Any, *arguments: Any) -> Any:
    try:
        return await method.remote(*arguments)
    except (RayActorError, DeploymentUnavailableError):
        message = (
            "The replica for this request was lost, and its episodes with it. Ray is starting "
            "another: try again, and POST an episode's record to /episodes to bring it back."
        )
        raise Outage("replica_lost", message) from None


def _listen_on_node_address_only() -> None:
    """Once its constructor has run, a replica of Ray 2.61 opens a gRPC port on every interface."""
    from ray.serve._private import replica

    if add_port := getattr(replica, "add_port_to_grpc_server", None):
        host = ray.util.get_node_ip_address()
        address = f"[{host}]:0" if ":" in host else f"{host}:0"
        replica.add_port_to_grpc_server = lambda server, _: add_port(server, address)

"""One `Curricula` for all replicas, in a Ray actor on the machine that has the data folder."""

from typing import Any

import ray
from ray.exceptions import RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from forgerl.wire import Rung, Ticket
from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.keyed import Key
from forgerl_server.curriculum.curricula import Curricula
from forgerl_server.settings import Settings

NAMESPACE = "forgerl"
_NAME = "curricula"


def start_curricula(settings: Settings) -> Any:
    """The actor lives as long as the handle that this returns."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    actor = ray.remote(Curricula).options(
        name=_NAME,
        namespace=NAMESPACE,
        num_cpus=0,
        scheduling_strategy=here,
        max_restarts=-1,
        # Safe, because a ticket counts once however often it is sent.
        max_task_retries=-1,
    )
    try:
        return actor.remote(settings.data_dir and settings.data_dir.resolve(), settings.curriculum)
    except ValueError:
        message = "Another `forgerl serve --ray` runs on this Ray cluster. Stop it first."
        raise RequestError("cluster_taken", message) from None


class SharedCurricula:
    """A replica's `CurriculumStore`."""

    def __init__(self) -> None:
        self._actor = ray.get_actor(_NAME, NAMESPACE)

    async def pick(self, start: Rung, top: int, key: Key) -> int:
        return int(await _result(self._actor.pick.remote(start, top, key)))

    async def count(self, ticket: Ticket, success: bool, problem: int) -> None:
        await _result(self._actor.count.remote(ticket, success, problem))

    async def statistics(self) -> dict[str, Any]:
        return dict(await _result(self._actor.statistics.remote()))

    async def aclose(self) -> None:
        """The actor outlives any one replica."""


async def _result(call: Any) -> Any:
    try:
        return await call
    except RayActorError:
        message = "The shared curriculum is gone. Run `forgerl serve --ray` on the cluster again."
        raise Outage("curriculum_lost", message) from None

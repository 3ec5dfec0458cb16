"""ForgeRL as an OpenEnv `Environment`, with no HTTP in between."""

import weakref
from typing import Any, Self

from openenv.core.env_server import types
from openenv.core.env_server.interfaces import Environment

from forgerl import blocking
from forgerl.openenv_client import ForgerlAction, ForgerlObservation
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.params import check
from forgerl_server.episodes.requests import Action
from forgerl_server.episodes.service import EpisodeService
from forgerl_server.episodes.store import Slot
from forgerl_server.routes.info import METADATA
from forgerl_server.settings import Settings

ForgeAction = ForgerlAction
ForgeObservation = ForgerlObservation


class ForgeEnvironment(Environment):  # type: ignore[misc]
    """One episode at a time, of Forge or, with `reset(env=...)`, of any other environment.

    It works from plain and from async code alike, since it runs on a background event loop.
    """

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__()
        self._service = EpisodeService(settings or Settings())
        self._slot: Slot | None = None
        self._stop = weakref.finalize(self, _stop, self._service)

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, **params: Any
    ) -> ForgeObservation:
        slot = blocking.run(self._service.reset({"seed": seed, "episode_id": episode_id, **params}))
        if self._slot is not None:
            self._service.store.retire(self._slot)
        self._slot = slot
        return _observe(slot)

    def step(
        self, action: ForgeAction | dict[str, Any] | str, timeout_s: float | None = None, **_: Any
    ) -> ForgeObservation:
        if self._slot is None:
            raise RequestError("no_episode", "Call reset() before step().", 409)
        data = action.model_dump() if isinstance(action, ForgeAction) else action
        data = data if isinstance(data, dict) else {"text": getattr(data, "text", data)}
        blocking.run(self._service.advance(self._slot, check(Action, data, "an action").reply))
        return _observe(self._slot)

    @property
    def state(self) -> types.State:
        if self._slot is None:
            return types.State()
        return types.State(**self._service.state(self._slot.id).model_dump())

    def get_metadata(self) -> types.EnvironmentMetadata:
        return types.EnvironmentMetadata(**METADATA)

    def close(self) -> None:
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _observe(slot: Slot) -> ForgeObservation:
    result = slot.episode.result(slot.id)
    return ForgeObservation(**result.pop("observation"), **result)


def _stop(service: EpisodeService) -> None:
    blocking.finish(service.aclose())

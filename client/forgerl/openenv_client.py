"""OpenEnv's own kind of client, which `AutoEnv` and `AutoAction` find through `forgerl.client`.

It needs the `openenv` package, which takes seconds to import: `import forgerl` leaves it alone.
"""

from typing import Any

from openenv.core import EnvClient
from openenv.core.client_types import StepResult
from openenv.core.env_server import types
from pydantic import ConfigDict

from forgerl import wire


class ForgerlAction(types.Action):  # type: ignore[misc]
    """A reply as `text`, or a call of one of the observation's `tools`."""

    text: str | bool | int | float | None = None
    tool: str | None = None
    arguments: dict[str, Any] | str | None = None


class ForgerlObservation(wire.Observation, types.Observation):  # type: ignore[misc]
    model_config = ConfigDict(extra="allow")


class ForgerlEnv(EnvClient):  # type: ignore[misc]
    """One episode at a time, over `/ws`. `reset` takes any reset parameter, `env` among them."""

    def _step_payload(self, action: ForgerlAction | dict[str, Any]) -> dict[str, Any]:
        return action if isinstance(action, dict) else action.model_dump(exclude_defaults=True)

    def _parse_result(self, payload: dict[str, Any]) -> Any:
        outcome = {"reward": payload["reward"], "done": payload["done"]}
        return StepResult(ForgerlObservation(**payload["observation"], **outcome), **outcome)

    def _parse_state(self, payload: dict[str, Any]) -> Any:
        return types.State(**payload)

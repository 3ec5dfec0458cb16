"""Any ForgeRL environment as a `gymnasium.Env` whose observations and actions are text."""

from typing import Any

import gymnasium

from forgerl.actions import Action
from forgerl.client import Client, Episode

__all__ = ["ForgeRLEnv"]

_OUT_OF_STEPS = "step_limit"


class AnyText(gymnasium.spaces.Text):  # type: ignore[misc]
    """Holds every string, where `Text` holds one alphabet. Samples are short, and ASCII."""

    def __init__(self) -> None:
        super().__init__(max_length=32, min_length=0)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class ForgeRLEnv(gymnasium.Env):  # type: ignore[misc]
    """The observation is `prompt`, which stands alone. `info` holds the other fields.

    `params` are reset parameters, and `reset(options=...)` overrides them for one episode. A
    failure of the server raises `ForgeRLError`. The client stays the caller's to close.
    """

    def __init__(self, client: Client, env: str | None = None, **params: Any) -> None:
        self.observation_space, self.action_space = AnyText(), AnyText()
        self._client = client
        self._params = params if env is None else {"env": env, **params}
        self.episode: Episode | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        drawn = int(self.np_random.integers(2**31)) if seed is None else seed
        episode = self._client.reset(**{**self._params, "seed": drawn, **(options or {})})
        self.close()
        self.episode = episode
        return episode.observation.prompt, _info(episode)

    def step(self, action: Action) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if self.episode is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        result = self.episode.step(action)
        truncated = result.observation.stop_reason == _OUT_OF_STEPS
        terminated = result.done and not truncated
        return result.observation.prompt, result.reward, terminated, truncated, _info(self.episode)

    def close(self) -> None:
        if self.episode is not None:
            self.episode.close()
            self.episode = None


def _info(episode: Episode) -> dict[str, Any]:
    """Without the episode's id, so that equal seeds give equal `info`."""
    return episode.observation.model_dump(exclude={"episode_id", "prompt"})

"""Which model endpoint to call, and how. Each field is the flag `--llm-<field>`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from forgerl_envs.core.runner import RunnerSettings


@dataclass(frozen=True)
class LlmSettings:
    """The operator's choices, for all that calls a model. No request can set or read them."""

    url: str | None = field(default=None, repr=False)
    model: str | None = None
    key: str | None = field(default_factory=lambda: os.environ.get("FORGERL_LLM_KEY"), repr=False)
    """It has no flag, since any user of the machine can read a process's arguments."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """A model name, or `simulated`, for each role that is not to use `model`."""
    timeout: float = 120.0
    retries: int = 5
    concurrency: int = 8
    max_tokens: int = 4096
    """The longest reply of a live agent."""
    scale: int = 2
    """A live agent's price, as a multiple of a simulated one's. It also pays for what it reads."""

    @staticmethod
    def of(settings: RunnerSettings) -> "LlmSettings":
        return settings.llm or LlmSettings()

    def to_variables(self) -> dict[str, str]:
        """The variables that give `forgerl serve` these settings, apart from `roles`.

        They are not flags because an address may hold a password.
        """
        given = {name: v for name, v in vars(self).items() if name != "roles" and v is not None}
        return {f"FORGERL_LLM_{name.upper()}": str(value) for name, value in given.items()}

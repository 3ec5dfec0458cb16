"""The policies that a command or a config can name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

from forgerl.rollouts import Choice, History, Rollout
from forgerl_envs.core.errors import RequestError
from forgerl_envs.llm.settings import LlmSettings

__all__ = ["NamedPolicy", "PolicySettings", "load_policy"]


@dataclass(frozen=True)
class PolicySettings:
    temperature: float = 0.0
    max_tokens: int | None = None
    """By default it suits the environment."""
    llm: LlmSettings = field(default_factory=LlmSettings)
    seed: int = 0
    history: History | None = None
    """This and the next two are None where a trained run's own setting is to hold."""
    system_prompt: str | None = None
    chat_template_kwargs: Mapping[str, Any] | None = None
    tool_calls: Literal["native", "text"] = "native"
    """Whether an endpoint is sent an environment's tools, or the model writes its calls as text."""


class NamedPolicy(ABC):
    """A `forgerl.rollouts.Policy` that a name stands for. Close it after use."""

    width = 64
    """How many episodes an evaluation keeps in play."""
    is_model = False
    history: History | None = None
    """Of a model, as is `system_prompt`. Records need both to say what it was shown."""
    system_prompt: str | None = None

    @abstractmethod
    async def __call__(self, rollout: Rollout) -> Choice:
        """The next reply. A failure raises: it never becomes a reply."""

    @abstractmethod
    def close(self) -> None: ...


_MODEL_POLICIES = {"hf": "HFPolicy", "openai": "OpenAIPolicy"}


def load_policy(name: str, settings: PolicySettings | None = None) -> NamedPolicy:
    """`random`, `oracle`, an environment's own, `hf:<model or run folder>` or `openai:<model>`."""
    from forgerl_training.policies.scripted import EnvironmentPolicy

    settings = settings or PolicySettings()
    kind, colon, model = name.partition(":")
    if not colon or kind not in _MODEL_POLICIES:
        return EnvironmentPolicy(name, settings.seed)
    if not model:
        message = f"There is no policy {name!r}. A model is hf:<model or run> or openai:<model>."
        raise RequestError("unknown_policy", message)
    try:
        policy: NamedPolicy = getattr(import_module(f"{__name__}.{kind}"), _MODEL_POLICIES[kind])(
            model, settings
        )
    except ModuleNotFoundError as error:
        message = f'{name} needs {error.name}. In the checkout, run: pip install ".[train]"'
        raise RequestError("missing_extra", message) from None
    return policy

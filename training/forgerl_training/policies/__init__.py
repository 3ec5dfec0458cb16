"""Who replies. A policy is named by a string, and acts on a batch of episodes at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Protocol

from forgerl import Episode
from forgerl_envs.errors import RequestError


@dataclass(frozen=True)
class PolicySettings:
    temperature: float = 0.0
    max_tokens: int = 512
    llm_url: str | None = None
    llm_key: str | None = field(default=None, repr=False)
    seed: int = 0
    concurrency: int = 8
    llm_timeout: float = 120.0
    llm_retries: int = 5


class Policy(Protocol):
    def act(self, episodes: Sequence[Episode]) -> list[str]:
        """A reply for each episode, in order. A failure raises: it never becomes a reply."""
        ...

    def close(self) -> None: ...


_MODEL_POLICIES = {"hf": "HFPolicy", "openai": "OpenAIPolicy"}


def load_policy(name: str, settings: PolicySettings | None = None) -> Policy:
    """`random`, `oracle`, an environment's own, `hf:<model or run folder>` or `openai:<model>`."""
    from forgerl_training.policies.scripted import OraclePolicy, ScriptedPolicy

    settings = settings or PolicySettings()
    kind, colon, model = name.partition(":")
    if not colon:
        return OraclePolicy() if name == "oracle" else ScriptedPolicy(name, settings.seed)
    if kind not in _MODEL_POLICIES or not model:
        message = f"There is no policy {name!r}. A model is hf:<model or run> or openai:<model>."
        raise RequestError("unknown_policy", message)
    try:
        policy: Policy = getattr(import_module(f"{__name__}.{kind}"), _MODEL_POLICIES[kind])(
            model, settings
        )
    except ModuleNotFoundError as error:
        message = f'{name} needs {error.name}. In the checkout, run: pip install ".[train]"'
        raise RequestError("missing_extra", message) from None
    return policy

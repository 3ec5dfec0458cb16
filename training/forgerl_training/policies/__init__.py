"""Who replies. A policy is named by a string, and acts on a batch of episodes at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal, Protocol

from forgerl import Episode
from forgerl_envs.errors import RequestError

__all__ = ["Policy", "PolicySettings", "ReplyCounts", "load_policy"]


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
    history: Literal["none", "conversation"] | None = None
    """This and the next two are None where a trained run's own setting is to hold."""
    system_prompt: str | None = None
    chat_template_kwargs: Mapping[str, Any] | None = None
    tool_calls: Literal["native", "text"] = "native"
    """Whether an endpoint is sent an environment's tools, or the model writes its calls as text."""


@dataclass
class ReplyCounts:
    """A model's replies. `empty` counts those that are blank although they were not cut off."""

    replies: int = 0
    cut_off: int = 0
    empty: int = 0

    def add(self, text: str, cut_off: bool) -> None:
        self.replies += 1
        self.cut_off += cut_off
        self.empty += not (cut_off or text.strip())

    def take(self) -> "ReplyCounts":
        """The counts so far, which then start again from zero."""
        taken = ReplyCounts(self.replies, self.cut_off, self.empty)
        self.replies = self.cut_off = self.empty = 0
        return taken


class Policy(Protocol):
    """Evaluation also uses these attributes, where a policy has them.

    `decide` is a `forgerl.rollouts.Policy`, used in place of `act`: it sees the whole rollout, and
    need not wait for other episodes. `width` is how many episodes to keep in play. `counts` is a
    `ReplyCounts`.
    """

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        """A reply for each episode, in order. A failure raises: it never becomes a reply."""
        ...

    def close(self) -> None: ...


_MODEL_POLICIES = {"hf": "HFPolicy", "openai": "OpenAIPolicy"}


def load_policy(name: str, settings: PolicySettings | None = None) -> Policy:
    """`random`, `oracle`, an environment's own, `hf:<model or run folder>` or `openai:<model>`."""
    from forgerl_training.policies.scripted import EnvironmentPolicy, OraclePolicy

    settings = settings or PolicySettings()
    kind, colon, model = name.partition(":")
    if not colon or kind not in _MODEL_POLICIES:
        return OraclePolicy() if name == "oracle" else EnvironmentPolicy(name, settings.seed)
    if not model:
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

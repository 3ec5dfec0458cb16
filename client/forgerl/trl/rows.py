"""The data set that names each row's episode, and the reward for a single reply."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from forgerl import problems
from forgerl.actions import ACT_TOOL
from forgerl.client import Client

Messages = list[dict[str, Any]]

tools_met: WeakKeyDictionary[Client, dict[str, Mapping[str, Any]]] = WeakKeyDictionary()
"""The tools of each client's data sets, by name. TRL asks for tools before it shows any row."""


def dataset(client: Client, env: str | None, size: int, seed: int = 0, **params: Any) -> Any:
    """A `datasets.Dataset` of first prompts, for the seeds from `seed` on.

    Each prompt's message carries its reset parameters, since `rollout_func` is shown no columns.
    """
    from datasets import Dataset

    rows, met = [], tools_met.setdefault(client, {})
    for episode in problems.openings(client, env, size, seed, params):
        seen, reset = episode.observation, problems.params_to_store(episode)
        rows.append({"prompt": [{"role": "user", "content": seen.prompt, "reset": reset}]})
        met |= {tool["function"]["name"]: tool for tool in seen.tools or [dict(ACT_TOOL)]}
    return Dataset.from_list(rows)


def reset_of(prompt: Messages) -> dict[str, Any]:
    for message in () if isinstance(prompt, str) else prompt:
        if message.get("reset"):
            return problems.stored_params(message["reset"])
    raise ValueError("This prompt names no episode. Make the dataset with forgerl.trl.dataset().")


def reward_function(client: Client) -> Callable[..., list[float]]:
    """For `reward_funcs`, in environments that end after one reply."""
    return _SingleReplyReward(client)


@dataclass(eq=False)
class _SingleReplyReward:
    client: Client

    def __post_init__(self) -> None:
        self.__name__ = "forgerl_reward"  # TRL logs a reward under its function's name.

    def __call__(self, prompts: list[Messages], completions: list[Any], **_: Any) -> list[float]:
        texts = [c if isinstance(c, str) else c[-1].get("content") or "" for c in completions]
        resets, advice = list(map(reset_of, prompts)), "Use rollout_func or environment_factory."
        return [result.reward for result in problems.score(self.client, resets, texts, advice)]

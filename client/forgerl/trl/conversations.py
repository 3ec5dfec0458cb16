"""An episode as one sequence of tokens, in which the environment's turns are masked."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from forgerl import problems
from forgerl.chat import Chat, Tokens
from forgerl.client import Client
from forgerl.rollouts import Decision, Rollout, batched, play
from forgerl.trl.rows import Messages, reset_of
from forgerl.trl.trainer import Sampler, end_tokens, sampling


def rollout_func(client: Client, max_turns: int = 40) -> Callable[..., dict[str, Any]]:
    """For `rollout_func`, with `episode_reward` as the reward function.

    After each reply the model is shown its tool results, or else the observation's `update`. They
    are masked out of the loss. `max_completion_length` limits each reply. An episode that is cut
    off, by `max_turns` or by the model's context, keeps the reward that it has.
    """
    return partial(_rollouts, client, max_turns)


def episode_reward(episode_return: list[float], **_: Any) -> list[float]:
    """The reward function that goes with `rollout_func`."""
    return episode_return


def _rollouts(
    client: Client, max_turns: int, prompts: list[Messages], trainer: Any
) -> dict[str, Any]:
    chat = Chat(trainer.processing_class, None, trainer.chat_template_kwargs, end_tokens(trainer))
    with (
        problems.opened(client, list(map(reset_of, prompts))) as episodes,
        sampling(trainer, chat.tokenizer, chat.ends, len(prompts)) as sampler,
    ):
        openings = {
            episode: chat.opening(prompt, episode.observation.tools)
            for episode, prompt in zip(episodes, prompts, strict=True)
        }
        played = play(episodes, batched(partial(_decide, chat, sampler, openings)), max_turns)
    rows = [rollout.sequence() for rollout in played]
    return {
        "prompt_ids": [row.prompt_ids for row in rows],
        "completion_ids": [row.completion_ids for row in rows],
        "env_mask": [row.mask for row in rows],
        # TRL needs them only to correct for a sampler other than the model.
        "logprobs": [row.logprobs for row in rows] if trainer.use_vllm else None,
        "episode_return": [rollout.total_reward for rollout in played],
    }


def _decide(
    chat: Chat, sampler: Sampler, openings: Mapping[Any, Tokens], rollouts: list[Rollout]
) -> list[Decision | None]:
    prompts: dict[Rollout, Tokens] = {}
    for rollout in rollouts:
        if not rollout.turns:
            prompts[rollout] = openings[rollout.episode]
            continue
        longer = chat.continued(rollout.turns[-1].decision, rollout.observation)
        if len(longer) <= sampler.longest_context:
            prompts[rollout] = longer
    samples = sampler.sample(list(map(list, prompts.values())))
    decisions = {
        rollout: chat.decision(prompt, tokens, logprobs, rollout.observation.tools)
        for (rollout, prompt), (tokens, logprobs) in zip(prompts.items(), samples, strict=True)
    }
    return [decisions.get(rollout) for rollout in rollouts]

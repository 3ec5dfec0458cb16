"""An episode as one sequence of tokens, in which the environment's turns are masked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from forgerl import problems
from forgerl.client import Client
from forgerl.rollouts import Decision, Rollout, batched, play
from forgerl.trl.rows import Messages, reset_of
from forgerl.trl.trainer import Sampler, sampling

_PLACEHOLDER = "\ue000"


def rollout_func(client: Client, max_turns: int = 40) -> Callable[..., dict[str, Any]]:
    """For `rollout_func`, with `episode_reward` as the reward function.

    After each reply the model is shown the observation's `update`, which is masked out of the
    loss. `max_completion_length` limits each reply. An episode that is cut off, by `max_turns` or
    by the model's context, keeps the reward that it has.
    """
    return partial(_rollouts, client, max_turns)


def episode_reward(episode_return: list[float], **_: Any) -> list[float]:
    """The reward function that goes with `rollout_func`."""
    return episode_return


@dataclass
class _Transcript:
    prompt: list[int]
    completion: list[int] = field(default_factory=list)
    mask: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)

    def add(self, tokens: Sequence[int], by_model: bool, logprobs: Sequence[float] = ()) -> None:
        self.completion += tokens
        self.mask += [int(by_model)] * len(tokens)
        self.logprobs += logprobs or [0.0] * len(tokens)


class _Template:
    """The trainer's chat template, as tokens. A reply's own tokens are never encoded again."""

    def __init__(self, trainer: Any) -> None:
        self._processor = trainer.processing_class
        self._options = trainer.chat_template_kwargs
        # A multimodal checkpoint comes with a processor, which holds the tokenizer.
        self.tokenizer = getattr(self._processor, "tokenizer", self._processor)
        turns = [("user", "."), ("assistant", _PLACEHOLDER), ("user", _PLACEHOLDER)]
        rendered = self._render([{"role": role, "content": text} for role, text in turns])
        self._closing, self._opening = map(self._encode, rendered.split(_PLACEHOLDER)[1:])
        added = self.tokenizer.added_tokens_decoder
        self.end_tokens = {self.tokenizer.eos_token_id} - {None}
        self.end_tokens |= {token for token in self._closing[:1] if token in added}

    def first_turn(self, messages: Messages, tools: list[dict[str, Any]]) -> list[int]:
        return self._encode(self._render(messages, tools=tools or None))

    def next_turn(self, last_token: int, update: str) -> list[int]:
        """The tokens that close the model's reply, show the update, and open its next reply."""
        already_closed = [last_token] == self._closing[:1]
        return self._closing[already_closed:] + self._encode(update, literal=True) + self._opening

    def text(self, reply: Sequence[int]) -> str:
        """Other special tokens stay: some models mark reasoning and tool calls with them."""
        dropped = {*self.end_tokens, self.tokenizer.pad_token_id}
        return str(self.tokenizer.decode([token for token in reply if token not in dropped]))

    def _render(self, messages: Messages, **more: Any) -> str:
        if self._processor is not self.tokenizer:
            messages = [_in_parts(message) for message in messages]
        options = {"tokenize": False, "add_generation_prompt": True, **self._options, **more}
        return str(self._processor.apply_chat_template(messages, **options))

    def _encode(self, text: str, literal: bool = False) -> list[int]:
        encoded = self.tokenizer(text, add_special_tokens=False, split_special_tokens=literal)
        return list(encoded.input_ids)


def _in_parts(message: dict[str, Any]) -> dict[str, Any]:
    text = message["content"]
    return message | {"content": [{"type": "text", "text": text}]} if type(text) is str else message


def _rollouts(
    client: Client, max_turns: int, prompts: list[Messages], trainer: Any
) -> dict[str, Any]:
    template = _Template(trainer)
    with (
        problems.opened(client, list(map(reset_of, prompts))) as episodes,
        sampling(trainer, template.tokenizer, template.end_tokens, len(prompts)) as sampler,
    ):
        transcripts = {
            episode: _Transcript(template.first_turn(prompt, episode.observation.tools))
            for episode, prompt in zip(episodes, prompts, strict=True)
        }
        play(episodes, batched(partial(_decide, template, sampler, transcripts)), max_turns)
    rows = transcripts.values()
    return {
        "prompt_ids": [row.prompt for row in rows],
        "completion_ids": [row.completion for row in rows],
        "env_mask": [row.mask for row in rows],
        # TRL needs them only to correct for a sampler other than the model.
        "logprobs": [row.logprobs for row in rows] if trainer.use_vllm else None,
        "episode_return": [episode.total_reward for episode in episodes],
    }


def _decide(
    template: _Template,
    sampler: Sampler,
    transcripts: dict[Any, _Transcript],
    rollouts: list[Rollout],
) -> list[Decision | None]:
    playing: dict[Rollout, _Transcript] = {}
    for rollout in rollouts:
        row = transcripts[rollout.episode]
        if rollout.turns:
            turn = template.next_turn(row.completion[-1], rollout.observation.update)
            if len(row.prompt) + len(row.completion) + len(turn) > sampler.longest_context:
                continue
            row.add(turn, by_model=False)
        playing[rollout] = row
    samples = sampler.sample([row.prompt + row.completion for row in playing.values()])
    decisions = {}
    for (rollout, row), (tokens, logprobs) in zip(playing.items(), samples, strict=True):
        row.add(tokens, True, logprobs)
        decisions[rollout] = Decision(template.text(tokens), tokens, logprobs)
    return [decisions.get(rollout) for rollout in rollouts]

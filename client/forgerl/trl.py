"""Adapters for your own TRL script. `docs/trl.md` has an example of each.

All three take their problems from `dataset`. A failure of the server raises `ForgeRLError`: it
never becomes a reward. Importing this module loads neither TRL nor torch.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, TypeVar

from forgerl.client import Client, Episode
from forgerl.errors import ForgeRLError

T = TypeVar("T")
Messages = list[dict[str, Any]]
_REPLY = "\ue000"


def dataset(client: Client, env: str | None, size: int, seed: int = 0, **params: Any) -> Any:
    """A `datasets.Dataset` of first prompts, for the seeds from `seed` on.

    Each prompt's message carries its reset parameters, since `rollout_func` is shown no columns.
    """
    from datasets import Dataset

    named = params if env is None else {"env": env, **params}
    rows = []
    for start in range(seed, seed + size, 256):
        seeds = range(start, min(start + 256, seed + size))
        with _playing(client, [{**named, "seed": number} for number in seeds]) as episodes:
            for episode in episodes:
                message = {"role": "user", "content": episode.observation.prompt}
                rows.append({"prompt": [message | {"reset": json.dumps(episode.record().params)}]})
    return Dataset.from_list(rows)


def reward_function(client: Client) -> Callable[..., list[float]]:
    """For `reward_funcs`, in environments that end after one reply."""

    def forgerl_reward(prompts: list[Messages], completions: list[Any], **_: Any) -> list[float]:
        texts = [c if isinstance(c, str) else c[-1].get("content") or "" for c in completions]
        with _playing(client, [_reset_of(prompt) for prompt in prompts]) as episodes:
            results = _all(client.step_batch(list(zip(episodes, texts, strict=True))))
        for result in results:
            if not result.done:
                raise ValueError(
                    f"{result.observation.env} takes more than one reply, and a reward function "
                    "sees only the first. Use rollout_func or environment_factory."
                )
        return [result.reward for result in results]

    return forgerl_reward


@dataclass
class _Transcript:
    episode: Episode
    prompt: list[int]
    completion: list[int] = field(default_factory=list)
    mask: list[int] = field(default_factory=list)

    def add(self, tokens: list[int], by_model: bool) -> None:
        self.completion += tokens
        self.mask += [int(by_model)] * len(tokens)


def rollout_func(client: Client, max_turns: int = 40) -> Callable[..., dict[str, Any]]:
    """For `rollout_func`, with `episode_reward` as the reward function.

    An episode is one conversation, in which the environment's feedback is masked out of the loss.
    `max_completion_length` limits each reply. An episode cut off keeps the reward that it has.
    """

    def rollouts(prompts: list[Messages], trainer: Any) -> dict[str, Any]:
        tokenizer = trainer.processing_class
        with _playing(client, [_reset_of(prompt) for prompt in prompts]) as episodes:
            transcripts = [
                _Transcript(episode, _encode(tokenizer, _render(trainer, prompt)))
                for episode, prompt in zip(episodes, prompts, strict=True)
            ]
            for turn in range(max_turns):
                live = [transcript for transcript in transcripts if not transcript.episode.done]
                if not live:
                    break
                for transcript in live if turn else ():
                    transcript.add(_next_turn(trainer, transcript), by_model=False)
                replies = _generate(trainer, [t.prompt + t.completion for t in live])
                moves = []
                for transcript, reply in zip(live, replies, strict=True):
                    transcript.add(reply, by_model=True)
                    text = tokenizer.decode(reply, skip_special_tokens=True)
                    moves.append((transcript.episode, text))
                _all(client.step_batch(moves))
        return {
            "prompt_ids": [transcript.prompt for transcript in transcripts],
            "completion_ids": [transcript.completion for transcript in transcripts],
            "env_mask": [transcript.mask for transcript in transcripts],
            "logprobs": None,  # TRL needs them only to correct for a sampler other than the model.
            "episode_return": [episode.total_reward for episode in episodes],
        }

    return rollouts


def episode_reward(episode_return: list[float], **_: Any) -> list[float]:
    """The reward function that goes with `rollout_func`."""
    return episode_return


class ToolEnvironment:
    """An episode as TRL's `environment_factory` wants it: the model plays by calling `act`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._episode: Episode | None = None
        self._failure: ForgeRLError | None = None

    def reset(self, prompt: Messages, **_: Any) -> str:
        self._episode, self._failure = self._client.reset(**_reset_of(prompt)), None
        return "\n\nSend each reply by calling the tool `act`."

    def act(self, reply: str) -> str:
        """Send your next move or answer, and learn what it caused.

        Args:
            reply: The move or answer, in the format that the task asks for.
        """
        if self._episode is None or self._episode.done:
            return "The episode is over."
        try:
            return self._episode.step(str(reply)).observation.feedback
        except ForgeRLError as error:
            # TRL would show the error to the model and train on; `get_reward` raises it instead.
            self._failure = error
            raise

    def get_reward(self) -> float:
        if self._episode is None:
            raise RuntimeError("Call reset() first.")
        self._episode.close()
        if self._failure:
            raise self._failure
        return self._episode.total_reward


def environment_factory(client: Client) -> Callable[[], ToolEnvironment]:
    """For `environment_factory`. The model's chat template must support tool calls."""
    return lambda: ToolEnvironment(client)


def portable(trainer: Any) -> Any:
    """The class `GRPOTrainer`, made to run without a GPU. TRL 1.15's own head needs Triton."""
    import torch

    version = tuple(map(int, metadata.version("trl").split(".")[:2]))
    if torch.cuda.is_available() or version >= (1, 20):
        return trainer

    class PortableGRPOTrainer(trainer):  # type: ignore[misc]
        def _get_per_token_logps_and_entropies(
            self, model: Any, ids: Any, mask: Any, keep: int, *_: Any, **__: Any
        ) -> Any:
            logits = model(input_ids=ids, attention_mask=mask, logits_to_keep=keep + 1).logits
            table = (logits[:, -keep - 1 : -1].float() / self.temperature).log_softmax(-1)
            taken = table.gather(-1, ids[:, -keep:, None])[..., 0]
            return taken, -(table.exp() * table).sum(-1), None

    return PortableGRPOTrainer


def _reset_of(prompt: Messages) -> dict[str, Any]:
    for message in () if isinstance(prompt, str) else prompt:
        if message.get("reset"):
            return dict(json.loads(message["reset"]))
    raise ValueError("This prompt names no episode. Make the dataset with forgerl.trl.dataset().")


def _all(outcomes: Sequence[T | ForgeRLError]) -> list[T]:
    for outcome in outcomes:
        if isinstance(outcome, ForgeRLError):
            raise outcome
    return [outcome for outcome in outcomes if not isinstance(outcome, ForgeRLError)]


@contextmanager
def _playing(client: Client, resets: list[dict[str, Any]]) -> Iterator[list[Episode]]:
    outcomes = client.reset_batch(resets)
    try:
        yield _all(outcomes)
    finally:
        client.free([outcome for outcome in outcomes if isinstance(outcome, Episode)])


def _render(trainer: Any, messages: Messages) -> str:
    options = {"tokenize": False, "add_generation_prompt": True, **trainer.chat_template_kwargs}
    return str(trainer.processing_class.apply_chat_template(messages, **options))


def _encode(tokenizer: Any, text: str, literal: bool = False) -> list[int]:
    return list(tokenizer(text, add_special_tokens=False, split_special_tokens=literal).input_ids)


def _next_turn(trainer: Any, transcript: _Transcript) -> list[int]:
    """The tokens that close the model's reply, give the feedback, and open its next reply."""
    tokenizer = trainer.processing_class
    turns = [("user", "."), ("assistant", _REPLY), ("user", _REPLY)]
    _, head, tail = _render(trainer, [{"role": r, "content": c} for r, c in turns]).split(_REPLY)
    closing = _encode(tokenizer, head)
    already_closed = transcript.completion[-1:] == closing[:1]
    feedback = _encode(tokenizer, transcript.episode.observation.feedback, literal=True)
    return closing[already_closed:] + feedback + _encode(tokenizer, tail)


def _generate(trainer: Any, contexts: list[list[int]]) -> list[list[int]]:
    model, settings = trainer.accelerator.unwrap_model(trainer.model), trainer.generation_config
    batch = trainer.processing_class.pad(
        {"input_ids": contexts}, padding_side="left", return_tensors="pt"
    ).to(model.device)
    training = model.training
    try:
        output = model.eval().generate(**batch, generation_config=settings, use_cache=True)
    finally:
        model.train(training)
    ends = settings.eos_token_id
    ends = ends if isinstance(ends, list) else [ends]
    rows = output[:, batch.input_ids.size(1) :].tolist()
    return [row[: next((i + 1 for i, t in enumerate(row) if t in ends), None)] for row in rows]

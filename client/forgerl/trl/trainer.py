"""All that the adapters know of `GRPOTrainer`'s insides: how it generates, and where it fails."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from typing import Any

Sample = tuple[list[int], list[float]]
"""A reply's tokens, and their log-probabilities if vLLM drew them."""

_TEMPLATE_ADVICE = (
    "With this model, pass `rollout_func=rollout_func(client)` and `reward_funcs=episode_reward` "
    "from forgerl.trl in place of `environment_factory`: they work with any chat template."
)


@dataclass(frozen=True)
class Sampler:
    sample: Callable[[list[list[int]]], list[Sample]]
    longest_context: float
    """In tokens, leaving room for one reply."""


def end_tokens(trainer: Any) -> list[int]:
    """Those of the model's generation config. TRL's own config names only the `eos_token`."""
    ends = trainer.accelerator.unwrap_model(trainer.model).generation_config.eos_token_id
    return [ends] if isinstance(ends, int) else list(ends or ())


@contextmanager
def sampling(trainer: Any, tokenizer: Any, ends: Collection[int], width: int) -> Iterator[Sampler]:
    """The trainer's vLLM if it has one, and else its model, unwrapped for ZeRO-3 and FSDP.

    Sharded models and vLLM servers need every process to generate together, with batches of one
    size. So batches are filled up to `width`, and a process that has finished keeps in step.
    """
    from accelerate.utils import gather_object

    with ExitStack() as stack:
        if trainer.use_vllm:
            generate = partial(_from_vllm, trainer, ends)
        else:
            model = stack.enter_context(_unwrapped(trainer))
            generate = partial(_from_model, model, trainer.generation_config, tokenizer, ends)
        alone, filler = trainer.accelerator.num_processes == 1, [tokenizer.eos_token_id]

        def sample(contexts: list[list[int]]) -> list[Sample]:
            if alone:
                return generate(contexts) if contexts else []
            gather_object([True])
            return generate(contexts + [filler] * (width - len(contexts)))[: len(contexts)]

        yield Sampler(sample, _context_size(trainer) - (trainer.max_completion_length or 1))
        while not alone and any(gather_object([False])):
            generate([filler] * width)


def _context_size(trainer: Any) -> float:
    config = trainer.accelerator.unwrap_model(trainer.model).config.get_text_config()
    served = trainer.args.vllm_max_model_length if trainer.use_vllm else None
    return served or getattr(config, "max_position_embeddings", None) or float("inf")


@contextmanager
def _unwrapped(trainer: Any) -> Iterator[Any]:
    from torch.distributed.fsdp import FullyShardedDataParallel
    from trl.models import unwrap_model_for_generation

    wrapped, gather = trainer.model_wrapped, trainer.args.ds3_gather_for_generation
    with ExitStack() as stack:
        model = stack.enter_context(
            unwrap_model_for_generation(
                wrapped, trainer.accelerator, gather, trainer.generation_kwargs
            )
        )
        if isinstance(wrapped, FullyShardedDataParallel):
            stack.enter_context(FullyShardedDataParallel.summon_full_params(wrapped, recurse=False))
        stack.callback(model.train, model.training)
        yield model.eval()


def _from_model(
    model: Any, settings: Any, tokenizer: Any, ends: Collection[int], contexts: list[list[int]]
) -> list[Sample]:
    configured = settings.eos_token_id
    ends = {*ends, *(configured if isinstance(configured, list) else [configured])} - {None}
    batch = tokenizer.pad({"input_ids": contexts}, padding_side="left", return_tensors="pt")
    output = model.generate(
        **batch.to(model.device), generation_config=settings, eos_token_id=[*ends], use_cache=True
    )
    rows = output[:, batch.input_ids.size(1) :].tolist()
    return [(row[: _length(row, ends)], []) for row in rows]


def _length(tokens: list[int], ends: Collection[int]) -> int:
    return next((at + 1 for at, token in enumerate(tokens) if token in ends), len(tokens))


def _from_vllm(trainer: Any, ends: Collection[int], contexts: list[list[int]]) -> list[Sample]:
    """TRL has sent vLLM the current weights before it calls `rollout_func`."""
    _, replies, logprobs, *_ = trainer.vllm_generation.generate(
        prompts=contexts, images=None, num_generations=1
    )
    # vLLM stops only at the model's own end tokens, and a template may end a reply at another.
    return [
        (list(tokens[:length]), [ranked[0] for ranked in scores[:length]])
        for tokens, scores in zip(replies, logprobs, strict=True)
        for length in [_length(tokens, ends)]
    ]


def portable(trainer: Any) -> Any:
    """A subclass of `GRPOTrainer` that runs without a GPU too, where TRL 1.15 needs Triton.

    Given no `args` there, it trains in float32, since TRL's default of bfloat16 is refused.
    If TRL refuses the model's chat template for tool calls, the error says what to use instead.
    """
    import torch
    from trl import GRPOConfig

    class PortableGRPOTrainer(trainer):  # type: ignore[misc]
        def __init__(
            self, model: Any, reward_funcs: Any = None, args: Any = None, *more: Any, **options: Any
        ) -> None:
            if args is None and not torch.cuda.is_available():
                name = model if isinstance(model, str) else model.config.name_or_path
                args = GRPOConfig(f"{name.rpartition('/')[2]}-GRPO", bf16=False)
            try:
                super().__init__(model, reward_funcs, args, *more, **options)
            except ValueError as error:
                if options.get("environment_factory") and "chat template" in str(error).lower():
                    raise ValueError(f"{error} {_TEMPLATE_ADVICE}") from None
                raise

    version = tuple(map(int, metadata.version("trl").split(".")[:2]))
    if not torch.cuda.is_available() and version < (1, 20):
        PortableGRPOTrainer._get_per_token_logps_and_entropies = _logprobs_without_triton
    return PortableGRPOTrainer


def _logprobs_without_triton(
    trainer: Any, model: Any, ids: Any, mask: Any, keep: int, *_: Any, **__: Any
) -> Any:
    logits = model(input_ids=ids, attention_mask=mask, logits_to_keep=keep + 1).logits
    table = (logits[:, -keep - 1 : -1].float() / trainer.temperature).log_softmax(-1)
    taken = table.gather(-1, ids[:, -keep:, None])[..., 0]
    return taken, -(table.exp() * table).sum(-1), None

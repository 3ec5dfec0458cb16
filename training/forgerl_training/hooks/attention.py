"""Where a model looks while it replies: its attention, summed over the parts of a prompt."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from forgerl import blocking
from forgerl.wire import Record
from forgerl_envs.core.environment import Part
from forgerl_envs.core.errors import EpisodeError
from forgerl_envs.core.runner import Runner
from forgerl_envs.records.replay import replay
from forgerl_training.model.sections import without_sections

if TYPE_CHECKING:
    from forgerl_training.model.actor import Actor

REASONING = "reasoning"
"""The model's own reply so far."""
TEMPLATE = "template"
"""What the chat template puts around the prompt, with the first token, where attention pools."""
PARTS = (*(part.value for part in Part), REASONING, TEMPLATE)


def measure(actor: "Actor", record: Record, reply: str) -> dict[str, Any] | None:
    """`measure_prompt` for the first prompt of a record's episode.

    The episode is rebuilt in this process. None where that cannot be done, as for a plugin that
    only the server has loaded.
    """
    opening: dict[str, Any] = {"format": record.format, "episode_id": "probe", "steps": []}
    opening |= record.model_dump(include={"env_version", "params", "inputs"})
    try:
        prompt, labels = _labelled(Record.model_validate(opening).to_line())
    except EpisodeError:
        return None
    return measure_prompt(actor, prompt, labels, reply)


def measure_prompt(
    actor: "Actor", prompt: str, labels: Mapping[str, Part], reply: str
) -> dict[str, Any] | None:
    """The `mass` of attention on each of `PARTS`, which sums to 1, and their sizes in `tokens`.

    It is the mean over all layers, all heads, and each position that predicts a token of the
    reply or its end. `labels` gives the part of a line. None where the model returns no attention
    weights, or the tokenizer no offsets that fit the prompt's tokens.
    """
    if actor.config.backend == "unsloth" or actor.config.lora.tokens == "reply":
        return None
    prompt = without_sections(prompt, actor.config.omit_sections)
    tokens = actor.chat.prompt(prompt)
    rendered, spans = actor.chat.spans(prompt)
    start = rendered.rfind(prompt.strip())  # Some templates trim a message.
    if len(spans) != len(tokens) or start < 0:
        return None
    written = actor.chat.reply(reply)[:-1][: actor.context - len(tokens)]
    weights = _attention(actor.model, tokens, written)
    if weights is None:
        return None
    by_character = [TEMPLATE] * start
    for line in prompt.strip().splitlines(keepends=True):
        label = labels.get(line.splitlines()[0], Part.INSTRUCTIONS)
        by_character += [label.value] * len(line)
    by_character += [TEMPLATE] * (len(rendered) + 1 - len(by_character))
    parts = [by_character[_anchor(rendered, *span)] for span in spans] + [REASONING] * len(written)
    mass, sizes = dict.fromkeys(PARTS, 0.0), dict.fromkeys(PARTS, 0)
    for part, weight in zip(parts, weights, strict=True):
        mass[part] += weight
        sizes[part] += 1
    return {"mass": mass, "tokens": sizes}


def _anchor(text: str, start: int, end: int) -> int:
    """A token belongs to the line of its first visible character; a line break, to its own."""
    piece = text[start:end]
    return end - len(piece.lstrip()) if piece.strip() else start


@lru_cache(maxsize=1024)
def _labelled(record: str) -> tuple[str, Mapping[str, Part]]:
    async def rebuild() -> tuple[str, Mapping[str, Part]]:
        async with Runner() as runner:
            episode = await replay(Record.model_validate_json(record), runner)
        return episode.view.prompt, episode.env.label_prompt(episode.state)

    return blocking.run(rebuild())


def _attention(model: Any, prompt: Sequence[int], reply: Sequence[int]) -> list[float] | None:
    """The mean weight on each token of the prompt and reply.

    The prompt is read into a cache first, so that only the reply's rows of each matrix exist.
    """
    import torch

    from forgerl_training.model.attention import attention_by
    from forgerl_training.sampling.local import evaluating

    device, dtype = model.device, model.get_input_embeddings().weight.dtype
    ids, cut = torch.tensor([[*prompt, *reply]], device=device), len(prompt) - 1
    options = {"use_cache": True, "logits_to_keep": 1}
    autocast = torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
    with torch.no_grad(), autocast, evaluating(model):
        cache = model(input_ids=ids[:, :cut], **options).past_key_values if cut else None
        with attention_by(model, "eager"):
            output = model(
                input_ids=ids[:, cut:], past_key_values=cache, output_attentions=True, **options
            )
    layers = [layer for layer in getattr(output, "attentions", None) or () if layer is not None]
    total = torch.zeros(ids.shape[1], dtype=torch.float64)
    for layer in layers:
        # A sliding window's cache holds only the latest tokens.
        total[-layer.shape[-1] :] += layer.float().mean((0, 1, 2)).cpu()
    # Half-precision rows sum to 1 only roughly.
    return list((total / total.sum()).tolist()) if layers and total.isfinite().all() else None

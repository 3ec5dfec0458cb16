"""The tokens that a run will read, estimated from a few of the oracle's episodes and no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean
from typing import Any

from forgerl import blocking
from forgerl.rollouts import keeps_conversation
from forgerl_envs.audit.checks import oracle, play
from forgerl_envs.catalog import mix, registry
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.runner import Runner
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig, reply_limit
from forgerl_training.grpo import plan
from forgerl_training.grpo.schedule import Timeline
from forgerl_training.model.sections import without_sections

CHARACTERS_PER_TOKEN = 3.1
"""Of SmolLM2's tokenizer, on Forge's prompts."""
_EPISODES = 8


@dataclass(frozen=True)
class _Sample:
    """One episode, with the tokens of each turn."""

    prompts: Sequence[float]
    """In a conversation, those after the first are only the new message."""
    replies: Sequence[float]
    longest_reply: int
    conversation: bool

    def turns(self, longest: bool) -> list[float]:
        """What each turn adds."""
        pairs = zip(self.prompts, self.replies, strict=True)
        limit = self.longest_reply
        return [prompt + (limit if longest else min(reply, limit)) for prompt, reply in pairs]

    def contexts(self, longest: bool) -> list[float]:
        """What each turn reads if nothing is kept from the last."""
        turns = self.turns(longest)
        return list(accumulate(turns)) if self.conversation else turns


def describe_tokens(config: RunConfig) -> str:
    """A few lines on a resolved config, or else why there is no estimate."""
    try:
        config.sources().load()
        samples = blocking.run(_play_samples(config))
    except (RequestError, Outage) as error:
        return f"The tokens cannot be estimated, since the episodes cannot be played here. {error}"
    examples = Timeline(config).supervised * config.warmup.batch_size
    warmup = examples * fmean(size for each in samples for size in each.contexts(longest=False))
    read_once = ""
    if config.lora.tokens == "reply":
        warmup = examples * fmean(size for each in samples for size in each.replies)
        turns = (
            config.warmup.rounds * config.warmup.episodes * fmean(len(s.prompts) for s in samples)
        )
        prompts = min(turns, examples) * fmean(size for each in samples for size in each.prompts)
        read_once = f"{prompts:,.0f} forward only, and "
    low, high = (
        [
            fmean(column)
            for column in zip(*(_updates(config, s, longest) for s in samples), strict=True)
        ]
        for longest in (False, True)
    )
    return (
        f"Expected tokens for each process, from {len(samples)} of the oracle's episodes at the "
        "levels where the run starts:\n"
        f"  Warm-up: {read_once}{warmup:,.0f} with a backward pass\n"
        f"  {config.steps} updates: {low[0]:,.0f} to {high[0]:,.0f} forward only, and "
        f"{low[1]:,.0f} to {high[1]:,.0f} with a backward pass\n"
        "The ranges go from replies as short as the oracle's to replies that fill `max_tokens`. "
        "Prompts and replies that recur cost less."
    )


def _updates(config: RunConfig, sample: _Sample, longest: bool) -> tuple[float, float]:
    """The tokens of all updates, were every episode like this one: forward only, and trained."""
    size, groups = config.group_size, config.steps * config.groups
    unshared = size * sum(sample.turns(longest))
    shared = unshared - (size - 1) * sample.prompts[0]
    plain_rows = config.backend == "unsloth"
    learned = unshared if plain_rows else shared
    if config.lora.tokens == "reply":
        learned = unshared - size * sum(sample.prompts)
    rereads = plain_rows and config.sampler == "local"
    sampled = size * sum(sample.contexts(longest)) if rereads else shared
    return groups * (sampled + learned * bool(config.kl)), groups * learned * config.epochs


async def _play_samples(config: RunConfig) -> list[_Sample]:
    async with Runner() as runner:
        drawn = plan.draw(config, _EPISODES, Key().fold("estimate"))
        starts = [await _start(config, dict(each.params), runner) for each in drawn]
        return [_measure(config, await play(start, oracle, runner)) for start in starts]


async def _start(config: RunConfig, params: dict[str, Any], runner: Runner) -> Episode:
    """What a server would settle from past results is left at its default."""
    params = {name: value for name, value in params.items() if value not in ("adaptive", None)}
    shares = mix.expand(params.pop("mix")) if "mix" in params else {params.pop("env"): 1.0}
    name = Key().fold(params["seed"]).weighted(list(shares), list(shares.values()))
    env, level = registry.get(name), params.pop("tier", None) or params.pop("level", None)
    params = {key: v for key, v in params.items() if key not in ("curriculum", "episode_id")}
    params |= {"level": min(level, env.levels)} if level else {}
    if (
        config.decoding == "choice"
        and "compact" in env.views
        and params.get("task_kind") != "commit"
    ):
        params.setdefault("view", "compact")
    return await registry.start(runner, name, **params)


def _measure(config: RunConfig, history: Sequence[Episode]) -> _Sample:
    seen = history[0].observation()
    conversation = keeps_conversation(config.history, seen)
    prompts = [
        each.update if conversation else without_sections(each.view.prompt, config.omit_sections)
        for each in history[:-1]
    ]
    chooses = config.decoding == "choice" and seen.legal_actions
    return _Sample(
        [len(prompt) / CHARACTERS_PER_TOKEN for prompt in prompts],
        [len(step.text) / CHARACTERS_PER_TOKEN for step in history[-1].steps],
        1 if chooses else config.max_tokens or reply_limit(seen),
        conversation,
    )

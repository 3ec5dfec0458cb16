"""Decisions, rollouts and policies, and the loop that plays an episode.

Evaluation, training and the adapters all use these.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, Self, TypeVar
from weakref import WeakValueDictionary

from forgerl import blocking
from forgerl.actions import text_of
from forgerl.async_client import AsyncEpisode
from forgerl.batching import Batcher
from forgerl.client import Client, Episode
from forgerl.messages import Message, calls_of, exchange
from forgerl.wire import Observation, Record, Result

T = TypeVar("T")


@dataclass(frozen=True)
class Decision:
    """A policy's reply. A model's carries its tokens, so that none is ever encoded again."""

    text: str
    token_ids: Sequence[int] = ()
    logprobs: Sequence[float] = field(default=(), compare=False)
    """The sampler's, for each token. Empty where they were not drawn at random."""
    weights_version: int | None = None
    _: KW_ONLY
    prompt_ids: tuple[int, ...] = ()
    """The tokens that the model read. In a conversation, all of it so far."""
    moves: tuple[str, ...] = ()
    """The legal moves that `text` was chosen from, if it was chosen and not written."""
    cut_off: bool = False
    """The reply ran out of tokens."""
    message: Message | None = field(default=None, compare=False)
    """The reply as an assistant message with `tool_calls`, if the model's own parser read any."""
    unfinished_reasoning: str = field(default="", compare=False)
    """What a reply held that was cut off while it reasoned. Its `text` is then empty."""

    @property
    def action(self) -> str:
        """What the server is sent: the parsed calls if there are any, and otherwise the text."""
        return text_of(calls_of(self.message)) if self.message else self.text


@dataclass(frozen=True, slots=True)
class Turn:
    """One reply, and what it earned."""

    observation: Observation
    """What the policy was answering."""
    decision: Decision
    reward: float
    rewards: Mapping[str, float]


class TokenSequence(NamedTuple):
    """A whole conversation, for trainers that learn from an episode as one sequence."""

    prompt_ids: list[int]
    completion_ids: list[int]
    """All that follows the first prompt."""
    mask: list[int]
    """1 for each of those that the model wrote."""
    logprobs: list[float]
    """The sampler's, or 0."""


@dataclass(eq=False)
class Rollout:
    """An episode and the turns played in it. It is hashable, for state that a policy keeps."""

    episode: Episode | AsyncEpisode
    turns: list[Turn] = field(default_factory=list)
    _: KW_ONLY
    place: tuple[int, ...] = ()
    """Its group's number and its place in that group, where groups are played together."""
    preface: str = ""
    """Text that the policy is shown before every prompt."""

    @property
    def observation(self) -> Observation:
        """What the policy is to answer next, or the last observation once the episode is done."""
        seen = self.episode.observation
        if not self.preface:
            return seen
        return seen.model_copy(update={"prompt": self.preface + seen.prompt})

    @property
    def total_reward(self) -> float:
        return float(sum(turn.reward for turn in self.turns))

    @property
    def success(self) -> bool:
        return bool(self.episode.observation.success)

    @property
    def record(self) -> Record:
        """The episode's record, with what only the policy knows of each reply."""
        return self.labelled_record()

    def labelled_record(
        self,
        advantages: Sequence[float | None] = (),
        history: "History | None" = None,
        **labels: Any,
    ) -> Record:
        """`record`, with an advantage for each turn, and with fields such as `policy`.

        Given a model's `history`, a step also holds its own prompt where the model read that alone.
        """
        data, earlier = self.episode._whole_record(), None
        for turn, advantage in zip_longest(self.turns, advantages):
            at, notes = turn.observation.step_count, _notes(turn.decision, advantage)
            if history and at and _was_read_alone(turn, earlier, history):
                notes["prompt"] = turn.observation.prompt.removeprefix(self.preface)
            data["steps"][at], earlier = data["steps"][at] | notes, turn
        labels["preface"] = _encodable(self.preface) or None
        given = {name: value for name, value in labels.items() if value is not None}
        return Record.model_validate(data | given)

    def messages(self) -> list[Message]:
        """The conversation so far: the first prompt, then each reply and what it caused.

        A reply with parsed tool calls is followed by a `tool` message for each. Any other is
        followed by the `update`, as a user message.
        """
        first, *later = (*(turn.observation for turn in self.turns), self.observation)
        messages: list[Message] = [{"role": "user", "content": first.prompt}]
        for turn, after in zip(self.turns, later, strict=True):
            messages += exchange(turn.decision.text, after, turn.decision.message)
        return messages

    def sequence(self) -> TokenSequence:
        """The tokens of a conversation in which each decision's prompt continues the last."""
        decisions = [turn.decision for turn in self.turns]
        first, tokens = (
            decisions[0].prompt_ids,
            [*decisions[-1].prompt_ids, *decisions[-1].token_ids],
        )
        mask, logprobs = [0] * len(tokens), [0.0] * len(tokens)
        for decision in decisions:
            for at, token in enumerate(decision.token_ids, start := len(decision.prompt_ids)):
                if tokens[at] == token:  # The template may have replaced a reply's end token.
                    mask[at] = 1
                    logprobs[at] = decision.logprobs[at - start] if decision.logprobs else 0.0
        start = len(first)
        return TokenSequence(list(first), tokens[start:], mask[start:], logprobs[start:])

    async def play(self, policy: "Policy", max_turns: int | None = None) -> Self:
        """Play on from where it stands. See `rollout`."""
        step = _step_batcher(self.episode)
        while not self.episode.done and len(self.turns) != max_turns:
            seen, choice = self.observation, await policy(self)
            if choice is None:
                break
            decision = as_decision(choice)
            result = await step((self.episode, decision.action))
            self.turns.append(Turn(seen, decision, result.reward, result.observation.rewards))
        return self


Choice = Decision | str | None
"""None stops the rollout before the episode's end."""
Policy = Callable[[Rollout], Awaitable[Choice]]
History = Literal["auto", "none", "conversation"]
"""Whether a model reads each prompt alone, or the conversation so far."""


def _notes(decision: Decision, advantage: float | None) -> dict[str, Any]:
    notes: dict[str, Any] = {"cut_off": True} if decision.cut_off else {}
    if (written := decision.unfinished_reasoning or decision.text) != decision.action:
        notes["written"] = _encodable(written)
    return notes if advantage is None else notes | {"advantage": advantage}


def _was_read_alone(turn: Turn, earlier: Turn | None, history: History) -> bool:
    """A conversation that has outgrown the context begins again, with fewer tokens."""
    if earlier is None or not keeps_conversation(history, turn.observation):
        return True
    return len(turn.decision.prompt_ids) < len(earlier.decision.prompt_ids)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def as_decision(choice: Decision | str) -> Decision:
    return Decision(choice) if isinstance(choice, str) else choice


def keeps_conversation(history: History, seen: Observation) -> bool:
    """`auto` keeps one where there are tools, since a model must see what its calls returned."""
    return bool(seen.tools) if history == "auto" else history == "conversation"


async def rollout(
    episode: Episode | AsyncEpisode, policy: Policy, max_turns: int | None = None
) -> Rollout:
    """Play until the episode ends, the policy returns None, or `max_turns` have been played.

    Run many at once: steps that are ready together go to the server in one request. A failure
    raises `ForgeRLError`, and never becomes a reward.
    """
    return await Rollout(episode).play(policy, max_turns)


def batched(decide: Callable[[list[Rollout]], Sequence[Choice]]) -> Policy:
    """A policy from a blocking function that decides for many rollouts at once, as a model does."""

    async def handle(rollouts: list[Rollout]) -> Sequence[Choice]:
        return await blocking.call(partial(decide, rollouts))

    return Batcher(handle, serial=True)


def play(
    episodes: Iterable[Episode], policy: Policy, max_turns: int | None = None
) -> list[Rollout]:
    """`rollout` for many episodes at once, from blocking code. The first failure raises."""
    return blocking.run(together(rollout(episode, policy, max_turns) for episode in episodes))


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """`asyncio.gather`, but the first failure cancels the rest."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


# An entry lives as long as a rollout holds it, which keeps its client and its loop alive too.
_batchers: WeakValueDictionary[tuple[int, int], Batcher[Any, Result]] = WeakValueDictionary()


def _step_batcher(episode: Episode | AsyncEpisode) -> Batcher[Any, Result]:
    client = episode.client
    handle: Callable[..., Any] = client.step_batch
    if isinstance(client, Client):
        handle = partial(asyncio.to_thread, handle)
    return _batchers.setdefault((id(client), id(asyncio.get_running_loop())), Batcher(handle))

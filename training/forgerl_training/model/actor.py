"""A model that replies to prompts, and says how likely its replies were."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import count, product, zip_longest
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from forgerl.chat import Chat, TemplateFailure, Tokens
from forgerl.rollouts import Decision, Policy, Rollout, batched, keeps_conversation
from forgerl.wire import Observation
from forgerl_envs.answers import final_answer, normalise, without_thinking
from forgerl_envs.answers.tool_calls import read_tool_calls
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig, reply_limit
from forgerl_training.errors import TrainingError
from forgerl_training.model.moves import MoveTree
from forgerl_training.model.packing import PackedReader, has_only_full_attention
from forgerl_training.model.reader import PaddedReader, Query, Reader, longest_extensions
from forgerl_training.model.reply_only import ReplyReader
from forgerl_training.model.reply_sampler import ReplySampler
from forgerl_training.model.sections import without_sections
from forgerl_training.model.trie import TrieReader
from forgerl_training.sampling import Completion, Request, Sampler
from forgerl_training.sampling.local import LocalSampler
from forgerl_training.sampling.unsloth import UnslothSampler
from forgerl_training.sampling.vllm import VllmSampler

_SOFTMAX_ROWS = 256
State = tuple[Tokens, tuple[str, ...]]
"""A prompt and its legal moves."""


@dataclass(frozen=True)
class Scores:
    """A row for each decision and a column for each of its terms, padded where `mask` is 0."""

    log_probs: torch.Tensor
    entropies: torch.Tensor
    uniform_log_probs: torch.Tensor
    """For label smoothing: the mean over the legal moves. For written tokens, `log_probs`."""
    mask: torch.Tensor


def turn_key(key: Key, rollout: Rollout) -> Key:
    """The source of a rollout's random draws at its present turn."""
    return reduce(Key.fold, (*rollout.place, len(rollout.turns)), key)


class Actor:
    """Call `clear_cache` after changing the model's weights."""

    def __init__(self, model: Any, tokenizer: Any, config: RunConfig) -> None:
        """`config` is resolved, and has a `context`."""
        assert config.context is not None
        self.model = model
        self.tokenizer = tokenizer
        self.config = config
        self.context = config.context
        self.chat = chat_for(model, tokenizer, config)
        self._reader = _reader_for(model, config)
        self.sampler = _sampler_for(model, self._reader, config, self.chat.ends)
        self._tree = lru_cache(maxsize=4096)(self._grow_tree)
        self._known: dict[State, torch.Tensor] = {}

    def policy(self, key: Key, temperature: float | None = None) -> Policy:
        """The model as a policy. It stops an episode whose prompt does not fit the context."""
        # Rollouts that were given no place still get draws of their own.
        numbers, unplaced = count(), WeakKeyDictionary[Rollout, Key]()

        def key_of(rollout: Rollout) -> Key:
            if not rollout.place and rollout not in unplaced:
                unplaced[rollout] = key.fold("rollout", next(numbers))
            return turn_key(unplaced.get(rollout, key), rollout)

        def decide(rollouts: list[Rollout]) -> list[Decision | None]:
            return self.act(
                [rollout.observation for rollout in rollouts],
                list(map(key_of, rollouts)),
                temperature,
                [rollout.turns[-1].decision if rollout.turns else None for rollout in rollouts],
            )

        return batched(decide)

    def moves(self, observation: Observation) -> tuple[str, ...]:
        """What it chooses among here; nothing where it writes freely."""
        choosing = self.config.decoding == "choice"
        return tuple(dict.fromkeys(observation.legal_actions)) if choosing else ()

    def max_tokens(self, observation: Observation) -> int:
        return self.config.max_tokens or reply_limit(observation, self.chat.reasons)

    def prompt(self, observation: Observation, earlier: Decision | None = None) -> Tokens:
        """What the model reads. `earlier` is its previous decision in the same episode.

        A conversation with no room left for a reply begins again, from the observation's `prompt`.
        """
        if earlier and earlier.prompt_ids and keeps_conversation(self.config.history, observation):
            tokens = self.chat.continued(earlier, observation)
            if len(tokens) + min(self.max_tokens(observation), self.context // 4) <= self.context:
                return tokens
        shown = without_sections(observation.prompt, self.config.omit_sections)
        return self.chat.prompt(shown, observation.tools)

    def act(
        self,
        observations: Sequence[Observation],
        keys: Sequence[Key],
        temperature: float | None = None,
        earlier: Sequence[Decision | None] = (),
    ) -> list[Decision | None]:
        """A decision for each observation, drawn by its key, or None if its prompt is too long.

        Temperature 0 is greedy.
        """
        heat = self.config.temperature if temperature is None else temperature
        choosing: dict[int, State] = {}
        writing: dict[int, Request] = {}
        for place, (seen, previous) in enumerate(zip_longest(observations, earlier)):
            prompt = self.prompt(seen, previous)
            if (room := self.context - len(prompt)) <= 0:
                continue
            if moves := self.moves(seen):
                choosing[place] = prompt, moves
            else:
                longest = min(self.max_tokens(seen), room)
                continues = keeps_conversation(self.config.history, seen)
                writing[place] = Request(prompt, keys[place], longest, continues)
        self._score_new_states([state for state in choosing.values() if len(state[1]) > 1])
        decided = {at: self._choose(state, keys[at], heat) for at, state in choosing.items()}
        completions = self.sampler.sample(list(writing.values()), heat) if writing else []
        for (place, request), completion in zip(writing.items(), completions, strict=True):
            decided[place] = self._decision(request, completion, heat, observations[place].tools)
        return [decided.get(place) for place in range(len(observations))]

    def write(
        self, prompts: Sequence[str], key: Key, max_tokens: int, temperature: float | None = None
    ) -> list[Decision]:
        """Free text in reply to each prompt, whatever the decoding mode."""
        heat = self.config.temperature if temperature is None else temperature
        requests = [
            Request(tokens, key.fold(place), min(max_tokens, self.context - len(tokens)))
            for place, tokens in enumerate(map(self.chat.prompt, prompts))
        ]
        completions = self.sampler.sample(requests, heat) if requests else []
        return [self._decision(*pair, heat) for pair in zip(requests, completions, strict=True)]

    def imitate(
        self, observation: Observation, reply: str, earlier: Decision | None = None
    ) -> Decision:
        """Another player's reply, as this actor would have given it.

        Tool calls are written in the form of the model's own chat template.
        """
        prompt, moves = self.prompt(observation, earlier), self.moves(observation)
        if reply in moves:
            return Decision(reply, prompt_ids=prompt, moves=moves)
        # A teacher that explains itself ends on a labelled move, such as `Move: B`.
        readings = (final_answer(reply) or reply, reply.rpartition(":")[2]) if moves else ()
        for answer, move in product(map(normalise, readings), moves):
            if normalise(final_answer(move) or move) == answer:
                return Decision(move, prompt_ids=prompt, moves=moves)
        tools = observation.tools
        calls = [call._asdict() for call in read_tool_calls(reply, tools)] if tools else []
        native = self.chat.calls(calls, tools) if calls else None
        return Decision(reply, native or self.chat.reply(reply), prompt_ids=prompt)

    def batches(self, decisions: Sequence[Decision]) -> list[list[int]]:
        """Indices of the decisions, in runs that `score` can take within `batch_tokens`."""
        chosen = {i: d.prompt_ids for i, d in enumerate(decisions) if d.moves}
        written = {
            i: (*d.prompt_ids, *d.token_ids[:-1]) for i, d in enumerate(decisions) if not d.moves
        }
        return [*self._pack(chosen), *self._pack(written)]

    def score(self, decisions: Sequence[Decision], temperature: float) -> Scores:
        """Under the present weights, with gradients. The decisions are one run of `batches`."""
        if decisions[0].moves:
            return self._score_chosen(decisions, temperature)
        return self._score_written(decisions, temperature)

    def clear_cache(self) -> None:
        """Drop cached activations. Call it after the weights change."""
        self._known.clear()
        self._reader.clear_cache()
        self.sampler.clear_cache()

    def _decision(
        self,
        request: Request,
        completion: Completion,
        temperature: float,
        tools: Sequence[dict[str, Any]] = (),
    ) -> Decision:
        drawn = completion.log_probs if temperature > 0 else ()
        decision = self.chat.decision(request.prompt, completion.tokens, drawn, tools)
        text = decision.text
        if decision.cut_off and text.strip() and not without_thinking(text).strip():
            return replace(decision, text="", unfinished_reasoning=text)  # It holds no answer.
        return decision

    def _choose(self, state: State, key: Key, temperature: float) -> Decision:
        prompt, moves = state
        if len(moves) == 1:
            move = moves[0]
        elif temperature == 0:
            move = moves[int(self._known[state].argmax())]
        else:
            move = key.weighted(moves, (self._known[state] / temperature).softmax(0).tolist())
        return Decision(move, prompt_ids=prompt, moves=moves)

    def _score_new_states(self, states: Sequence[State]) -> None:
        """Score the states that have not been met since the weights last changed."""
        if len(self._known) > 50_000:
            self._known.clear()
        new = [state for state in dict.fromkeys(states) if state not in self._known]
        for run in self._pack({index: prompt for index, (prompt, _) in enumerate(new)}):
            with torch.no_grad():
                found = self._move_log_probs([new[index] for index in run])
            self._known.update({state: row.cpu() for state, row in found.items()})

    def _move_log_probs(self, states: Sequence[State]) -> dict[State, torch.Tensor]:
        trees = {state: self._tree(state[1]) for state in states}
        queries = [Query(state[0] + fork) for state, tree in trees.items() for fork in tree.forks]
        legal = sorted({t for tree in trees.values() for tokens in tree.options for t in tokens})
        columns = {token: column for column, token in enumerate(legal)}
        rows = self._reader.logits(queries, legal).split([len(t.forks) for t in trees.values()])
        return {
            state: tree.log_probs(logits, columns)
            for (state, tree), logits in zip(trees.items(), rows, strict=True)
        }

    def _score_chosen(self, decisions: Sequence[Decision], temperature: float) -> Scores:
        found = self._move_log_probs([(d.prompt_ids, d.moves) for d in decisions])
        tempered = [(row / temperature).log_softmax(0) for row in found.values()]
        table = pad_sequence(tempered, batch_first=True)
        places = {state: place for place, state in enumerate(found)}
        rows = [places[d.prompt_ids, d.moves] for d in decisions]
        log_probs = table[rows, [d.moves.index(d.text) for d in decisions]][:, None]
        # The padding is 0, and so adds nothing to either sum.
        entropies = -(table.exp() * table).sum(1, keepdim=True)
        means = table.sum(1, keepdim=True) / table.new_tensor([[len(row)] for row in tempered])
        return Scores(log_probs, entropies[rows], means[rows], torch.ones_like(log_probs))

    def _score_written(self, decisions: Sequence[Decision], temperature: float) -> Scores:
        replies = [(decision.prompt_ids, tuple(decision.token_ids)) for decision in decisions]
        distinct = {reply: place for place, reply in enumerate(dict.fromkeys(replies))}
        queries = [Query(prompt + tokens[:-1], len(tokens)) for prompt, tokens in distinct]
        logits = self._reader.logits(queries, None)
        tokens = torch.tensor([t for _, each in distinct for t in each], device=logits.device)
        # Each table is as large as the logits, so a few rows are made at a time, and none is kept.
        parts = zip(logits.split(_SOFTMAX_ROWS), tokens.split(_SOFTMAX_ROWS), strict=True)
        scored = [checkpoint(_score_tokens, *p, temperature, use_reentrant=False) for p in parts]
        taken, entropy = map(torch.cat, zip(*scored, strict=True))
        rows = [distinct[reply] for reply in replies]
        log_probs, entropies, mask = (
            pad_sequence(terms.split([query.last for query in queries]), batch_first=True)[rows]
            for terms in (taken, entropy, torch.ones_like(taken))
        )
        return Scores(log_probs, entropies, log_probs, mask)

    def _pack(self, sequences: dict[int, Tokens]) -> Iterator[list[int]]:
        """A conversation stays in one run, even if it is longer than `batch_tokens`.

        So do replies to one long prompt, up to twice its length, where the reader shares it.
        """
        within = longest_extensions(sequences.values())
        run: list[int] = []
        used = 0
        previous: Tokens = ()
        for tokens, index in sorted((within[tokens], i) for i, tokens in sequences.items()):
            cost = 0 if tokens == previous else self._reader.cost(tokens, previous)
            mostly_shared = 2 * cost < len(tokens) and used + cost <= 2 * (len(tokens) - cost)
            mostly_shared = mostly_shared and used + cost <= self.context
            if run and cost and used + cost > self.config.batch_tokens and not mostly_shared:
                yield run
                run, used, cost = [], 0, len(tokens)
            run.append(index)
            used, previous = used + cost, tokens
        if run:
            yield run

    def _grow_tree(self, moves: tuple[str, ...]) -> MoveTree:
        return MoveTree.grow([self.chat.reply(move) for move in moves])


def chat_for(model: Any, tokenizer: Any, config: RunConfig) -> Chat:
    ends = model.generation_config.eos_token_id or []
    ends = [ends] if isinstance(ends, int) else ends
    try:
        return Chat(tokenizer, config.system_prompt, config.chat_template_kwargs, ends)
    except TemplateFailure as error:
        advice = "Check `system_prompt` and `chat_template_kwargs`."
        raise TrainingError(f"{error} {advice}") from None


def _sampler_for(model: Any, reader: Reader, config: RunConfig, ends: Collection[int]) -> Sampler:
    if isinstance(reader, ReplyReader):
        return ReplySampler(reader, config, ends)
    local = UnslothSampler if config.backend == "unsloth" else LocalSampler
    return (VllmSampler if config.sampler == "vllm" else local)(model, config, ends)


def _reader_for(model: Any, config: RunConfig) -> Reader:
    if config.lora.tokens == "reply":
        return ReplyReader(model, config)
    dtype, unsloth = getattr(torch, config.precision), config.backend == "unsloth"
    if unsloth or not has_only_full_attention(model):
        return PaddedReader(model, dtype, unsloth)
    # On a GPU, memory is better spent on longer rows than on the frozen layers' outputs.
    if config.device != "cuda" and TrieReader.suits(model):
        return TrieReader(model)
    return PackedReader(model, dtype)


def _score_tokens(
    logits: torch.Tensor, tokens: torch.Tensor, temperature: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each token's log-probability, and the entropy of the distribution that it is from."""
    table = (logits / temperature).log_softmax(1)
    return table.gather(1, tokens[:, None])[:, 0], -(table.exp() * table).sum(1)

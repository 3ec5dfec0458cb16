"""A model that replies to prompts, and says how likely its replies were."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product, zip_longest
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from forgerl.wire import Observation
from forgerl_envs.answers import final_answer, normalise, without_thinking
from forgerl_envs.keyed import Key
from forgerl_envs.tool_calls import read_tool_call
from forgerl_training.config import RunConfig
from forgerl_training.model.decisions import Decision, Tokens
from forgerl_training.model.moves import MoveTree
from forgerl_training.model.reader import PaddedReader, Query, Reader, longest_extensions
from forgerl_training.model.text import Chat
from forgerl_training.model.trie import TrieReader
from forgerl_training.sampling import Completion, Request, Sampler
from forgerl_training.sampling.local import LocalSampler
from forgerl_training.sampling.unsloth import UnslothSampler
from forgerl_training.sampling.vllm import VllmSampler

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


class Actor:
    """Call `forget` after changing the model's weights."""

    def __init__(self, model: Any, tokenizer: Any, config: RunConfig) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.config = config
        ends = model.generation_config.eos_token_id or []
        self.chat = Chat(tokenizer, config, [ends] if isinstance(ends, int) else ends)
        unsloth = config.backend == "unsloth"
        local = UnslothSampler if unsloth else LocalSampler
        sampler = VllmSampler if config.sampler == "vllm" else local
        self.sampler: Sampler = sampler(model, config, self.chat.ends)
        # On a GPU, plain rows keep the fused kernels and gradient checkpointing.
        if config.device != "cuda" and not unsloth and TrieReader.suits(model):
            self._reader: Reader = TrieReader(model)
        else:
            self._reader = PaddedReader(model, getattr(torch, config.precision), unsloth)
        self._tree = lru_cache(maxsize=4096)(self._grow_tree)
        self._known: dict[State, torch.Tensor] = {}

    def moves(self, observation: Observation) -> tuple[str, ...]:
        """What it chooses among here; nothing where it writes freely."""
        choosing = self.config.decoding == "choice"
        return tuple(dict.fromkeys(observation.legal_actions)) if choosing else ()

    def prompt(self, observation: Observation, earlier: Decision | None = None) -> Tokens:
        """What the model reads. `earlier` is its previous decision in the same episode.

        A conversation with no room left for a reply begins again, from the observation's `prompt`.
        """
        config, tools = self.config, observation.tools
        if earlier and config.history == "conversation":
            reply = earlier.tokens or self.chat.reply(earlier.text)
            called = bool(tools and read_tool_call(earlier.text, tools))
            follow_up = self.chat.follow_up(reply, observation.update, tools, called)
            tokens = earlier.prompt + reply + follow_up
            if len(tokens) + config.max_tokens <= config.context:
                return tokens
        return self.chat.prompt(observation.prompt, tools)

    def act(
        self,
        observations: Sequence[Observation],
        keys: Sequence[Key],
        temperature: float | None = None,
        earlier: Sequence[Decision | None] = (),
    ) -> list[Decision]:
        """One decision for each observation, drawn by its key. Temperature 0 is greedy."""
        heat = self.config.temperature if temperature is None else temperature
        states = [
            (self.prompt(seen, previous), self.moves(seen))
            for seen, previous in zip_longest(observations, earlier)
        ]
        self._score_new_states([state for state in states if len(state[1]) > 1])
        free = [(state[0], key) for state, key in zip(states, keys, strict=True) if not state[1]]
        written = iter(self._sample(free, heat, self.config.max_tokens))
        return [
            self._choose(state, key, heat) if state[1] else next(written)
            for state, key in zip(states, keys, strict=True)
        ]

    def write(
        self,
        prompts: Sequence[str],
        key: Key,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> list[Decision]:
        """Free text in reply to each prompt, whatever the decoding mode."""
        return self._sample(
            [(self.chat.prompt(prompt), key.fold(place)) for place, prompt in enumerate(prompts)],
            self.config.temperature if temperature is None else temperature,
            max_tokens or self.config.max_tokens,
        )

    def imitate(
        self, observation: Observation, reply: str, earlier: Decision | None = None
    ) -> Decision:
        """Another player's reply, as this actor would have given it."""
        prompt, moves = self.prompt(observation, earlier), self.moves(observation)
        if reply in moves:
            return Decision(prompt, reply, moves)
        # A teacher that explains itself ends on a labelled move, such as `Move: B`.
        readings = (final_answer(reply) or reply, reply.rpartition(":")[2]) if moves else ()
        for answer, move in product(map(normalise, readings), moves):
            if normalise(final_answer(move) or move) == answer:
                return Decision(prompt, move, moves)
        return Decision(prompt, reply, tokens=self.chat.reply(reply))

    def batches(self, decisions: Sequence[Decision]) -> list[list[int]]:
        """Indices of the decisions, in runs that `score` can take within `batch_tokens`."""
        chosen = {i: d.prompt for i, d in enumerate(decisions) if d.moves}
        written = {i: d.prompt + d.tokens[:-1] for i, d in enumerate(decisions) if not d.moves}
        return [*self._pack(chosen), *self._pack(written)]

    def score(self, decisions: Sequence[Decision], temperature: float) -> Scores:
        """Under the present weights, with gradients. The decisions are one run of `batches`."""
        if decisions[0].moves:
            return self._score_chosen(decisions, temperature)
        return self._score_written(decisions, temperature)

    def forget(self) -> None:
        self._known.clear()
        self._reader.forget()
        self.sampler.forget()

    def _sample(
        self, prompts: Sequence[tuple[Tokens, Key]], temperature: float, max_tokens: int
    ) -> list[Decision]:
        room = self.config.context
        requests = [Request(p, key, min(max_tokens, room - len(p))) for p, key in prompts]
        completions = self.sampler.sample(requests, temperature) if requests else []
        return [
            self._decision(request.prompt, completion, drawn=temperature > 0)
            for request, completion in zip(requests, completions, strict=True)
        ]

    def _decision(self, prompt: Tokens, completion: Completion, drawn: bool) -> Decision:
        tokens, text = completion.tokens, self.chat.text(completion.tokens)
        cut_off = tokens[-1] not in self.chat.ends
        if cut_off and text.strip() and not without_thinking(text).strip():
            text = ""  # Whatever the environment makes of reasoning, it finds no answer here.
        return Decision(prompt, text, (), tokens, completion.log_probs if drawn else (), cut_off)

    def _choose(self, state: State, key: Key, temperature: float) -> Decision:
        prompt, moves = state
        if len(moves) == 1:
            return Decision(prompt, moves[0], moves)
        log_probs = self._known[state]
        if temperature == 0:
            return Decision(prompt, moves[int(log_probs.argmax())], moves)
        weights = (log_probs / temperature).softmax(0).tolist()
        return Decision(prompt, key.weighted(moves, weights), moves)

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
        found = self._move_log_probs([(d.prompt, d.moves) for d in decisions])
        tempered = [(row / temperature).log_softmax(0) for row in found.values()]
        table = pad_sequence(tempered, batch_first=True)
        places = {state: place for place, state in enumerate(found)}
        rows = [places[d.prompt, d.moves] for d in decisions]
        log_probs = table[rows, [d.moves.index(d.text) for d in decisions]][:, None]
        # The padding is 0, and so adds nothing to either sum.
        entropies = -(table.exp() * table).sum(1, keepdim=True)
        means = table.sum(1, keepdim=True) / table.new_tensor([[len(row)] for row in tempered])
        return Scores(log_probs, entropies[rows], means[rows], torch.ones_like(log_probs))

    def _score_written(self, decisions: Sequence[Decision], temperature: float) -> Scores:
        distinct = {decision: place for place, decision in enumerate(dict.fromkeys(decisions))}
        queries = [Query(d.prompt + d.tokens[:-1], len(d.tokens)) for d in distinct]
        table = (self._reader.logits(queries, None) / temperature).log_softmax(1)
        tokens = torch.tensor([t for d in distinct for t in d.tokens], device=table.device)
        taken = table.gather(1, tokens[:, None])[:, 0]
        rows = [distinct[decision] for decision in decisions]
        log_probs, entropies, mask = (
            pad_sequence(terms.split([query.last for query in queries]), batch_first=True)[rows]
            for terms in (taken, -(table.exp() * table).sum(1), torch.ones_like(taken))
        )
        return Scores(log_probs, entropies, log_probs, mask)

    def _pack(self, sequences: dict[int, Tokens]) -> Iterator[list[int]]:
        """A conversation stays in one run, even if it is longer than `batch_tokens`."""
        within = longest_extensions(sequences.values())
        run: list[int] = []
        used = 0
        previous: Tokens = ()
        for tokens, index in sorted((within[tokens], i) for i, tokens in sequences.items()):
            cost = 0 if tokens == previous else self._reader.cost(tokens, previous)
            if run and cost and used + cost > self.config.batch_tokens:
                yield run
                run, used, cost = [], 0, len(tokens)
            run.append(index)
            used, previous = used + cost, tokens
        if run:
            yield run

    def _grow_tree(self, moves: tuple[str, ...]) -> MoveTree:
        return MoveTree.grow([self.chat.reply(move) for move in moves])

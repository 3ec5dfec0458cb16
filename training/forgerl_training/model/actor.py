"""A model that replies to prompts, and says how likely its replies were."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from forgerl.wire import Observation
from forgerl_envs.answers import final_answer, normalise
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig
from forgerl_training.model.decisions import Decision, Tokens
from forgerl_training.model.moves import MoveTree
from forgerl_training.model.reader import PaddedReader, Query, Reader
from forgerl_training.model.text import Chat
from forgerl_training.model.trie import TrieReader
from forgerl_training.model.writer import Writer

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
        self.chat = Chat(tokenizer, config.context)
        # On a GPU, plain rows keep the fused kernels and gradient checkpointing.
        on_trie = config.device != "cuda" and config.backend != "unsloth"
        on_trie = on_trie and TrieReader.suits(model)
        self._reader: Reader = TrieReader(model) if on_trie else PaddedReader(model)
        self._writer = Writer(model, self.chat, config, share_prompts=on_trie)
        self._tree = lru_cache(maxsize=4096)(self._grow_tree)
        self._known: dict[State, torch.Tensor] = {}

    def moves(self, observation: Observation) -> tuple[str, ...]:
        """What it chooses among here; nothing where it writes freely."""
        choosing = self.config.decoding == "choice"
        return tuple(dict.fromkeys(observation.legal_actions)) if choosing else ()

    def act(
        self,
        observations: Sequence[Observation],
        keys: Sequence[Key],
        temperature: float | None = None,
    ) -> list[Decision]:
        """One decision for each observation, drawn by its key. Temperature 0 is greedy."""
        heat = self.config.temperature if temperature is None else temperature
        states = [(self.chat.prompt(seen.prompt), self.moves(seen)) for seen in observations]
        self._think([state for state in states if len(state[1]) > 1])
        unguided = [seen.prompt for seen in observations if not self.moves(seen)]
        written = iter(self.write(unguided, keys[0], heat) if unguided else ())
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
        return self._writer.write(
            [self.chat.prompt(prompt) for prompt in prompts],
            key,
            self.config.temperature if temperature is None else temperature,
            max_tokens or self.config.max_tokens,
        )

    def imitate(self, observation: Observation, reply: str) -> Decision:
        """Another player's reply, as this actor would have given it."""
        prompt, moves = self.chat.prompt(observation.prompt), self.moves(observation)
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
        written = {i: d.prompt + d.tokens for i, d in enumerate(decisions) if not d.moves}
        return [*self._pack(chosen), *self._pack(written)]

    def score(self, decisions: Sequence[Decision], temperature: float) -> Scores:
        """Under the present weights, with gradients. The decisions are one run of `batches`."""
        if decisions[0].moves:
            return self._score_chosen(decisions, temperature)
        return self._score_written(decisions, temperature)

    def forget(self) -> None:
        self._known.clear()
        self._reader.forget()

    def _choose(self, state: State, key: Key, temperature: float) -> Decision:
        prompt, moves = state
        if len(moves) == 1:
            return Decision(prompt, moves[0], moves)
        log_probs = self._known[state]
        if temperature == 0:
            return Decision(prompt, moves[int(log_probs.argmax())], moves)
        weights = (log_probs / temperature).softmax(0).tolist()
        return Decision(prompt, key.weighted(moves, weights), moves)

    def _think(self, states: Sequence[State]) -> None:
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
        run: list[int] = []
        used = 0
        previous: Tokens = ()
        for index in sorted(sequences, key=sequences.__getitem__):
            tokens = sequences[index]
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

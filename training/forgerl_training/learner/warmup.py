"""The supervised warm-up, on states met in play and labelled by a named policy."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import torch
from accelerate.utils import gather_object

from forgerl.chat import Tokens
from forgerl.rollouts import Choice, Decision, Policy, Rollout, as_decision
from forgerl_envs.keyed import Key
from forgerl_training.errors import TrainingError
from forgerl_training.grpo.groups import Assignment, play
from forgerl_training.grpo.samples import loss_terms
from forgerl_training.hooks import Session
from forgerl_training.learner.experience import retry_rollouts
from forgerl_training.model.actor import turn_key
from forgerl_training.policies import PolicySettings, load_policy

_Advice = dict[tuple[Rollout, int], str]
"""The teacher's reply at each turn at which a random move was played in its place."""


class Warmup:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._settings = session.config.warmup
        self._rounds = 0
        # By prompt: a rare state is drawn as often as a common one, and its labels in proportion.
        self._labels: dict[Tokens, list[tuple[Decision, Sequence[Tokens]]]] = {}
        self.server_seconds = 0.0
        """Spent waiting for the server in the last step."""

    def losses(self, step: int) -> Iterator[torch.Tensor]:
        """Those of a step, counted from 0. They sum to this process's share of the loss."""
        self.server_seconds = 0.0
        # After a resume, the earlier rounds are played again, and come out the same.
        while self._rounds <= step // self._settings.steps:
            self.server_seconds += self._play_round()
            self._rounds += 1
        actor, examples = self._session.actor, self._examples(step)
        terms = sum(gather_object([sum(loss_terms(label) * weight for label, weight in examples)]))
        if not terms:
            raise TrainingError(
                "The warm-up has nothing to learn from: the teacher had no choice to make, or no "
                f"prompt and its reply fit `context`, which is {actor.context}."
            )
        for run in actor.batches([label for label, _ in examples]):
            scores = actor.score([examples[index][0] for index in run], temperature=1.0)
            smooth = scores.log_probs.lerp(scores.uniform_log_probs, self._settings.label_smoothing)
            weights = smooth.new_tensor([[examples[index][1]] for index in run])
            yield -(smooth * weights).sum() / terms

    def _examples(self, step: int) -> list[tuple[Decision, float]]:
        """Each with its weight."""
        rng = self._session.key("lesson", step, self._session.rank).rng()
        states = list(self._labels.values())
        drawn = rng.sample(states, min(self._settings.batch_size, len(states)))
        examples, smoothing = [], self._settings.label_smoothing
        for label, legal in map(rng.choice, drawn):
            share = smoothing if legal else 0.0
            examples.append((label, 1 - share))
            if share:
                # Written replies are smoothed over the legal moves too, so that GRPO explores them.
                examples.append((replace(label, token_ids=rng.choice(legal)), share))
        return examples

    def _play_round(self) -> float:
        session = self._session
        key = session.key("warmup", self._rounds, session.rank)
        # A teacher's wins say nothing about the model, so no curriculum hears of them.
        assignments = [
            Assignment({name: v for name, v in drawn.params.items() if name != "curriculum"})
            for drawn in session.draw(self._settings.episodes, key)
        ]
        advice: _Advice = {}
        settings = PolicySettings(seed=key.below(2**31))
        with closing(load_policy(self._settings.policy, settings)) as teacher:
            policy = partial(self._demonstrate, teacher, key, advice)
            played = retry_rollouts(partial(play, session.client, policy, assignments, 1))
        labelled = (each for g in played.groups for each in self._label(g.rollouts[0], advice))
        for _, label, moves in sorted(labelled, key=lambda each: each[0]):
            legal = [session.actor.chat.reply(move) for move in moves] if label.token_ids else []
            self._labels.setdefault(label.prompt_ids, []).append((label, legal))
        return played.server_seconds

    async def _demonstrate(
        self, teacher: Policy, key: Key, advice: _Advice, rollout: Rollout
    ) -> Choice:
        """The teacher's reply, but at times a random move, to meet the states off its path."""
        reply, moves = await teacher(rollout), rollout.observation.legal_actions
        key = turn_key(key, rollout)
        if reply is None or not (moves and key.chance(self._settings.random_moves)):
            return reply
        advice[rollout, len(rollout.turns)] = as_decision(reply).action
        return key.fold("move").choice(moves)

    def _label(
        self, rollout: Rollout, advice: _Advice
    ) -> Iterator[tuple[int, Decision, Sequence[str]]]:
        """Each turn's number, the teacher's reply as the model would give it, and the moves."""
        actor = self._session.actor
        earlier: Decision | None = None
        for number, turn in enumerate(rollout.turns):
            played, seen = turn.decision.action, turn.observation
            label = actor.imitate(seen, advice.get((rollout, number), played), earlier)
            if loss_terms(label) and len(label.prompt_ids) + len(label.token_ids) <= actor.context:
                yield number, label, seen.legal_actions
            strayed = (rollout, number) in advice
            earlier = Decision(played, prompt_ids=label.prompt_ids) if strayed else label

"""The supervised warm-up, on states met in play and labelled by a named policy."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import torch
from accelerate.utils import gather_object

from forgerl_training.grpo import plan
from forgerl_training.grpo.rollouts import Assignment, Situation, play
from forgerl_training.hooks import Session
from forgerl_training.learner.experience import retry_rollouts
from forgerl_training.model.decisions import Decision, Tokens
from forgerl_training.policies import Policy, PolicySettings, load_policy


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
        terms = sum(gather_object([sum(label.length * weight for label, weight in examples)]))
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
                examples.append((Decision(label.prompt, "", (), rng.choice(legal)), share))
        return examples

    def _play_round(self) -> float:
        session = self._session
        key = session.key("warmup", self._rounds, session.rank)
        # A teacher's wins say nothing about the model, so no curriculum hears of them.
        assignments = [
            Assignment({name: v for name, v in drawn.params.items() if name != "curriculum"})
            for drawn in plan.draw(session.config, self._settings.episodes, key)
        ]
        settings = PolicySettings(seed=key.below(2**31))
        with closing(load_policy(self._settings.policy, settings)) as teacher:
            decide = partial(self._decide, teacher)
            attempt = partial(play, session.client, decide, assignments, 1, key)
            return retry_rollouts(attempt).server_seconds

    def _decide(self, teacher: Policy, situations: Sequence[Situation]) -> list[Decision]:
        """Note the teacher's reply, but at times play another, to meet the states off its path."""
        actor, played = self._session.actor, []
        replies = teacher.act([situation.episode for situation in situations])
        for situation, reply in zip(situations, replies, strict=True):
            moves, key = situation.observation.legal_actions, situation.key
            label = actor.imitate(situation.observation, reply, situation.earlier)
            if label.length:
                legal = [actor.chat.reply(move) for move in moves] if label.tokens else []
                self._labels.setdefault(label.prompt, []).append((label, legal))
            strays = moves and key.chance(self._settings.random_moves)
            played.append(
                Decision(label.prompt, key.fold("move").choice(moves) if strays else reply)
            )
        return played

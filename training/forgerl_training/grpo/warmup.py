"""Examples for the supervised warm-up: states met in play, labelled by a named policy."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial

from forgerl import Episode
from forgerl.wire import Observation
from forgerl_envs.keyed import Key
from forgerl_training.grpo import plan
from forgerl_training.grpo.experience import insist
from forgerl_training.grpo.rollouts import Assignment, play
from forgerl_training.hooks import Session
from forgerl_training.model.decisions import Decision
from forgerl_training.policies import Policy, PolicySettings, load_policy


class Lessons:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._settings = session.config.warmup
        self._rounds = 0
        # By prompt: a rare state is drawn as often as a common one, and its labels in proportion.
        self._labels: dict[tuple[int, ...], list[Decision]] = {}

    def batch(self, step: int) -> tuple[list[Decision], float]:
        """The examples for a step, counted from 0, and the seconds spent waiting for the server.

        After a resume, the earlier rounds are played again, and come out the same.
        """
        waited = 0.0
        while self._rounds <= step // self._settings.steps:
            waited += self._play_round()
            self._rounds += 1
        rng = self._session.key("lesson", step, self._session.rank).rng()
        states = list(self._labels.values())
        drawn = rng.sample(states, min(self._settings.batch_size, len(states)))
        return [rng.choice(labels) for labels in drawn], waited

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
            return insist(lambda: play(session.client, decide, assignments, 1, key)).server_seconds

    def _decide(
        self,
        teacher: Policy,
        episodes: Sequence[Episode],
        observations: Sequence[Observation],
        keys: Sequence[Key],
    ) -> list[Decision]:
        """Note the teacher's reply, but at times play another, to meet the states off its path."""
        played = []
        for seen, reply, key in zip(observations, teacher.act(episodes), keys, strict=True):
            label = self._session.actor.imitate(seen, reply)
            if label.length:
                self._labels.setdefault(label.prompt, []).append(label)
            strays = seen.legal_actions and key.chance(self._settings.random_moves)
            text = key.fold("move").choice(seen.legal_actions) if strays else reply
            played.append(Decision(label.prompt, text))
        return played

"""`evaluations.jsonl`: held-out success by environment and level, beside that of `random`."""

from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

from forgerl import Rollout
from forgerl.rollouts import Policy
from forgerl.wire import EnvInfo
from forgerl_envs.core.errors import RequestError
from forgerl_training.config import Source
from forgerl_training.config_file.mix_members import is_held_out, rows_of, top_level
from forgerl_training.evaluation.summary import evaluate_resets
from forgerl_training.grpo.statistics import Outcome
from forgerl_training.hooks import Session
from forgerl_training.hooks.held_out import Periodic, Stage, first_levels, problems, skipping
from forgerl_training.policies import load_policy
from forgerl_training.run_folder import EVALUATIONS


class Evaluations(Periodic):
    logs = (EVALUATIONS,)

    def __init__(self, interval: int, infos: Sequence[EnvInfo]) -> None:
        super().__init__(interval)
        self._infos = infos
        # By the source's place in the mix, as text: these go through JSON.
        self._highest: dict[str, int] = {}
        self._has_baseline: list[str] = []

    def observe(self, session: Session, step: int, outcomes: Sequence[Outcome]) -> None:
        for outcome in outcomes:
            place = str(outcome.assignment.source)
            self._highest[place] = max(self._highest.get(place, 1), outcome.level)

    def look(self, session: Session, step: int, stage: Stage) -> None:
        when = {"step": step, "stage": stage}
        played: list[Rollout] = []
        for place, source in enumerate(session.config.environments):
            for level in self._levels(session, place, source):
                with skipping(f"the evaluation of {source.name} at level {level}"):
                    model = session.actor.policy(session.key("evaluation"), temperature=0)
                    labels = when | {"policy": "model"}
                    played += self._measure(session, source, level, model, labels)
                    if f"{place}:{level}" not in self._has_baseline:
                        self._measure_random(session, source, level, when)
                        self._has_baseline.append(f"{place}:{level}")
        self._highest = {}
        records = (session.record(rollout, update=step) for rollout in played)
        room = session.config.rollouts_gib * 2**30
        session.folder.rollouts.add_held_out(step, stage, records, room)

    def state(self) -> dict[str, Any]:
        return {"highest": self._highest, "has_baseline": self._has_baseline}

    def restore(self, state: dict[str, Any]) -> None:
        self._highest, self._has_baseline = state["highest"], state["has_baseline"]

    def _levels(self, session: Session, place: int, source: Source) -> list[int]:
        first = first_levels(source)
        wanted = session.config.evaluation.levels or [
            *first,
            self._highest.get(str(place), first[0]),
        ]
        return sorted({min(level, top_level(source, self._infos)) for level in wanted})

    def _measure_random(
        self, session: Session, source: Source, level: int, when: dict[str, Any]
    ) -> None:
        # `random` runs in this process, which may lack a plugin that the server has.
        with suppress(RequestError), closing(load_policy("random")) as random:
            self._measure(session, source, level, random, when | {"policy": "random"})

    def _measure(
        self, session: Session, source: Source, level: int, policy: Policy, labels: dict[str, Any]
    ) -> list[Rollout]:
        settings, played = session.config.evaluation, list[Rollout]()
        episodes = settings.episodes or max(4, min(session.config.steps, 32))
        rows = rows_of(source, self._infos)
        if resets := problems(source, level, settings.split, episodes, rows):
            summary = evaluate_resets(session.client, policy, resets, on_played=played.append)
            where = {"env": source.name, "level": level, "split": resets[0]["split"]}
            params = {
                name: value if name in source.params else source.vary[name]
                for name, value in resets[0].items()
                if name not in (*where, "seed")
            }
            row = labels | where | {"params": params} | summary.to_json()
            row |= {} if is_held_out(resets[0], self._infos) else {"held_out": False}
            session.folder.append(EVALUATIONS, row)
        return played

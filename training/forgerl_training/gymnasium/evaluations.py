"""`evaluations.jsonl`: held-out success by environment and level, beside that of `random`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from forgerl import Episode
from forgerl.wire import EnvInfo
from forgerl_envs.errors import RequestError
from forgerl_envs.keyed import Key
from forgerl_training.config import Source
from forgerl_training.evaluation.summary import evaluate_resets
from forgerl_training.grpo.statistics import Outcome
from forgerl_training.gymnasium.held_out import Periodic, Stage, first_levels, problems, skipping
from forgerl_training.gymnasium.support import top_level
from forgerl_training.hooks import Session
from forgerl_training.policies import Policy, load_policy
from forgerl_training.run_folder import EVALUATIONS


class Greedy:
    """The model in training, as a policy."""

    def __init__(self, session: Session) -> None:
        self._actor = session.actor

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        seen = [episode.observation for episode in episodes]
        return [decision.text for decision in self._actor.act(seen, [Key()] * len(seen), 0)]

    def close(self) -> None:
        """The run owns the model."""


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
        for place, source in enumerate(session.config.environments):
            for level in self._levels(session, place, source):
                with skipping(f"the evaluation of {source.name} at level {level}"):
                    _measure(session, source, level, Greedy(session), when | {"policy": "model"})
                    if f"{place}:{level}" not in self._has_baseline:
                        _measure_baseline(session, source, level, when)
                        self._has_baseline.append(f"{place}:{level}")
        self._highest = {}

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


def _measure_baseline(session: Session, source: Source, level: int, when: dict[str, Any]) -> None:
    # `random` runs in this process, which may lack a plugin that the server has.
    with suppress(RequestError):
        _measure(session, source, level, load_policy("random"), when | {"policy": "random"})


def _measure(
    session: Session, source: Source, level: int, policy: Policy, labels: dict[str, Any]
) -> None:
    settings = session.config.evaluation
    episodes = settings.episodes or max(4, min(session.config.steps, 32))
    if resets := problems(source, level, settings.split, episodes):
        summary = evaluate_resets(session.client, policy, resets)
        where = {"env": source.name, "level": level, "split": settings.split}
        params = {
            name: value if name in source.params else source.vary[name]
            for name, value in resets[0].items()
            if name not in (*where, "seed")
        }
        session.folder.append(EVALUATIONS, labels | where | {"params": params} | summary.to_json())

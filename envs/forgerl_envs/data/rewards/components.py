"""A description's `rewards` as named, weighted components, whose scores enter the record."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from forgerl_envs.catalog.user_code import code_digest
from forgerl_envs.core.errors import quoted
from forgerl_envs.core.runner import Effect, Effects, Runner
from forgerl_envs.data.description import Reward, refuse
from forgerl_envs.data.rewards.functions import Function, load_module, locate
from forgerl_envs.data.rewards.rubrics import Rubric, judge_model
from forgerl_envs.data.rewards.score import Score, Scorer, Submission

_RESERVED = ("correct", "invalid_action")


def function_files(rewards: Sequence[Reward], base: Path) -> list[Path]:
    sources = (locate(reward.function, base)[0] for reward in rewards if reward.function)
    return [Path(source) for source in dict.fromkeys(sources) if source.endswith(".py")]


class Rewards:
    """Loads and checks the functions at once. Raises `RequestError`."""

    def __init__(self, rewards: Sequence[Reward], base: Path) -> None:
        self.weights: dict[str, float] = {}
        self._scorers: dict[str, Scorer] = {}
        load = cache(load_module)
        several = sum(reward.rubric is not None for reward in rewards) > 1
        self._rubrics = 0
        for number, reward in enumerate(rewards, 1):
            _check(reward, number)
            scorer: Scorer
            if reward.function:
                source, name = locate(reward.function, base)
                scorer = Function(load(source), name, reward.seconds)
            else:
                self._rubrics += 1
                name = f"rubric_{self._rubrics}" if several else "rubric"
                scorer = Rubric(str(reward.rubric).strip(), reward.columns)
            name = reward.name or name
            if name in self.weights or name in _RESERVED:
                advice = "Give it a `name` of its own."
                raise refuse(f"Reward {number} is called {quoted(name)}, which is taken. {advice}")
            self.weights[name], self._scorers[name] = reward.weight, scorer
        sources = (locate(reward.function, base)[0] for reward in rewards if reward.function)
        self.code = code_digest(*map(load, dict.fromkeys(sources)))

    def get_ready(self, effects: Effects) -> None:
        """Raises at reset if no reply could be scored. A replay needs no model."""
        if self._rubrics and not effects.replaying:
            judge_model(effects.runner)

    async def pay(self, submission: Submission, effects: Effects) -> dict[str, float]:
        scores = await effects.run(_ScoreReply(self._scorers, submission))
        # Adding 0.0 turns the -0.0 of an unused penalty into 0.0.
        return {name: weight * scores[name].score + 0.0 for name, weight in self.weights.items()}

    def is_success(self, paid: Mapping[str, float]) -> bool:
        """With no judge: more than half of what the positive weights offer, or all of it."""
        offered = math.fsum(weight for weight in self.weights.values() if weight > 0)
        earned = math.fsum(paid.values())
        return earned > offered / 2 or earned >= offered


def _check(reward: Reward, number: int) -> None:
    given = [text for text in (reward.function, reward.rubric) if text is not None]
    if len(given) != 1 or not given[0].strip():
        raise refuse(f"Reward {number} needs either `function: FILE.py:NAME` or `rubric: TEXT`.")
    kind, foreign = ("function", "columns") if reward.function else ("rubric", "seconds")
    if foreign in reward.model_fields_set:
        raise refuse(f"Reward {number} is a {kind}, which takes no `{foreign}`.")


@dataclass(frozen=True)
class _ScoreReply(Effect[Mapping[str, Score]]):
    """A function may use chance or call a model too, so a replay runs none of them."""

    kind = "rewards"
    always_recorded = True

    scorers: Mapping[str, Scorer]
    submission: Submission

    def key(self) -> None:
        return None

    async def perform(self, runner: Runner) -> Mapping[str, Score]:
        work = (scorer.score(self.submission, runner) for scorer in self.scorers.values())
        outcomes = await asyncio.gather(*work, return_exceptions=True)
        scores = {}
        for name, outcome in zip(self.scorers, outcomes, strict=True):
            if isinstance(outcome, BaseException):
                raise outcome
            scores[name] = outcome
        return scores

    def to_record(self, result: Mapping[str, Score]) -> Any:
        return {name: score.model_dump(exclude_defaults=True) for name, score in result.items()}

    def from_record(self, data: Any) -> Mapping[str, Score]:
        scores = {name: Score.model_validate(data[name]) for name in self.scorers}
        for name, scorer in self.scorers.items():
            if isinstance(scorer, Rubric) and not 0 <= scores[name].score <= 1:
                raise ValueError(f"the score of {name} is not from 0 to 1")
        return scores

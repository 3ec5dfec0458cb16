"""Training on a list of problems, which the config key `problems` names."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from forgerl_envs.core.identity import PICKING
from forgerl_envs.keyed import Key
from forgerl_envs.records.problem_lists import (
    Reset,
    describe,
    environments_in,
    narrowed,
    read_problems,
    with_settings,
)
from forgerl_training.config import RunConfig, Source
from forgerl_training.errors import TrainingError
from forgerl_training.grpo import plan
from forgerl_training.grpo.groups import Assignment


@dataclass(frozen=True)
class ProblemList:
    problems: Sequence[tuple[int, Reset]]
    """Each with the place of its source in `environments`."""
    summary: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.problems, sort_keys=True).encode()).hexdigest()[:16]

    def draw(self, config: RunConfig, count: int, key: Key, start: int) -> list[Assignment]:
        """From place `start` on, in a sequence of epochs that `key` shuffles one by one."""
        size = len(self.problems)

        @cache
        def order(epoch: int) -> list[int]:
            return sorted(range(size), key=lambda at: key.fold(epoch, at).digest)

        drawn = []
        for number in range(start, start + count):
            place, problem = self.problems[order(number // size)[number % size]]
            given = plan.assign(config, config.environments[place], key.fold("vary", number))
            drawn.append(Assignment(with_settings(problem, given.params), source=place))
        return drawn


def load(config: RunConfig) -> tuple[RunConfig, ProblemList | None]:
    """The problems to play, and a config whose `environments` describe them.

    A source narrows the list to its environment, level and split. That is `train` unless it names
    another, so that held-out problems are never trained on by accident.
    """
    if config.problems is None:
        return config, None
    path = Path(config.problems).resolve()
    listed, sources = read_problems(path), config.environments
    if sources == [Source()]:
        sources = [Source(env=env) for env in environments_in(listed)]
    chosen = [narrowed(listed, _wanted(source)) for source in sources]
    for source, some in zip(sources, chosen, strict=True):
        if not some:
            raise TrainingError(
                f"{path} lists no problem to train {source.name} on. It has {describe(listed)}. "
                "Training takes the `train` split: measure that with `forgerl eval --split train`, "
                "or give --set split=test to train on held-out problems."
            )
    problems = [(place, problem) for place, some in enumerate(chosen) for problem in some]
    summary = f"Problems: {len(problems):,} from {path}, each once an epoch."
    if (others := len(listed) - len(problems)) > 0:
        summary += f" Its {others:,} of other splits, levels or environments are left out."
    settled = [_described(*pair).model_dump() for pair in zip(sources, chosen, strict=True)]
    config = config.with_changes(problems=str(path), environments=settled)
    return config, ProblemList(problems, summary)


def _wanted(source: Source) -> dict[str, list[Any]]:
    fixed = {name: [value] for name, value in source.params.items()}
    return {"env": [source.name], "split": ["train"]} | source.vary | fixed


def _described(source: Source, problems: Sequence[Reset]) -> Source:
    """With its problems' levels and what they all share, so that evaluations resemble them."""
    shared = {
        name: value
        for name, value in problems[0].items()
        if name not in (*PICKING, "env", "item", *source.vary)
        and all(problem.get(name) == value for problem in problems)
    }
    levels = {} if source.pinned else {"level": sorted({p["level"] for p in problems})}
    changes = {"params": shared | source.params, "vary": source.vary | levels}
    return source.model_copy(update=changes)

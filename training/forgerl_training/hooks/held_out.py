"""Looking at the model on problems that it is never trained on, at the same points of every run."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

from forgerl import ServerFailure
from forgerl_training.config import Source
from forgerl_training.errors import TrainingError
from forgerl_training.grpo.schedule import Timeline
from forgerl_training.hooks import Hook, Session

Stage = Literal["start", "warmup", "update"]
_NOT_HELD_OUT = ("seed", "level", "tier", "split", "curriculum", "episode_id")


def first_levels(source: Source) -> list[int]:
    """The levels that a source's training begins at."""
    given = source.vary | {name: [value] for name, value in source.params.items()}
    return sorted(set(given.get("level") or given.get("tier") or [1]))


def problems(
    source: Source, level: int, split: str, count: int, rows: Mapping[str, list[int]] | None = None
) -> list[dict[str, Any]]:
    """Resets that stay the same all through a run. What varies in training takes turns here.

    An `adaptive` parameter is left at its default, since it would move with the model. One
    `item`, `row` or `task` has nothing held out. A data set or a repository gives its `rows`: none
    is posed twice, its test split stands in if it has no other, and so does the nearest level.
    """
    if source.params.keys() & {"item", "row", "task"}:
        return []
    if rows:
        split = split if any(rows[split]) else "test"
        filled = [(abs(at - level), at, size) for at, size in enumerate(rows[split], 1) if size]
        count = min(count, min(filled)[-1] if filled else 0)
    resets = []
    for seed in range(count):
        varied = {name: values[seed % len(values)] for name, values in source.vary.items()}
        given = {} if "mix" in source.params else {"env": source.env}
        for name, value in (varied | source.params).items():
            if name not in _NOT_HELD_OUT and value != "adaptive":
                given[name] = value
        resets.append(given | {"level": level, "split": split, "seed": seed})
    return resets


@contextmanager
def skipping(what: str) -> Iterator[None]:
    """An evaluation that fails leaves a gap and a note. It is no score, and the run goes on."""
    try:
        yield
    except (ServerFailure, TrainingError) as error:
        print(f"Note: {what} is left out. {error}", file=sys.stderr)


class Periodic(Hook, ABC):
    """Looks before training, after the warm-up, every `interval` updates and after the last."""

    def __init__(self, interval: int) -> None:
        self._interval = interval

    @abstractmethod
    def look(self, session: Session, step: int, stage: Stage) -> None:
        """Called in the main process only."""

    def start(self, session: Session, step: int) -> None:
        if session.is_main and session.folder.last_checkpoint() is None:
            self.look(session, step, "start")

    def after_warmup_step(self, session: Session, row: dict[str, Any]) -> None:
        if session.is_main and row["step"] == Timeline(session.config).supervised:
            self.look(session, 0, "warmup")

    def after_update(self, session: Session, step: int, row: dict[str, Any]) -> None:
        if session.is_main and (step % self._interval == 0 or step == session.config.steps):
            self.look(session, step, "update")

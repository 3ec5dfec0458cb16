"""How optimizer steps map onto a run: the warm-up's steps, then `epochs` for each update."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from forgerl_training.config import RunConfig, Schedule

_RAMP = 0.1


def _cosine(done: float) -> float:
    return (1 + math.cos(math.pi * done)) / 2


# From the share of the updates done, and the share that one step adds.
_SHAPES: dict[Schedule, Callable[[float, float], float]] = {
    "constant": lambda done, _: 1.0,
    "linear": lambda done, _: 1 - done,
    "cosine": lambda done, _: _cosine(done),
    "cosine_warmup": lambda done, step: (
        min(1.0, (done + step) / _RAMP) if done < _RAMP else _cosine((done - _RAMP) / (1 - _RAMP))
    ),
}


@dataclass(frozen=True)
class Timeline:
    """Its methods take the number of optimizer steps already taken."""

    config: RunConfig

    @property
    def supervised(self) -> int:
        return self.config.warmup.rounds * self.config.warmup.steps

    @property
    def total(self) -> int:
        return self.supervised + self.config.steps * self.config.epochs

    def position(self, taken: int) -> tuple[int, int]:
        """The updates finished, and the epochs finished of the next."""
        return divmod(max(0, taken - self.supervised), self.config.epochs)

    def rate(self, taken: int) -> float:
        """The learning rate of the next step."""
        config = self.config
        if taken < self.supervised:
            shape = _SHAPES["cosine_warmup"](taken / self.supervised, 1 / self.supervised)
            return shape * config.warmup.learning_rate
        steps = max(1, self.total - self.supervised)
        shape = _SHAPES[config.learning_rate_schedule]((taken - self.supervised) / steps, 1 / steps)
        return shape * config.learning_rate

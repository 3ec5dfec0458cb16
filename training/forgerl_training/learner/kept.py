"""An update's rollouts as records, each with its group and its advantages."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from math import isfinite

from accelerate.utils import gather_object

from forgerl import Record
from forgerl_training.grpo.groups import Round
from forgerl_training.grpo.samples import Sample
from forgerl_training.hooks import Session


def records_of(
    session: Session,
    step: int,
    rounds: Iterable[tuple[str | None, Round]],
    samples: Sequence[Sample],
) -> list[Record]:
    """Those of all processes. Each round comes with the name of the hook that played it, if any."""
    advantages: dict[int, float] = {}
    for sample in samples:
        if isfinite(sample.advantage):
            advantages.setdefault(id(sample.decision), sample.advantage)
    mine = [
        [
            session.record(
                rollout,
                [advantages.get(id(turn.decision)) for turn in rollout.turns],
                update=step,
                hook=hook,
            )
            for rollout in members
        ]
        for hook, played in rounds
        for _, members in groupby(played.rollouts, lambda rollout: rollout.place[0])
    ]
    groups: list[list[Record]] = gather_object(mine)
    for number, group in enumerate(groups, start=1):
        for record in group:
            record.group = number
    return [record for group in groups for record in group]

"""Gathering what one update learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from accelerate.utils import gather_object

from forgerl_training.errors import TrainingError
from forgerl_training.grpo import advantages, plan
from forgerl_training.grpo.rollouts import Played
from forgerl_training.grpo.statistics import Outcome, describe
from forgerl_training.hooks import Hook, Session
from forgerl_training.model.decisions import Sample

ATTEMPTS = 3


@dataclass(frozen=True)
class Experience:
    samples: list[Sample]
    record: dict[str, Any] | None
    """One episode, for `records.jsonl`."""
    row: dict[str, Any]


def collect(session: Session, hooks: Sequence[Hook], step: int) -> Experience:
    config, key = session.config, session.key("update", step)
    planned = plan.draw(config, config.groups * session.processes, key)
    for hook in hooks:
        planned = hook.plan(session, step, planned)
    mine = planned[session.rank :: session.processes]
    played = insist(lambda: session.play(mine, config.group_size, key.fold(session.rank)))
    samples = advantages.samples(played.groups, config.step_weight, config.min_reward_std)
    outcomes: list[Outcome] = gather_object([Outcome.of(group) for group in played.groups])
    for hook in hooks:
        samples += hook.samples(session, step, played.groups)
        hook.observe(session, step, outcomes)
    samples = [sample for sample in samples if sample.decision.length]
    row = describe(outcomes) | {
        "dropped_groups": len(planned) - len(outcomes),
        "samples": sum(gather_object([len(samples)])),
        "prompts": sum(gather_object([len({sample.decision.prompt for sample in samples})])),
        "server_seconds": played.server_seconds,
    }
    records = (group.rollouts[0].record.model_dump(exclude_unset=True) for group in played.groups)
    return Experience(samples, next(records, None), row)


def insist(attempt: Callable[[], Played]) -> Played:
    """Play until some process has a whole group. An outage ends the run; it is never a reward."""
    waited = 0.0
    for _ in range(ATTEMPTS):
        played = attempt()
        waited += played.server_seconds
        if any(gather_object([bool(played.groups)])):
            return Played(played.groups, played.failures, waited)
    reason = next(iter(gather_object(played.failures)), "Nothing was planned.")
    raise TrainingError(f"Every group failed, {ATTEMPTS} times over. {reason}")

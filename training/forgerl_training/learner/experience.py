"""Gathering what one update learns from: resets, rollouts, and then advantages."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from accelerate.utils import gather_object

from forgerl import Record
from forgerl_training.errors import TrainingError
from forgerl_training.grpo import advantages
from forgerl_training.grpo.groups import Assignment, Round
from forgerl_training.grpo.samples import Sample, loss_terms
from forgerl_training.grpo.statistics import Outcome, describe
from forgerl_training.hooks import Hook, Session
from forgerl_training.learner.kept import records_of
from forgerl_training.sampling.vllm import VllmSampler

ATTEMPTS = 3
_REDRAWS = 8
"""How often an update draws new problems, if none of its episodes fits the context."""


@dataclass(frozen=True)
class Experience:
    samples: list[Sample]
    records: list[Record]
    """Of every rollout, in all processes."""
    row: dict[str, Any]


@dataclass(frozen=True)
class _Ahead:
    """A later update's rollouts, under way on another thread."""

    assignments: list[Assignment]
    played: Future[Round]
    staleness: int


class Collector:
    def __init__(self, session: Session, hooks: Sequence[Hook]) -> None:
        self._session = session
        self._hooks = hooks
        self._ahead: dict[int, _Ahead] = {}
        self._pool = ThreadPoolExecutor(max(1, session.config.vllm.overlap))

    def collect(self, step: int) -> Experience:
        session, config = self._session, self._session.config
        ahead = self._ahead.pop(step, None)
        mine = ahead.assignments if ahead else self._plan(step, config.groups * session.processes)
        started = ahead.played if ahead else None
        played = retry_rollouts(partial(self._play, session, mine, step), started)
        rounds, groups = [played], played.groups
        while not any(gather_object([bool(groups)])):
            if len(rounds) > _REDRAWS:
                raise TrainingError(
                    f"No episode of {len(rounds)} draws of problems fits `context`, which is "
                    f"{session.actor.context}. Raise --context, or use a lower level."
                )
            mine = self._plan(step, config.groups * session.processes, -len(rounds))
            rounds.append(retry_rollouts(partial(self._play, session, mine, step, -len(rounds))))
            groups = rounds[-1].groups
        for attempt in range(1, config.replace_flat_groups + 1):
            varied = [group for group in groups if not Outcome.of(group).flat]
            if not (flat := sum(gather_object([len(groups) - len(varied)]))):
                break
            rounds.append(self._play(session, self._plan(step, flat, attempt), step, attempt))
            # An outage leaves the flat groups in place.
            groups = varied + rounds[-1].groups or groups
        seen = [group for each in rounds for group in each.groups]

        samples = advantages.samples(groups, config.step_weight, config.min_reward_std)
        outcomes: list[Outcome] = gather_object([Outcome.of(group) for group in seen])
        by_hook: list[tuple[str | None, Round]] = [(None, each) for each in rounds]
        for hook in self._hooks:
            session.played = []
            samples += hook.samples(session, step, groups)
            by_hook += [(type(hook).__name__, each) for each in session.played]
            session.played = None
            hook.observe(session, step, outcomes)
        samples = [sample for sample in samples if loss_terms(sample.decision)]
        self._run_ahead(step)

        row = describe(outcomes) | {
            "dropped_groups": sum(gather_object([len(each.failures) for each in rounds])),
            "too_long": sum(gather_object([each.too_long for each in rounds])),
            "replaced_groups": len(outcomes) - sum(gather_object([len(groups)])),
            "samples": sum(gather_object([len(samples)])),
            "prompts": sum(
                gather_object([len({sample.decision.prompt_ids for sample in samples})])
            ),
            "staleness": ahead.staleness if ahead else 0,
            "server_seconds": sum(each.server_seconds for each in rounds),
        }
        return Experience(samples, records_of(session, step, by_hook, samples), row)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _plan(self, step: int, count: int, *attempt: int) -> list[Assignment]:
        """This process's share of `count` resets."""
        session = self._session
        start = None if attempt else (step - 1) * count
        planned = session.draw(count, session.key("update", step, *attempt), start)
        for hook in self._hooks:
            planned = hook.plan(session, step, planned)
        return planned[session.rank :: session.processes]

    @staticmethod
    def _play(session: Session, mine: list[Assignment], step: int, *attempt: int) -> Round:
        key = session.key("update", step, *attempt).fold(session.rank)
        return session.play(mine, session.config.group_size, key)

    def _run_ahead(self, step: int) -> None:
        """Start later updates' rollouts with the present weights, which the vLLM server keeps."""
        session, config = self._session, self._session.config
        sampler = session.actor.sampler
        for later in range(step + 1, min(step + config.vllm.overlap, config.steps) + 1):
            if later not in self._ahead and isinstance(sampler, VllmSampler):
                actor = copy(session.actor)
                actor.sampler = sampler.snapshot()
                mine = self._plan(later, config.groups * session.processes)
                played = self._pool.submit(self._play, replace(session, actor=actor), mine, later)
                self._ahead[later] = _Ahead(mine, played, later - step)


def retry_rollouts(attempt: Callable[[], Round], first: Future[Round] | None = None) -> Round:
    """Play until some group meets no outage. An outage ends the run; it is never a reward."""
    waited = 0.0
    for number in range(ATTEMPTS):
        played = first.result() if first and number == 0 else attempt()
        waited += played.server_seconds
        if any(gather_object([bool(played.groups or played.too_long)])):
            return replace(played, server_seconds=waited)
    reason = next(iter(gather_object(played.failures)), "Nothing was planned.")
    raise TrainingError(f"Every group failed, {ATTEMPTS} times over. {reason}")

"""What follows each optimizer step: the logs, the progress bar, guards and hooks."""

import math
import time
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from rich.progress import Progress

from forgerl_training.grpo.schedule import Timeline
from forgerl_training.hooks import Hook, Session
from forgerl_training.learner.experience import Experience
from forgerl_training.learner.guards import Guards
from forgerl_training.run_folder import METRICS, RECORDS, WARMUP

# Our names for what TRL logs at each optimizer step.
_FROM_TRL = {
    "loss": "loss",
    "grad_norm": "grad_norm",
    "learning_rate": "learning_rate",
    "entropy": "entropy",
    "kl": "kl",
    "clipped": "clip_ratio/region_mean",
}


def logs_of(hooks: Sequence[Hook]) -> list[str]:
    return [METRICS, WARMUP, RECORDS, *(log for hook in hooks for log in hook.logs)]


class Monitor:
    def __init__(self, session: Session, hooks: Sequence[Hook], progress: Progress) -> None:
        self._session = session
        self._hooks = hooks
        self._progress = progress
        self._timeline = Timeline(session.config)
        self._bar = progress.add_task("Starting", total=self._timeline.total)
        self._guards = Guards(session.config.patience)
        self._epochs: list[dict[str, float]] = []
        self._clocks = time.perf_counter(), time.process_time()
        self.problem: str | None = None

    def start(self, taken: int) -> None:
        self._progress.update(self._bar, completed=taken)
        for hook in self._hooks:
            hook.start(self._session, self._timeline.position(taken)[0])
        self._clocks = time.perf_counter(), time.process_time()

    def after_warmup_step(self, taken: int, logs: dict[str, float], server_seconds: float) -> bool:
        """Returns whether a checkpoint is due."""
        self._epochs.append(logs)
        row = {"step": taken, **self._measure(), "server_seconds": server_seconds}
        for hook in self._hooks:
            hook.after_warmup_step(self._session, row)
        self._keep(WARMUP, row)
        last = taken == self._timeline.supervised
        round_ends = taken % self._session.config.warmup.steps == 0
        self._show(taken, f"Warm-up {taken}: loss {logs['loss']:.3f}", round_ends)
        return last or round_ends

    def after_epoch(self, taken: int, logs: dict[str, float], experience: Experience) -> bool:
        """Returns whether a checkpoint is due."""
        self._epochs.append(logs)
        step, epoch = self._timeline.position(taken)
        if epoch:
            return False
        row = {"step": step, **self._measure(), **experience.row}
        for hook in self._hooks:
            hook.after_update(self._session, step, row)
        config, folder = self._session.config, self._session.folder
        if self._session.is_main:
            folder.rollouts.add(step, experience.records, config.rollouts_gib * 2**30)
            first = next(record for record in experience.records if record.success is not None)
            folder.append(RECORDS, first.model_dump(exclude_unset=True))
        self._keep(METRICS, row)
        self._show(taken, _status(row), True)
        return step == config.steps or step % config.save_every == 0

    def _measure(self) -> dict[str, float | None]:
        """Means over the optimizer steps since the last row, and the time that they took."""
        row: dict[str, float | None] = {}
        for name, source in _FROM_TRL.items():
            if values := [logs[source] for logs in self._epochs if logs.get(source) is not None]:
                row[name] = fmean(values) if all(map(math.isfinite, values)) else None
        self._epochs.clear()
        (wall, cpu), self._clocks = self._clocks, (time.perf_counter(), time.process_time())
        return row | {"seconds": self._clocks[0] - wall, "cpu_seconds": self._clocks[1] - cpu}

    def _keep(self, log: str, row: dict[str, Any]) -> None:
        if self._session.is_main:
            self._session.folder.append(log, row)
        self.problem = self._guards.check(row)

    def _show(self, taken: int, status: str, noteworthy: bool) -> None:
        self._progress.update(self._bar, completed=taken, description=status)
        if noteworthy and self._progress.disable:
            self._progress.console.print(status)


def _status(row: dict[str, Any]) -> str:
    """An update in one line, with whatever kept its episodes from showing what the model can do."""
    parts = [f"Update {row['step']}: reward {row['reward']:.2f}", f"success {row['success']:.0%}"]
    if row["cut_off"]:
        parts.append(f"{row['cut_off'] / row['replies']:.0%} of replies cut off (--max-tokens)")
    if row["too_long"]:
        parts.append(f"{row['too_long']} episodes too long (--context)")
    if row["dropped_groups"]:
        parts.append(f"{row['dropped_groups']} groups dropped")
    return ", ".join(parts)

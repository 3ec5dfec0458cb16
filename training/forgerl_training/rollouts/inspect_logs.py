"""Records as logs for Inspect's viewer. This needs the extra `view`.

A log is an update of a run, or a policy on an environment. A sample's id is its group or its
problem, and the group's members are its epochs.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from math import fsum
from pathlib import Path
from statistics import fmean

from inspect_ai.log import (
    EvalConfig,
    EvalDataset,
    EvalLog,
    EvalMetric,
    EvalResults,
    EvalSample,
    EvalScore,
    EvalSpec,
    EvalStats,
    write_eval_log,
)
from inspect_ai.scorer import Score
from inspect_ai.viewer import TaskSamplesColumn, TaskSamplesView, ViewerConfig

from forgerl import Record
from forgerl_training.rollouts.inspect_messages import first_prompt, messages_of
from forgerl_training.rollouts.labels import is_unconfirmed, problem_name
from forgerl_training.rollouts.sources import RecordFile

_MOST_SAMPLES = 2000
"""A longer file is cut into parts, between two problems, to bound the memory."""
_PREVIEW = 1024
"""Inspect's list of samples shows no more characters than this."""


class InspectLogs:
    def __init__(self, folder: Path) -> None:
        self.logs = 0
        self.episodes = 0
        self._folder = folder

    def add(self, file: RecordFile, records: Iterable[Record]) -> None:
        """Write the logs of one file, whose records each have a `problem`."""
        when = datetime.fromtimestamp(file.path.stat().st_mtime, UTC).isoformat()
        for number, part in enumerate(_parts(records), start=1):
            by_log: dict[tuple[str, str], list[Record]] = {}
            for record in part:
                by_log.setdefault(_task_and_model(file, record), []).append(record)
            for (task, model), some in by_log.items():
                task += f", part {number}" if number > 1 else ""
                self.logs, self.episodes = self.logs + 1, self.episodes + len(some)
                name = re.sub(r"[^A-Za-z0-9]+", "-", f"{self.logs:05d} {task}")[:100]
                write_eval_log(_log(task, model, some, when), self._folder / f"{name}.eval")


def _parts(records: Iterable[Record]) -> Iterator[list[Record]]:
    part: list[Record] = []
    for _, siblings in groupby(records, lambda record: record.problem):
        if len(part) >= _MOST_SAMPLES:
            yield part
            part = []
        part += siblings
    yield part


def _task_and_model(file: RecordFile, record: Record) -> tuple[str, str]:
    if file.update is not None:
        return ("held-out, " if file.held_out else "") + file.checkpoint, str(file.source)
    return str(record.params.get("env", "forge")), record.policy or str(file.source)


def _log(task: str, model: str, records: Sequence[Record], when: str) -> EvalLog:
    columns = _columns(records)
    names: dict[object, str] = {}
    epochs: Counter[str] = Counter()
    samples = []
    for at, record in enumerate(records):
        name = names.get(key := (record.update, record.group, record.problem))
        if name is None:
            name = names[key] = _sample_id(record, epochs)
        epochs[name] += 1
        scores = {c: Score(value=v[at]) for c, v in columns.items() if v[at] is not None}
        scores["return"].answer = " → ".join(step.reply for step in record.steps)[:_PREVIEW]
        samples.append(_sample(record, name, epochs[name], scores, when))
    shown = [TaskSamplesColumn(id="sampleId"), TaskSamplesColumn(id="epoch")]
    shown += [TaskSamplesColumn.score(column) for column in columns]
    shown += [TaskSamplesColumn(id="answer"), TaskSamplesColumn(id="input")]
    view = TaskSamplesView(name="Episodes", columns=shown, multiline=False)
    spec = EvalSpec(
        created=when,
        task=task,
        model=model,
        dataset=EvalDataset(samples=len(epochs), sample_ids=list(epochs)),
        config=EvalConfig(epochs=max(epochs.values())),
        # Otherwise a model's text is rendered as Markdown, with its links and images.
        viewer=ViewerConfig(trust_content=False, task_samples_view=view),
    )
    means = [
        EvalScore(name=c, scorer=c, metrics={"mean": EvalMetric(name="mean", value=fmean(known))})
        for c in ("return", "success")
        if (known := [value for value in columns[c] if value is not None])
    ]
    return EvalLog(
        status="success",
        eval=spec,
        results=EvalResults(
            total_samples=len(samples), completed_samples=len(samples), scores=means
        ),
        stats=EvalStats(started_at=when, completed_at=when),
        samples=samples,
    )


def _sample_id(record: Record, taken: Counter[str]) -> str:
    name = problem_name(record)
    if record.group is not None:
        name = f"group {record.group}{f' ({record.hook})' if record.hook else ''}: {name}"
    return f"{name} #{len(taken)}" if name in taken else name


def _sample(
    record: Record, name: str, epoch: int, scores: dict[str, Score], when: str
) -> EvalSample:
    labels = {"episode_id", "env_version", "params", "policy", "problem", "update", "group", "hook"}
    return EvalSample(
        id=name,
        epoch=epoch,
        input=first_prompt(record),
        target="",
        messages=list(messages_of(record)),
        scores=scores,
        metadata=record.model_dump(include=labels, exclude_none=True),
        started_at=when,
        completed_at=when,
    )


def _columns(records: Sequence[Record]) -> dict[str, list[float | None]]:
    """A value for each record. Marks that no record has are left out."""
    columns: dict[str, list[float | None]] = {
        "return": [record.total_reward for record in records],
        "success": [float(bool(record.success)) for record in records],
        "advantage": [_mean_advantage(record) for record in records],
        "turns": [len(record.steps) for record in records],
        "cut_off": [sum(step.cut_off for step in record.steps) for record in records],
        "unreadable": [sum(step.unreadable for step in record.steps) for record in records],
        "unfinished": [float(record.success is None) for record in records],
        "unconfirmed": [float(is_unconfirmed(record)) for record in records],
    }
    own = set(columns)
    columns = {c: v for c, v in columns.items() if any(v) or c in ("return", "success")}
    paid = [[step.rewards or {} for step in record.steps] for record in records]
    for name in sorted({name for steps in paid for rewards in steps for name in rewards}):
        totals = [fsum(rewards.get(name, 0.0) for rewards in steps) for steps in paid]
        columns[f"reward_{name}" if name in own else name] = list(totals)
    return {c: [v and round(v, 4) for v in values] for c, values in columns.items()}


def _mean_advantage(record: Record) -> float | None:
    known = [step.advantage for step in record.steps if step.advantage is not None]
    return fmean(known) if known else None

"""The journal, turned so that one probe problem can be followed through time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from forgerl_training.report.charts import Chart, chart, titled
from forgerl_training.report.logs import Attention, Changes, Checkpoint, Probe
from forgerl_training.report.reading import Run

_PARTS = {
    "premises": "premises",
    "question": "question",
    "reasoning": "own reasoning",
    "distractors": "distractors",
    "instructions": "instructions",
    "template": "chat template",
}
# In the order in which one outranks another.
_CHANGES = {
    "now_solved": "now solved",
    "now_failed": "now failed",
    "answered_differently": "answered differently",
}


@dataclass(frozen=True)
class Attempt:
    probe: Probe
    change: str | None


@dataclass
class History:
    """One probe problem."""

    first: Probe
    attempts: dict[Checkpoint, Attempt] = field(default_factory=dict)


@dataclass(frozen=True)
class Share:
    """The attention on one part of the prompt."""

    part: str
    tokens: float
    first: float
    latest: float


@dataclass(frozen=True)
class Gaze:
    """The attention over the probes of one environment."""

    chart: Chart
    shares: list[Share]


def histories(run: Run) -> list[History]:
    found: dict[str, History] = {}
    for entry in run.journal:
        changes = entry.changes or Changes()
        for probe in entry.probes:
            words = (word for key, word in _CHANGES.items() if probe.id in getattr(changes, key))
            history = found.setdefault(probe.id, History(probe))
            history.attempts[entry.checkpoint] = Attempt(probe, next(words, None))
    return list(found.values())


def gazes(run: Run, runs: Sequence[Run]) -> list[Gaze]:
    measured: dict[str, dict[str, list[Attention]]] = defaultdict(lambda: defaultdict(list))
    for entry in run.journal:
        for probe in entry.probes:
            if probe.attention:
                measured[probe.env][entry.checkpoint.label].append(probe.attention)
    return [
        gaze
        for env, moments in sorted(measured.items())
        for gaze in _gaze(titled(env, run, runs), moments)
    ]


def _gaze(title: str, moments: dict[str, list[Attention]]) -> list[Gaze]:
    latest = list(moments.values())[-1]
    lines, shares = {}, []
    for part, name in _PARTS.items():
        line = {when: fmean(a.mass.get(part, 0.0) for a in some) for when, some in moments.items()}
        masses = list(line.values())
        if any(masses):
            tokens = fmean(attention.tokens.get(part, 0) for attention in latest)
            shares.append(Share(name, tokens, masses[0], masses[-1]))
            # It holds most of the mass, and would flatten the other lines.
            if part != "template":
                lines[name] = line
    note = f"Mean over {len(latest)} probe{'s' * (len(latest) > 1)}."
    charts = chart(
        "attention", title, note, lines, axis="", percent=True, palette=[*_PARTS.values()]
    )
    return [Gaze(one, shares) for one in charts]

"""Success by environment and level: on held-out problems, and in the training episodes."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from forgerl_training.report.logs import Checkpoint, Evaluation, Means, Rate
from forgerl_training.report.reading import Run

_MOST_COLUMNS = 12
_TRAP_FIGURES = {
    "trap_detection": "traps named",
    "false_alarms": "false alarms",
    "trap_recovery": "recovered",
}


@dataclass(frozen=True)
class Cell:
    rate: Rate
    episodes: int | None = None


@dataclass(frozen=True)
class Row:
    name: str
    detail: str
    cells: list[Cell | None]
    lower_is_better: bool = False


@dataclass(frozen=True)
class HeatMap:
    columns: list[str]
    rows: list[Row]


@dataclass
class Skill:
    """One environment, level and variation, through the evaluations of one run."""

    run: Run
    env: str
    level: int
    detail: str
    model: dict[Checkpoint, Evaluation] = field(default_factory=dict)
    random: Evaluation | None = None

    @property
    def start(self) -> Evaluation | None:
        """The model before any training. None for a level that was first measured later."""
        line = self.model[min(self.model)]
        return line if line.stage == "start" else None

    @property
    def first(self) -> Evaluation | None:
        """What the change is measured from. None for a level measured once, after training."""
        line = self.model[min(self.model)]
        return line if len(self.model) > 1 or line.stage == "start" else None

    @property
    def latest(self) -> Evaluation | None:
        line = self.model[max(self.model)]
        return None if line.stage == "start" else line

    @property
    def warmed(self) -> Evaluation | None:
        """The end of the warm-up, unless that is the latest evaluation."""
        earlier = [self.model[checkpoint] for checkpoint in sorted(self.model)[:-1]]
        return next((line for line in reversed(earlier) if line.stage == "warmup"), None)

    @property
    def direction(self) -> int:
        """1 or -1 where the latest interval lies wholly above or below the first; else 0."""
        before = self.first.success_rate_interval if self.first else None
        after = self.latest.success_rate_interval if self.latest else None
        return (after[0] > before[1]) - (after[1] < before[0]) if before and after else 0


def held_out(run: Run) -> list[Skill]:
    variations: dict[str, list[dict[str, object]]] = defaultdict(list)
    for line in run.evaluations:
        if line.variation not in variations[line.env]:
            variations[line.env].append(line.variation)
    skills: dict[tuple[str, int, int], Skill] = {}
    for line in run.evaluations:
        others = variations[line.env]
        telling = [
            f"{key} {value if isinstance(value, str) else json.dumps(value)}"
            for key, value in line.variation.items()
            if any(other.get(key) != value for other in others)
        ]
        detail = ", ".join(
            [f"level {line.level}", *telling, *["not held out"] * (not line.held_out)]
        )
        place = (line.env, others.index(line.variation), line.level)
        skill = skills.setdefault(place, Skill(run, line.env, line.level, detail))
        if line.policy == "random":
            skill.random = line
        elif line.policy == "model":
            skill.model[line.checkpoint] = line
    return [skill for _, skill in sorted(skills.items()) if skill.model]


def held_out_map(skills: Sequence[Skill]) -> HeatMap | None:
    return _over_checkpoints(skills, {"success_rate": ""})


def trap_map(skills: Sequence[Skill]) -> HeatMap | None:
    return _over_checkpoints(skills, _TRAP_FIGURES)


def _over_checkpoints(skills: Sequence[Skill], figures: dict[str, str]) -> HeatMap | None:
    checkpoints = sorted({checkpoint for skill in skills for checkpoint in skill.model})
    baseline = any(skill.random for skill in skills)
    rows = []
    for skill in skills:
        lines = [skill.random] * baseline + [skill.model.get(point) for point in checkpoints]
        for figure, words in figures.items():
            cells = [_cell(line, figure) for line in lines]
            detail = f"{skill.detail}: {words}" if words else skill.detail
            if any(cells[baseline:]):
                rows.append(Row(skill.env, detail, cells, figure == "false_alarms"))
    columns = ["Random"] * baseline + [checkpoint.label for checkpoint in checkpoints]
    return HeatMap(columns, rows) if rows else None


def _cell(line: Evaluation | None, figure: str) -> Cell | None:
    if line is None or (rate := line.rate(figure)) is None:
        return None
    # A trap figure rests on only some of the episodes.
    return Cell(rate, line.episodes if figure == "success_rate" else None)


def training_map(run: Run) -> HeatMap | None:
    """The updates are pooled into spans of equal length."""
    length = math.ceil(max(run.taken, 1) / _MOST_COLUMNS)
    pools: dict[tuple[str, int], dict[int, list[Means]]] = defaultdict(lambda: defaultdict(list))
    for update in run.updates:
        for env, means in update.environments.items():
            for level, played in means.levels.items():
                pools[env, level][(update.step - 1) // length].append(played)
    spans = sorted({span for pool in pools.values() for span in pool})
    ends = [(span * length + 1, min((span + 1) * length, run.taken)) for span in spans]
    rows = [
        Row(env, f"level {level}", [_pooled(pool[span]) for span in spans])
        for (env, level), pool in sorted(pools.items())
    ]
    columns = [str(a) if a == b else f"{a}–{b}" for a, b in ends]
    return HeatMap(columns, rows) if rows else None


def _pooled(played: Iterable[Means]) -> Cell | None:
    known = [(m.success, m.episodes) for m in played if m.success is not None and m.episodes > 0]
    if not known:
        return None
    rates, counts = zip(*known, strict=True)
    return Cell(Rate(fmean(rates, counts), None), sum(counts))


def transfer_map(run: Run) -> HeatMap | None:
    if run.transfer is None:
        return None
    domains, episodes = run.transfer.domains, run.transfer.episodes
    rows = []
    for row in run.transfer.rows:
        rates = [row.cells[domain].rate() if domain in row.cells else None for domain in domains]
        cells = [Cell(rate, episodes) if rate else None for rate in rates]
        rows.append(Row((row.trained_on or "untrained").replace("_", " "), row.run or "", cells))
    return HeatMap([domain.replace("_", " ") for domain in domains], rows)

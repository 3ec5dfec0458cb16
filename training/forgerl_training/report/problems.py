"""The problems' pass rates over training: how they are spread, and single problems through time."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from forgerl_training.report.charts import Chart, Series, titled
from forgerl_training.report.kept import Rates
from forgerl_training.report.logs import Rate
from forgerl_training.report.reading import Run
from forgerl_training.report.skills import Cell, HeatMap, Row
from forgerl_training.rollouts.pass_rates import Problem, Tally
from forgerl_training.rollouts.sources import RecordFile

_MOST_BARS, _MOST_COLUMNS = 20, 12
# Which pass rates a band holds, and its colour.
_BANDS: dict[str, tuple[Callable[[float], bool], int]] = {
    "always solved": (lambda rate: rate == 1, 2),
    "half or more": (lambda rate: 0.5 <= rate < 1, 8),
    "under half": (lambda rate: 0 < rate < 0.5, 5),
    "never solved": (lambda rate: rate == 0, 7),
}


def bands(run: Run, runs: Sequence[Run]) -> list[Chart]:
    rates = run.kept.training
    spans = _spans([file for file in rates.files if file.checkpoint in rates.tallies], _MOST_BARS)
    pools = [sum((rates.tallies[f.checkpoint] for f in span), Counter[Tally]()) for span in spans]
    series = [
        Series(
            name,
            colour,
            [span[0].update or 0 for span in spans],
            [sum(n for t, n in pool.items() if holds(t.rate)) / pool.total() for pool in pools],
        )
        for name, (holds, colour) in _BANDS.items()
    ]
    note = "The share of an update's problems, by how many of their episodes succeeded."
    note += f" Each bar pools {len(spans[0])} updates." if spans and spans[0][1:] else ""
    title = titled("Pass rates", run, runs)
    return [Chart("pass_rates", title, note, series, "bars", percent=True)] if spans else []


def followed(rates: Rates) -> HeatMap | None:
    """A row for each problem, the most often solved first."""
    spans = _spans(rates.files, _MOST_COLUMNS)
    ordered = sorted(rates.followed, key=lambda problem: -problem.tally.rate)
    rows = []
    for problem in ordered:
        env, _, detail = problem.name.partition(", ")
        rows.append(Row(env, detail, [_cell(problem, span) for span in spans]))
    return HeatMap(list(map(_heading, spans)), rows) if rows else None


def _spans(files: Sequence[RecordFile], most: int) -> list[Sequence[RecordFile]]:
    length = math.ceil(len(files) / most) or 1
    return [files[start : start + length] for start in range(0, len(files), length)]


def _heading(span: Sequence[RecordFile]) -> str:
    names = {"start": "Start", "warmup": "Warm-up"}
    ends = (names.get(file.checkpoint, str(file.update)) for file in (span[0], span[-1]))
    return "–".join(dict.fromkeys(ends))


def _cell(problem: Problem, span: Sequence[RecordFile]) -> Cell | None:
    checkpoints = {file.checkpoint for file in span}
    tallies = [t for moment, t in problem.visits.items() if moment.checkpoint in checkpoints]
    if not tallies:
        return None
    tally = Tally.pooled(tallies)
    return Cell(Rate(tally.rate, None), tally.rollouts)

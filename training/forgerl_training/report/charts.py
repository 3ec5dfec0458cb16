"""The charts over time, as data. `static/report.js` hands them to Plotly."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean
from typing import Literal

from forgerl_training.report.logs import EnvironmentMeans
from forgerl_training.report.reading import Run

Points = Mapping[int, float | None] | Mapping[str, float | None]
_FEWEST_TO_SMOOTH, _WIDEST_WINDOW, _MOST_BARS = 20, 50, 120
# Title, note, and whether it is a share.
_HEALTH = {
    "entropy": ("Entropy", "Near 0, the model has stopped exploring.", False),
    "grad_norm": ("Gradient norm", "Before clipping.", False),
    "kl": ("KL divergence", "From the reference model.", False),
    "flat_groups": ("Flat groups", "All their episodes earned the same, and teach nothing.", True),
}
# Title, note, and where in an update each line's share is.
_SECOND_TRIES = {
    "critique": (
        "Self-critique",
        "Retries of failed attempts, after a critique.",
        {"earned more": "critique.improved", "succeeded": "critique.retry_success"},
    ),
    "twins": (
        "Twins",
        "Success on solved problems, and on the same told in another domain.",
        {"original": "twins.success", "twin": "twins.twin_success"},
    ),
}


@dataclass(frozen=True)
class Series:
    name: str
    colour: int
    x: list[int | str]
    y: list[float | None]
    trend: list[float | None] | None = None


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    note: str
    series: list[Series]
    kind: Literal["lines", "bars", "levels"] = "lines"
    percent: bool = False
    axis: str = "Update"

    @property
    def flat(self) -> bool:
        return all(len(set(series.y)) == 1 for series in self.series)


def chart(
    key: str,
    title: str,
    note: str,
    lines: Mapping[str, Points],
    kind: Literal["lines", "bars", "levels"] = "lines",
    *,
    percent: bool = False,
    axis: str = "Update",
    palette: Sequence[str] = (),
    smooth: bool = False,
) -> list[Chart]:
    """One chart, or none where nothing was measured. A name's place in `palette` is its colour."""
    lines = {name: line for name, line in lines.items() if set(line.values()) - {None}}
    longest = max(map(len, lines.values()), default=0)
    window = (
        min(longest // 10 + 1, _WIDEST_WINDOW) if smooth and longest >= _FEWEST_TO_SMOOTH else 0
    )
    series = [
        Series(
            name,
            (palette or list(lines)).index(name),
            list(line),
            list(line.values()),
            _trend(list(line.values()), window) if window else None,
        )
        for name, line in lines.items()
    ]
    note += f" The bold line is the mean of the last {window}." if window else ""
    return [Chart(key, title, note.strip(), series, kind, percent, axis)] if series else []


def _trend(values: Sequence[float | None], window: int) -> list[float | None]:
    spans = (values[max(0, end - window) : end] for end in range(1, len(values) + 1))
    known = ([value for value in span if value is not None] for span in spans)
    return [fmean(span) if span else None for span in known]


def _bars(
    key: str,
    title: str,
    note: str,
    run: Run,
    stacks: Mapping[str, Sequence[float]],
    palette: Sequence[str],
    percent: bool = False,
) -> list[Chart]:
    """`stacks` have a value for each update. A long run's bars would be thinner than a pixel."""
    size = math.ceil(len(run.updates) / _MOST_BARS) or 1
    starts = range(0, len(run.updates), size)
    pooled = {
        name: {run.updates[at].step: fmean(values[at : at + size]) for at in starts}
        for name, values in stacks.items()
    }
    note += f" Each bar pools {size} updates." if size > 1 else ""
    return chart(key, title, note, pooled, "bars", percent=percent, palette=palette)


def reward(runs: Sequence[Run]) -> list[Chart]:
    charts = _compared(runs, "reward", "Reward", "Mean return of an update's episodes.", False)
    charts += _compared(runs, "success", "Success", "The share of them that succeeded.", True)
    components = _by_size(update.rewards for run in runs for update in run.updates)
    for run in runs:
        parts = {
            name: [update.rewards.get(name, 0.0) for update in run.updates]
            for name in components
            if any(name in update.rewards for update in run.updates)
        }
        title = titled("Reward components", run, runs)
        note = "Mean per episode. They add up to the reward."
        charts += _bars("components", title, note, run, parts, components)
        if len(lines := _by_environment(run, lambda means: means.success)) > 1:
            title, palette = titled("Success by environment", run, runs), _environments(runs)
            charts += chart(
                "environments", title, "", lines, percent=True, palette=palette, smooth=True
            )
        for key, (title, note, places) in _SECOND_TRIES.items():
            lines = {
                name: {update.step: attrgetter(place)(update) for update in run.updates}
                for name, place in places.items()
            }
            charts += chart(key, titled(title, run, runs), note, lines, percent=True, smooth=True)
    return charts


def lost_replies(run: Run, runs: Sequence[Run]) -> list[Chart]:
    counted = [update for update in run.updates if update.replies]
    lines = {
        name: {u.step: n / u.replies for u in counted if (n := getattr(u, key)) is not None}
        for key, name in (("cut_off", "cut off"), ("unreadable", "unreadable"))
    }
    title = titled("Cut-off and unreadable replies", run, runs)
    note = "The share that ran out of tokens, and that held no move, answer or valid call."
    return chart("replies", title, note, lines, percent=True, smooth=True)


def curriculum(runs: Sequence[Run]) -> list[Chart]:
    charts, palette = [], _environments(runs)
    for run in runs:
        levels = _by_environment(run, _mean_level)
        note = "Mean level of the episodes played."
        charts += chart(
            "levels", titled("Level", run, runs), note, levels, "levels", palette=palette
        )
        note, shares = _mix(run)
        if len(shares) > 1:
            title, colours = titled("Mix", run, runs), [*palette, *shares]
            charts += _bars("mix", title, note, run, shares, colours, percent=True)
    return charts


def _mix(run: Run) -> tuple[str, dict[str, list[float]]]:
    """A mix that leans logs its chances, which say more than the few groups that were drawn."""
    if names := sorted({name for update in run.updates for name in update.mix}):
        chances = {name: [update.mix.get(name, 0.0) for update in run.updates] for name in names}
        return "Each environment's chance of being drawn.", chances
    unplayed = EnvironmentMeans()
    shares = {
        env: [u.environments.get(env, unplayed).episodes / (u.episodes or 1) for u in run.updates]
        for env in _environments([run])
    }
    return "Each environment's share of the episodes.", shares


def health(runs: Sequence[Run]) -> list[Chart]:
    charts = [one for key, row in _HEALTH.items() for one in _compared(runs, key, *row)]
    losses = {run.name: {line.step: line.loss for line in run.lessons} for run in runs}
    note = "Supervised steps before GRPO."
    return charts + chart(
        "warmup", "Warm-up loss", note, losses, axis="Step", palette=list(losses), smooth=True
    )


def titled(title: str, run: Run, runs: Sequence[Run]) -> str:
    return f"{title} · {run.name}" if len(runs) > 1 else title


def _compared(runs: Sequence[Run], key: str, title: str, note: str, percent: bool) -> list[Chart]:
    lines = {run.name: {line.step: getattr(line, key) for line in run.updates} for run in runs}
    return chart(key, title, note, lines, percent=percent, palette=list(lines), smooth=True)


def _by_environment(
    run: Run, measure: Callable[[EnvironmentMeans], float | None]
) -> dict[str, dict[int, float | None]]:
    return {
        env: {u.step: measure(u.environments[env]) for u in run.updates if env in u.environments}
        for env in _environments([run])
    }


def _mean_level(means: EnvironmentMeans) -> float | None:
    weights = [level.episodes for level in means.levels.values()]
    return fmean(list(means.levels), weights) if sum(weights) else None


def _environments(runs: Sequence[Run]) -> list[str]:
    return sorted({env for run in runs for update in run.updates for env in update.environments})


def _by_size(rewards: Iterable[Mapping[str, float]]) -> list[str]:
    """The names of the components, largest first."""
    sizes: dict[str, float] = defaultdict(float)
    for name, value in (item for some in rewards for item in some.items()):
        sizes[name] += abs(value)
    return sorted(sizes, key=lambda name: -sizes[name])

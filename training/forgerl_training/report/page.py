"""The HTML. The templates escape every value, so text from anyone stays text."""

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

import forgerl
from forgerl_training.report import charts, probes, problems, skills, trees
from forgerl_training.report.reading import Run
from forgerl_training.rollouts.labels import problem_name


def _number(value: float | None, digits: int = 2, sign: str = "") -> str:
    return "–" if value is None else f"{value:{sign}z,.{digits}f}".replace("-", "−")


def _percent(share: float | None, digits: int = 0) -> str:
    return "–" if share is None else _number(100 * share, digits) + "%"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _settings(run: Run) -> str:
    """Reports get passed around, and a server's address may hold a password."""
    return json.dumps(_without_urls(run.config), indent=2)


def _without_urls(section: object) -> object:
    if not isinstance(section, dict):
        return section
    return {key: _without_urls(value) for key, value in section.items() if key != "url"}


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    number=_number,
    percent=_percent,
    duration=_duration,
    settings=_settings,
    asdict=asdict,
    problem_name=problem_name,
    counted=lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
)


def render(runs: Sequence[Run]) -> str:
    scripts = [get_plotlyjs(), _static("report.js")]
    held_out = [skills.held_out(run) for run in runs]
    everyone = [skill for some in held_out for skill in some]
    return _TEMPLATES.get_template("report.html.jinja").render(
        runs=runs,
        skills=sorted(everyone, key=lambda skill: (skill.env, skill.level, skill.detail)),
        unevaluated=[run for run, some in zip(runs, held_out, strict=True) if not some],
        reward=charts.reward(runs),
        problem_charts=[
            chart
            for run in runs
            for chart in (*problems.bands(run, runs), *charts.lost_replies(run, runs))
        ],
        followed=problems.followed,
        curriculum=charts.curriculum(runs),
        health=charts.health(runs),
        held_out_maps=[skills.held_out_map(some) for some in held_out],
        training_maps=[skills.training_map(run) for run in runs],
        transfer_maps=[skills.transfer_map(run) for run in runs],
        trap_maps=[skills.trap_map(some) for some in held_out],
        gazes=[gaze for run in runs for gaze in probes.gazes(run, runs)],
        trees=[trees.trees(run) for run in runs],
        histories=[probes.histories(run) for run in runs],
        style=_static("report.css"),
        scripts=scripts,
        digests=[base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts],
        version=forgerl.__version__,
        written=datetime.now(UTC),
    )


def _static(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text(encoding="utf-8")

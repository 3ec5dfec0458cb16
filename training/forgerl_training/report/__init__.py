"""The cognitive map: what one or more runs have logged, as one HTML file. It needs no torch."""

import html
import logging
import os
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

from forgerl_training.errors import TrainingError
from forgerl_training.report.page import render
from forgerl_training.report.reading import read_runs
from forgerl_training.run_folder import RunFolder

__all__ = ["inline", "write_report"]

Place = str | os.PathLike[str] | RunFolder

_TITLE_END = "· ForgeRL cognitive map</title>".encode()
_HEAD_BYTES = 2**16


def write_report(
    runs: Place | Iterable[Place], output: str | os.PathLike[str] | None = None
) -> Path:
    """Write the report of a run, or the comparison of several, and return its path.

    `output` is an `.html` file or a folder, by default the first run's. In a folder the file is
    `report.html`, or `comparison.html` for several runs. A line that cannot be read is left out,
    and named on the page and in a logged warning. A folder that is no run raises `TrainingError`.
    """
    places = [runs] if isinstance(runs, str | os.PathLike | RunFolder) else runs
    folders = [place.path if isinstance(place, RunFolder) else Path(place) for place in places]
    if not folders:
        raise TrainingError("A report needs at least one run folder.")
    read = read_runs(folders)
    target = folders[0] if output is None else Path(output)
    if target.is_dir():
        target /= "report.html" if len(read) == 1 else "comparison.html"
    elif target.suffix.lower() not in (".html", ".htm"):
        raise TrainingError(f"The output {target} must end in .html, or be a folder that exists.")
    if target.exists() and not _is_replaceable(target):
        raise TrainingError(f"{target} exists and is no report. Choose another --output.")
    for run in (run for run in read if run.problems):
        more = f" So are {len(run.problems) - 1} more." if run.problems[1:] else ""
        logging.getLogger(__name__).warning("In %s, %s%s", run.name, run.problems[0], more)
    # A model's text may hold half a surrogate pair.
    _replace(target, render(read).encode("utf-8", "replace"))
    return target


def inline(report: Path) -> str:
    """A report as HTML for a notebook cell. The frame keeps its styles and scripts to itself."""
    page = html.escape(report.read_text(encoding="utf-8"))
    style = "width: 100%; height: 820px; border: 0"
    return (
        f'<iframe title="Report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
    )


def _is_replaceable(target: Path) -> bool:
    """Whether it is an earlier report, or empty."""
    with target.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return not head or _TITLE_END in head


def _replace(target: Path, content: bytes) -> None:
    """A browser that reloads meanwhile gets the old page or the new one."""
    draft = target.with_name(f".{uuid4().hex}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        advice = "Choose another place with --output."
        raise TrainingError(f"{target} cannot be written: {error.strerror}. {advice}") from None

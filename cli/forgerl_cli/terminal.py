"""Where output goes: results to standard output, progress to standard error."""

import sys

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_PIPED_WIDTH = 200


def results() -> Console:
    """Markup is off, because what we print quotes users and models."""
    return Console(
        markup=False, highlight=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH
    )


def progress() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=sys.stderr.isatty(),
        redirect_stdout=sys.stdout.isatty(),
    )

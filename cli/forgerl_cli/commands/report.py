"""`forgerl report`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="A run folder, or several to compare.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(help="An .html file, or a folder. By default, the first run's folder."),
    ] = None,
) -> None:
    """Write a run's report as one HTML file that works offline, and print its path.

    The run may still be going.
    """
    from forgerl_training.report import write_report

    print(write_report(runs, output))

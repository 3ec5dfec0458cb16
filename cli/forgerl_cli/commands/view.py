"""`forgerl view`."""

import signal
import socket
import sys
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from forgerl import Record
from forgerl_cli import options
from forgerl_envs.core.temporary import TemporaryFolder

_HOST, _USUAL_PORT = "127.0.0.1", 7575
_MOST_BYTES = 2 * 2**20
"""Of a run's compressed rollouts, unless `--updates` or `--search` is given."""


def command(
    sources: options.RecordSources,
    updates: options.Updates = None,
    search: Annotated[
        str, typer.Option(help="Only the episodes in which the model wrote this, in any case.")
    ] = "",
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, envvar="FORGERL_VIEW_PORT", help="Default: 7575, or a free one."
        ),
    ] = None,
    plugin: options.Plugins = None,
    dataset: options.Datasets = None,
    data_dir: options.DataDir = options.DATA_DIR,
    allow_unconfined: options.AllowUnconfined = False,
) -> None:
    """Read the rollouts of runs and evaluations in Inspect's viewer, on loopback."""
    from forgerl_cli.viewer_logs import write_logs
    from forgerl_envs.catalog.sources import Sources
    from forgerl_training.rollouts.sources import record_files, spread

    files = record_files(sources, options.updates(updates), held_out=True)
    shown = files if updates or search else spread(files, _MOST_BYTES)
    if len(shown) < len(files):
        note = f"this shows {len(shown)} of {len(files)} updates and evaluations, evenly spread."
        print(f"Note: {note} Choose others with --updates.", file=sys.stderr)
    _free_port(port)
    Sources(plugin or (), dataset or (), data_dir).load(for_records=True)
    for ending in (signal.SIGTERM, signal.SIGHUP):  # So that the logs are removed.
        signal.signal(ending, signal.default_int_handler)
    with TemporaryFolder("forgerl-view-") as folder:
        logs = write_logs(shown, folder, allow_unconfined, partial(_says, search.casefold()))
        if not logs.episodes:
            raise typer.BadParameter(f"no reply holds {search!r}.", param_hint="--search")
        from inspect_ai import view

        port = _free_port(port)
        print(f"{logs.episodes:,} episodes at http://{_HOST}:{port}", flush=True)
        try:
            view(str(folder), host=_HOST, port=port, trust_content=False)
        except* KeyboardInterrupt:  # Inspect's task group wraps it.
            print("Stopped.", file=sys.stderr)


def _says(text: str, record: Record) -> bool:
    said = (part for step in record.steps for part in (step.text, step.written or ""))
    return not text or any(text in part.casefold() for part in said)


def _free_port(wanted: int | None) -> int:
    """Given a port that is taken, Inspect would end the viewer that holds it."""
    for port in (_USUAL_PORT, 0) if wanted is None else (wanted,):
        with suppress(OSError), socket.create_server((_HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise typer.BadParameter(f"{wanted} is taken, or not yours to use.", param_hint="--port")

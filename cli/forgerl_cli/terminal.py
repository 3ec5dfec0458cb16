"""Where output goes: results to standard output, progress to standard error."""

import atexit
import ctypes
import json
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

if TYPE_CHECKING:
    from forgerl import EnvInfo

_PIPED_WIDTH = 200
_STDOUT, _STDERR = 1, 2
reservation = ExitStack()
"""Closing it gives standard output back."""


def _reserve_stdout(wanted: bool) -> bool:
    """Send standard output to standard error until `print_json`.

    Libraries such as Unsloth print banners, and so may plugins. The descriptor is redirected as
    well as `sys.stdout`, for native code and child processes.
    """
    if wanted:
        saved = os.dup(_STDOUT)
        reservation.callback(os.close, saved)
        reservation.callback(os.dup2, saved, _STDOUT)
        reservation.callback(sys.stdout.flush)
        reservation.callback(ctypes.CDLL(None).fflush, None)  # C has a buffer of its own.
        os.dup2(_STDERR, _STDOUT)
        reservation.enter_context(redirect_stdout(sys.stderr))
    return wanted


Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object.", callback=_reserve_stdout)
]


def print_json(result: Any, **long_lists: Iterable[Any]) -> None:
    """The only output of a command with the `Json` flag.

    `long_lists` are further keys of the result, whose items are written as they come.
    """
    reservation.close()
    text = json.dumps(result, indent=2)
    print(text.removesuffix("\n}") if long_lists else text, end="")
    for name, items in long_lists.items():
        print(f',\n  "{name}": [', end="")
        for number, item in enumerate(items):
            print("," * bool(number), json.dumps(item), sep="\n    ", end="")
        print("\n  ]", end="")
    print("\n}" if long_lists else "", flush=True)
    atexit.register(os.dup2, _STDERR, _STDOUT)  # Runs before the libraries' own exit handlers.


def print_previews(served: Iterable["EnvInfo"], file: TextIO | None = None) -> None:
    """Each data set's first row as the model will see it, and its unused columns."""
    for info in served:
        if preview := getattr(info, "preview", None):
            print(preview, end="\n\n", file=file, flush=True)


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

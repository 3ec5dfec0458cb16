"""`forgerl init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

_NEXT = (
    "python -m pytest",
    "forgerl audit --plugin arena.py --env largest",
    "forgerl train config.yaml",
    "forgerl report runs/first",
)


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it is missing.")],
) -> None:
    """Write a starter project: a config, a small arena with its test, and a conda environment."""
    from forgerl_training.starter import write_starter

    for file in write_starter(folder):
        print(f"Wrote {file}")
    print("\nNext:", f"cd {shlex.quote(str(folder))}", *_NEXT, sep="\n  ")

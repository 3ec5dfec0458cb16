"""Flags that several commands share."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

Url = Annotated[str | None, typer.Option(help="A running server. Default: start one on loopback.")]
Token = Annotated[str | None, typer.Option(help="The server's token.")]
Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", help="A file or module that defines environments. May be repeated."),
]
Datasets = Annotated[
    list[str] | None,
    typer.Option(
        "--dataset", metavar="NAME=SOURCE", help="A data set, served as data/NAME. May be repeated."
    ),
]
DataDir = Annotated[Path, typer.Option(help="Where curricula and added repositories are kept.")]
DATA_DIR = Path(".forgerl")
RecordSources = Annotated[
    list[Path], typer.Argument(metavar="SOURCE...", help="Run folders, or files of records.")
]
Updates = Annotated[
    list[str] | None, typer.Option(help="Of a run, only these. Such as 40, 1,40 or 31-40.")
]
Problems = Annotated[
    Path | None, typer.Option(help="Play just these: a file from `forgerl problems --output`.")
]
AllowUnconfined = Annotated[
    bool, typer.Option("--allow-unconfined", help="Run model-written code with no isolation.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A reset parameter. May be repeated."),
]


def reset_params(assignments: list[str] | None) -> dict[str, Any]:
    """`KEY=VALUE` pairs, each value JSON or else text. `reward.step_cost=0` sets a nested key."""
    params: dict[str, Any] = {}
    for assignment in assignments or ():
        path, equals, text = assignment.partition("=")
        if not equals or not path.strip():
            raise typer.BadParameter(f"{assignment!r} is not KEY=VALUE.", param_hint="--set")
        *parents, key = path.strip().split(".")
        target = params
        for parent in parents:
            if not isinstance(target.get(parent), dict):
                target[parent] = {}
            target = target[parent]
        try:
            target[key] = json.loads(text)
        except ValueError:
            target[key] = text
    return params


def names(values: list[str] | None) -> list[str]:
    """From a flag that may be repeated, or hold several with commas between."""
    found = (name.strip() for value in values or () for name in value.split(","))
    return list(dict.fromkeys(filter(None, found)))


def levels(values: list[str] | None) -> list[int]:
    return _numbers(values, "--level", range(1, 1000))


def updates(values: list[str] | None) -> set[int] | None:
    """None stands for all. Update 0 is the evaluations before the first."""
    return set(_numbers(values, "--updates", range(10**6))) or None


def _numbers(values: list[str] | None, flag: str, allowed: range) -> list[int]:
    """From `2`, `1,3` or `1-5`."""
    found: list[int] = []
    for name in names(values):
        span = re.fullmatch(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?", name)
        if not (span and allowed.start <= int(span[1]) <= int(span[2] or span[1]) < allowed.stop):
            raise typer.BadParameter(f"{name!r} is not like 2, 1,3 or 1-5.", param_hint=flag)
        found += range(int(span[1]), int(span[2] or span[1]) + 1)
    return list(dict.fromkeys(found))

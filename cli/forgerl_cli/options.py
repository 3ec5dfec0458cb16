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
    """From `2`, `1,3` or `1-5`."""
    found: list[int] = []
    for name in names(values):
        span = re.fullmatch(r"(\d{1,3})(?:\s*-\s*(\d{1,3}))?", name)
        if span is None or not 1 <= int(span[1]) <= int(span[2] or span[1]):
            raise typer.BadParameter(f"{name!r} is not like 2, 1,3 or 1-5.", param_hint="--level")
        found += range(int(span[1]), int(span[2] or span[1]) + 1)
    return list(dict.fromkeys(found))

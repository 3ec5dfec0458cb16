"""`forgerl repo`."""

import asyncio
import re
import shutil
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forgerl_cli import options, terminal

if TYPE_CHECKING:
    from forgerl_envs.core.runner import RunnerSettings
    from forgerl_envs.repo.adding import Added

app = typer.Typer(help="Turn Python repositories into coding environments.", no_args_is_help=True)

Fetch = Callable[[], Mapping[str, bytes]]
_NAMED = 10


@app.command()
def add(
    source: Annotated[
        str | None, typer.Argument(help="A folder, an sdist, or a Git URL with an optional @REF.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Default: the package's name.")] = None,
    python: Annotated[
        str | None,
        typer.Option(
            help="An interpreter or virtual environment with pytest and the dependencies."
        ),
    ] = None,
    starter: Annotated[
        bool, typer.Option("--starter", help="Add the starter set, from your package index.")
    ] = False,
    data_dir: options.DataDir = options.DATA_DIR,
    workers: Annotated[int | None, typer.Option(min=1, help="Default: one a core.")] = None,
    allow_unconfined: Annotated[
        bool, typer.Option("--allow-unconfined", help="Run its code even with no isolation.")
    ] = False,
) -> None:
    """Make tasks from a repository with a pytest suite, to be served as repo/NAME."""
    from forgerl_envs.core.runner import RunnerSettings, usable_cores
    from forgerl_envs.repo import fetching, layout

    if starter == (source is not None) or (starter and name):
        raise typer.BadParameter("Give either a SOURCE, with --name if you like, or --starter.")
    repositories = _repositories(data_dir)
    wanted: dict[str, Fetch] = {}
    if source is None:
        from forgerl_envs.repo.starter import PACKAGES, download

        absent = (n for n in PACKAGES if not (repositories / n / "manifest.json").exists())
        wanted = {n: partial(download, n) for n in absent}
        if present := len(PACKAGES) - len(wanted):
            print(f"{present} of the {len(PACKAGES)} starter packages are already there.")
    else:
        ignored: list[str] = []
        files = fetching.fetch(source, ignored.append)
        if ignored:
            print(f"Left out, since Git ignores them: {_some(ignored)}")
        name = name or layout.describe_package(files, _stem(source)).name
        wanted = {name.removeprefix("repo/"): lambda: files}
    settings = RunnerSettings(workers or usable_cores(), allow_unconfined=allow_unconfined)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up.
    asyncio.run(_add_each(wanted, repositories, _interpreter(python), settings))


async def _add_each(
    wanted: Mapping[str, Fetch], repositories: Path, python: str | None, settings: "RunnerSettings"
) -> None:
    """One that fails does not stop the others."""
    from forgerl_envs.core.errors import EpisodeError, RequestError
    from forgerl_envs.core.runner import Runner
    from forgerl_envs.repo.adding import add_repository

    turns = asyncio.Semaphore(settings.workers + 1)
    failures: list[str] = []

    async def add_one(name: str, fetch: Fetch) -> int:
        async with turns:
            row = bar.add_task(f"{name}: fetching", total=None)

            def show(stage: str, done: int, total: int) -> None:
                bar.update(row, description=f"{name}: {stage}", completed=done, total=total)

            try:
                files = await asyncio.to_thread(fetch)
                added = await add_repository(runner, files, repositories, name, python, show)
            except EpisodeError as error:
                failures.append(f"{name} was not added. {error.message}")
                return 0
            finally:
                bar.remove_task(row)
            print(_summary(added), flush=True)
            return sum(added.manifest.tasks.values())

    async with Runner(settings) as runner:
        with terminal.progress() as bar:
            counts = await asyncio.gather(*(add_one(*each) for each in wanted.items()))
    if len(wanted) > 1:
        print(f"In all: {sum(counts):,} tasks from {len(wanted) - len(failures)} repositories.")
    if failures:
        raise RequestError("bad_repository", " ".join(failures))


def _summary(added: "Added") -> str:
    made = added.manifest
    kinds = ", ".join(f"{made.tasks.get(kind, 0):,} {kind}" for kind in ("implement", "repair"))
    lines = [
        f"repo/{added.name}: {sum(made.tasks.values()):,} tasks ({kinds}) from "
        f"{made.functions:,} functions and {made.tests:,} tests"
    ]
    for what, reasons in (("tests", added.tests_left_out), ("functions", added.functions_left_out)):
        lines += [f"  left out, {what} that {why}: {count:,}" for why, count in reasons.items()]
    if added.copies:
        lines.append(f"  left out, files that hold a solution: {_some(sorted(added.copies))}")
    lines += [f"  left out: {path} ({why})" for path, why in added.files_left_out.items()]
    if any("No module named" in why for why in added.files_left_out.values()):
        lines.append("  To use those files, give --python an environment with what they import.")
    return "\n".join(lines)


def _some(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
    return ", ".join(paths[:_NAMED]) + more


@app.command("list")
def list_(data_dir: options.DataDir = options.DATA_DIR) -> None:
    """Show the repositories that were added, and name any that is damaged."""
    from rich.table import Table

    from forgerl_envs.core.errors import EpisodeError
    from forgerl_envs.repo import storage

    headings = ("Environment", "Package", "Version", "Implement", "Repair", "Functions", "Tests")
    table = Table(*headings, box=None, pad_edge=False)
    for folder in storage.folders(_repositories(data_dir)):
        try:
            made = storage.read_manifest(folder)
            storage.load(folder, made.version)
        except EpisodeError as error:
            print(f"repo/{folder.name} cannot be played. {error.message}", file=sys.stderr)
            continue
        tasks = (made.tasks.get(kind, 0) for kind in ("implement", "repair"))
        counts = (f"{count:,}" for count in (*tasks, made.functions, made.tests))
        table.add_row(f"repo/{folder.name}", made.package, made.version, *counts)
    empty = f"There is no repository in {data_dir}. Add one with `forgerl repo add`."
    terminal.results().print(table if table.rows else empty)


@app.command()
def remove(name: str, data_dir: options.DataDir = options.DATA_DIR) -> None:
    """Delete a repository's tasks. Its source is not touched."""
    from forgerl_envs.repo import storage

    storage.remove(_repositories(data_dir), name)
    print(f"Removed repo/{name.removeprefix('repo/')}.")


def _repositories(data_dir: Path) -> Path:
    from forgerl_envs.catalog.sources import REPOSITORIES

    return data_dir / REPOSITORIES


def _stem(source: str) -> str:
    last = Path(source).resolve().name.partition("@")[0]
    return re.sub(r"[^\w.-]+", "-", re.sub(r"(\.git|\.tar\.\w+|\.tgz|\.zip)$", "", last))


def _interpreter(python: str | None) -> str | None:
    """A virtual environment's interpreter is a link, which must not be resolved."""
    if python is None:
        return None
    path = Path(shutil.which(python) or python).expanduser().absolute()
    return str(path / "bin/python" if path.is_dir() else path)

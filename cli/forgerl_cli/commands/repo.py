"""`forgerl repo`."""

import asyncio
import re
import shutil
import signal
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from forgerl_cli import options, repo_summary, terminal

if TYPE_CHECKING:
    from forgerl_envs.core.runner import RunnerSettings
    from forgerl_envs.repo.adding import Source

app = typer.Typer(help="Turn Python repositories into coding environments.", no_args_is_help=True)

Fetch = Callable[[], "Source"]


@app.command()
def add(
    source: Annotated[
        str | None, typer.Argument(help="A folder, an sdist, or a Git URL with an optional @REF.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Default: the package's name.")] = None,
    commits: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="Try this many of the newest commits that change both tests and source. "
            "Default: 300, or none with --instances.",
        ),
    ] = None,
    instances: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Rows in SWE-bench's layout, to validate."),
    ] = None,
    python: Annotated[
        str | None,
        typer.Option(
            help="An interpreter or virtual environment with pytest and the dependencies. "
            "Default: they are installed from wheels."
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
    from forgerl_envs.repo.adding import COMMITS, Source
    from forgerl_envs.repo.commits.history import open_history

    if starter == (source is not None) or (starter and (name or commits or instances)):
        raise typer.BadParameter("Give either a SOURCE, with its flags if you like, or --starter.")
    repositories = _repositories(data_dir)
    settings = RunnerSettings(workers or usable_cores(), allow_unconfined=allow_unconfined)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up.
    with ExitStack() as stack:
        if source is None:
            wanted = _starter_set(repositories)
        else:
            rows = _read_instances(instances) if instances else []
            ignored: list[str] = []
            files = fetching.fetch(source, ignored.append)
            if ignored:
                print(f"Left out, since Git ignores them: {repo_summary.some(ignored)}")
            most = commits if commits is not None else 0 if rows else COMMITS
            history = stack.enter_context(open_history(source)) if most or rows else None
            if commits and not history:
                message = "it needs a history: give a clone's top folder, or its URL."
                raise typer.BadParameter(message, param_hint="--commits")
            name = name or layout.describe_package(files, _stem(source)).name
            wanted = {name.removeprefix("repo/"): partial(Source, files, history, most, rows)}
        asyncio.run(_add_each(wanted, repositories, _interpreter(python), settings))


def _starter_set(repositories: Path) -> dict[str, Fetch]:
    from forgerl_envs.repo.adding import Source
    from forgerl_envs.repo.starter import HELD_OUT, PACKAGES, download

    def fetch(name: str) -> Source:
        return Source(download(name), split=HELD_OUT.get(name, "train"))

    absent = [name for name in PACKAGES if not (repositories / name / "manifest.json").exists()]
    if present := len(PACKAGES) - len(absent):
        print(f"{present} of the {len(PACKAGES)} starter packages are already there.")
    return {name: partial(fetch, name) for name in absent}


def _read_instances(path: Path) -> Sequence[Mapping[str, str]]:
    from forgerl_envs.core.errors import RequestError
    from forgerl_envs.data.formats import read_records
    from forgerl_envs.data.record import Fault
    from forgerl_envs.repo.commits.instances import COLUMNS, check_rows

    rows = []
    for place, row in read_records(path, lambda cells: len(set(cells) & set(COLUMNS))):
        where = f"{path}, line {place}" if place > 0 else f"{path}, row {-place}"
        if isinstance(row, Fault):
            raise RequestError("bad_repository", f"{where}: {row.reason}.")
        rows.append((where, row))
    return check_rows(rows)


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
                source = await asyncio.to_thread(fetch)
                added = await add_repository(runner, source, repositories, name, python, show)
            except EpisodeError as error:
                failures.append(f"{name} was not added. {error.message}")
                return 0
            finally:
                bar.remove_task(row)
            print(repo_summary.describe(added, repositories / name), flush=True)
            return sum(added.manifest.tasks.values())

    async with Runner(settings) as runner:
        with terminal.progress() as bar:
            counts = await asyncio.gather(*(add_one(*each) for each in wanted.items()))
    if len(wanted) > 1:
        print(f"In all: {sum(counts):,} tasks from {len(wanted) - len(failures)} repositories.")
    if failures:
        raise RequestError("bad_repository", " ".join(failures))


@app.command("list")
def list_(data_dir: options.DataDir = options.DATA_DIR) -> None:
    """Show the repositories that were added, and name any that is damaged."""
    from rich.table import Table

    from forgerl_envs.core.errors import EpisodeError
    from forgerl_envs.repo import storage
    from forgerl_envs.repo.stored import StoredRepository

    kinds, splits = ("commit", "implement", "repair"), ("train", "validation", "test")
    headings = ("Environment", "Version", *map(str.title, (*kinds, *splits)), "Split by")
    table = Table(*headings, box=None, pad_edge=False)
    for folder in storage.folders(_repositories(data_dir)):
        try:
            stored = StoredRepository(folder)
            stored.verify()
        except EpisodeError as error:
            print(f"repo/{folder.name} cannot be played. {error.message}", file=sys.stderr)
            continue
        made, sizes = stored.manifest, stored.sizes()["rows"]
        counts = (*(made.tasks.get(kind, 0) for kind in kinds), *map(sizes.get, splits))
        table.add_row(
            f"repo/{folder.name}", made.version, *map("{:,}".format, counts), made.split_by
        )
    empty = f"There is no repository in {data_dir}. Add one with `forgerl repo add`."
    terminal.results().print(table if table.rows else empty)


@app.command()
def export(
    name: str,
    output: Annotated[Path, typer.Option(help="A new or empty folder.")],
    split: Annotated[
        Literal["train", "validation", "test"] | None, typer.Option(help="Default: all.")
    ] = None,
    task_kind: Annotated[
        Literal["commit", "implement", "repair"] | None, typer.Option(help="Default: all.")
    ] = None,
    task: Annotated[list[str] | None, typer.Option(help="A task's id. Repeat it for more.")] = None,
    data_dir: options.DataDir = options.DATA_DIR,
) -> None:
    """Write a repository's tasks in Harbor's format, with a folder for each split."""
    from forgerl_envs.core.errors import RequestError
    from forgerl_envs.repo import Repository, storage
    from forgerl_envs.repo.harbor import export_tasks

    env = Repository(storage.find(_repositories(data_dir), name))
    tasks = env.stored.tasks
    named = map(tasks.find, dict.fromkeys(task)) if task else tasks.entries
    chosen = [e for e in named if split in (None, e.split) and task_kind in (None, e.task.kind)]
    if not chosen:
        raise RequestError("no_tasks", f"{env.name} has no such task. See `forgerl repo list`.")
    with terminal.progress() as bar:
        asyncio.run(export_tasks(env, bar.track(chosen, description=env.name), output))
    for each, count in Counter(entry.split for entry in chosen).items():
        print(f"Wrote {count:,} task{'s' * (count > 1)} to {output / each}.")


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

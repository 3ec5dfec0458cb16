"""`forgerl transfer`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from forgerl_cli import options, terminal


def command(
    runs: Annotated[list[Path], typer.Argument(help="Run folders: a row each.")],
    env: Annotated[
        str | None, typer.Option(help="Default: the first with domains in the first run's mix.")
    ] = None,
    level: Annotated[int | None, typer.Option(min=1, help="Default: where training began.")] = None,
    domain: Annotated[
        list[str] | None, typer.Option(help="One or several: a column each. Default: all.")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, help="Seeds for each cell.")] = 100,
    split: Annotated[str, typer.Option(help="train, validation or test.")] = "test",
    baseline: Annotated[bool, typer.Option(help="Add a row for the untrained model.")] = True,
    set_: options.Set = None,
    url: options.Url = None,
    token: options.Token = None,
    plugin: options.Plugins = None,
    as_json: terminal.Json = False,
) -> None:
    """Measure runs in every domain, and write the matrix to each run's transfer.json."""
    from forgerl_training.local_server import connect
    from forgerl_training.run_folder import TRANSFER, RunFolder
    from forgerl_training.trained import transfer

    params = options.reset_params(set_)
    for name in params.keys() & {"env", "domain", "split", "seed"}:
        raise typer.BadParameter(f"this command sets {name!r} itself.", param_hint="--set")
    configs = transfer.read_runs(runs)
    first = configs[runs[0]]
    plugins = list(dict.fromkeys([*first.plugins, *(plugin or ())]))
    with connect(url, token, plugins=plugins) as client, terminal.progress() as bar:
        domains = options.names(domain)
        trial = transfer.design(first, client.envs(), env, level, split, episodes, domains, params)
        client.reset(**trial.resets(trial.domains[0])[0]).close()  # Refused before a model loads.
        total = (len(configs) + baseline) * len(trial.domains) * episodes
        task = bar.add_task("episodes", total=total)
        matrix = transfer.measure(client, trial, configs, baseline, lambda _: bar.advance(task))
    for path in configs:
        RunFolder(path).write(TRANSFER, matrix)
    if as_json:
        terminal.print_json(matrix)
    else:
        _print_table(matrix)


def _print_table(matrix: dict[str, Any]) -> None:
    from rich import box
    from rich.table import Table

    caption = "{env} level {level}: success on {episodes} {split} seeds, with 95% intervals"
    table = Table(box=box.SIMPLE_HEAD, caption=caption.format_map(matrix))
    table.add_column("trained on", overflow="fold")
    for domain in matrix["domains"]:
        table.add_column(domain.replace("_", " "), justify="right")
    for row in matrix["rows"]:
        cells = [_cell(row["cells"][domain]) for domain in matrix["domains"]]
        table.add_row(f"{row['trained_on']}\n{Path(row['run']).name}", *cells)
    terminal.results().print(table)


def _cell(cell: dict[str, Any]) -> str:
    low, high = cell["success_rate_interval"]
    return f"{cell['success_rate']:.0%}\n[{100 * low:.0f}, {100 * high:.0f}]"

"""`forgerl problems`."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from forgerl_cli import options, outputs, terminal
from forgerl_envs.core.errors import RequestError


def command(
    sources: options.RecordSources,
    min_pass: Annotated[
        float, typer.Option(min=0, max=1, help="Keep the problems with at least this pass rate.")
    ] = 0.0,
    max_pass: Annotated[float, typer.Option(min=0, max=1, help="And with at most this.")] = 1.0,
    output: Annotated[
        Path | None, typer.Option(help="A new file for them, which train and eval can play.")
    ] = None,
    as_json: terminal.Json = False,
    updates: options.Updates = None,
    plugin: options.Plugins = None,
    dataset: options.Datasets = None,
    data_dir: options.DataDir = options.DATA_DIR,
) -> None:
    """Give each problem's pass rate, pass@k, and what changed between two policies or updates."""
    from forgerl_cli import problem_tables
    from forgerl_envs.catalog.sources import Sources
    from forgerl_training.rollouts.older import OlderRecords
    from forgerl_training.rollouts.overview import Overview
    from forgerl_training.rollouts.pass_rates import PassRates, Problem
    from forgerl_training.rollouts.sources import record_files

    if not min_pass <= max_pass:
        raise typer.BadParameter(f"it is above --max-pass, {max_pass}.", param_hint="--min-pass")
    if output:
        outputs.require_free(output)
    files = record_files(sources, options.updates(updates))
    Sources(plugin or (), dataset or (), data_dir).load(for_records=True)
    with closing(PassRates()) as rates:
        with OlderRecords() as older, terminal.progress() as bar:
            for file in bar.track(files, description="files"):
                for record in file.records():
                    rates.add(file, older.with_problem(record))
        notes = list(problem_tables.notes(rates, older))
        if not rates.players:
            raise RequestError("no_records", " ".join(["There is no episode to count.", *notes]))

        def selected() -> Iterator[Problem]:
            return (problem for problem in rates if min_pass <= problem.tally.rate <= max_pass)

        overview = Overview(rates)
        summary = overview.summary() | {"selected": sum(1 for _ in selected())}
        if output and not summary["selected"]:
            raise RequestError(
                "no_problems",
                f"No problem has a pass rate from {min_pass:g} to {max_pass:g}, so nothing was "
                f"written. Of {summary['distinct_problems']:,}, {summary['never_solved']:,} were "
                f"never solved and {summary['always_solved']:,} always. Rates in between need "
                "several plays of each, as with `forgerl eval --samples 8 --temperature 1`.",
            )
        if output:
            with outputs.drafted(output) as draft, draft.open("w", encoding="utf-8") as stream:
                stream.writelines(f"{json.dumps(overview.describe(p))}\n" for p in selected())
        if as_json:
            terminal.print_json(summary, problems=map(overview.describe, selected()))
        else:
            problem_tables.print_results(summary, overview, selected)
            if output:
                print(f"Wrote {summary['selected']:,} problems to {output}.")
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)

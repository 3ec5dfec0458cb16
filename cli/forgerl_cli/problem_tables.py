"""The tables and notes that `forgerl problems` prints."""

from collections.abc import Callable, Iterator, Mapping
from heapq import nlargest, nsmallest
from typing import Any

from rich import box
from rich.table import Table

from forgerl_cli import terminal
from forgerl_training.rollouts.older import OlderRecords
from forgerl_training.rollouts.overview import Overview
from forgerl_training.rollouts.pass_rates import PassRates, Problem, Tally

Summary = Mapping[str, Any]
Selection = Callable[[], Iterator[Problem]]

_MOST_ROWS, _EVERY_K_UP_TO = 20, 16
_KINDS = {
    "newly_solved": "newly solved",
    "rose": "rose",
    "unchanged": "unchanged",
    "fell": "fell",
    "no_longer_solved": "no longer solved",
}


def print_results(summary: Summary, overview: Overview, selected: Selection) -> None:
    tables = [_policies(summary), _pass_at_k(summary), _problems(summary, overview, selected)]
    if changes := summary["changes"]:
        tables.append(_changes(changes, overview, selected))
    for table in tables:
        if table.row_count:
            terminal.results().print(table)
    if changes:
        counts = ", ".join(f"{changes[kind]:,} {words}" for kind, words in _KINDS.items())
        print(f"From {changes['before']} to {changes['after']}: {counts}.")


def notes(rates: PassRates, older: OlderRecords) -> Iterator[str]:
    for reason, count in rates.left_out.items():
        yield f"{count:,} episodes are left out: {reason}."
    if rates.too_long:
        yield f"{rates.too_long:,} episodes outgrew the model's context, and count as unsolved."
    if older.incomplete:
        yield (
            f"{older.incomplete:,} records of format 1 do not run here, so each of their seeds "
            f"counts as a problem. {older.cause}"
        )


def _table(first: str, *figures: str, title: str | None = None) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD, title=title, title_justify="left", min_width=len(title or "")
    )
    table.add_column(first, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _policies(summary: Summary) -> Table:
    table = _table("policy", "problems", "rollouts", "pass rate", "never solved", "always solved")
    for row in summary["policies"]:
        low, high = row["pass_rate_interval"]
        table.add_row(
            row["policy"],
            *(f"{row[name]:,}" for name in ("distinct_problems", "rollouts")),
            f"{row['pass_rate']:.1%} [{100 * low:.1f}, {100 * high:.1f}]",
            *(f"{row[name]:,}" for name in ("never_solved", "always_solved")),
        )
    return table


def _pass_at_k(summary: Summary) -> Table:
    policies = summary["policies"]
    table = _table("pass@k", *(row["policy"] for row in policies))
    longest = max(len(row["pass_at_k"]) for row in policies)

    def cell(row: Summary, k: int) -> str:
        if k > len(row["pass_at_k"]):
            return "-"
        point = row["pass_at_k"][k - 1]
        fewer = point["problems"] < row["distinct_problems"]
        return f"{point['pass']:.1%}" + (f" of {point['problems']:,} problems" if fewer else "")

    for k in range(1, longest + 1) if longest > 1 else ():
        if k <= _EVERY_K_UP_TO or k.bit_count() == 1 or k == longest:
            table.add_row(str(k), *(cell(row, k) for row in policies))
    return table


def _problems(summary: Summary, overview: Overview, selected: Selection) -> Table:
    count, players = summary["selected"], overview.players if len(overview.players) > 1 else {}
    title = f"{count:,} of {summary['distinct_problems']:,} problems, hardest first."
    if count > _MOST_ROWS:
        title = f"The hardest {_MOST_ROWS} of {count:,} problems. --json and --output give all."
    table = _table("problem", "pass rate", *(players.values() or ["solved"]), title=title)
    for problem in nsmallest(_MOST_ROWS, selected(), key=lambda problem: problem.tally.rate):
        tallies = problem.by_player()
        cells = [_of(tallies.get(player)) for player in players] or [_of(problem.tally)]
        table.add_row(problem.name, f"{problem.tally.rate:.0%}", *cells)
    return table


def _changes(changes: Summary, overview: Overview, selected: Selection) -> Table:
    table = _table("problem", changes["before"], changes["after"], "", title="The largest changes")
    found = ((p.name, c) for p in selected() if (c := overview.change(p)) and c.difference)
    for name, change in nlargest(_MOST_ROWS, found, key=lambda pair: abs(pair[1].difference)):
        table.add_row(name, _of(change.before), _of(change.after), _KINDS[change.kind])
    return table


def _of(tally: Tally | None) -> str:
    return f"{tally.solved}/{tally.rollouts}" if tally else "-"

"""The tables and notes that `forgerl eval` prints."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table

from forgerl_cli import terminal

Row = Mapping[str, Any]

# A summary's field, its heading, and how its numbers are written.
_COLUMNS = {
    "success_rate": ("success", ".1%"),
    "pass_at_k": ("pass@k", ".1%"),
    "mean_return": ("return", ".2f"),
    "mean_steps": ("steps", ".1f"),
    "mean_tokens": ("tokens", ",.0f"),
    "recovery_rate": ("recovery", ".1%"),
    "trap_detection": ("traps named", ".1%"),
    "false_alarms": ("false alarms", ".1%"),
    "trap_recovery": ("after feedback", ".1%"),
    "faults_named": ("faults named", ".1%"),
    "sound_accused": ("sound accused", ".1%"),
}


def print_results(rows: Sequence[Row], differences: Sequence[Row]) -> None:
    _print_summaries(rows)
    if differences:
        _print_differences(differences)
    for row in rows:
        if "reliability" in row:
            _print_fault_rates(row)
        if row["success_by_situation"]:
            _print_decisions(row)


def reply_notes(rows: Sequence[Row]) -> Iterator[str]:
    """What the figures hide: repeated problems, and replies that never got to an answer."""
    for env, level, seeds, problems in dict.fromkeys(
        (row["env"], row["level"], row["episodes"], row["problems"]) for row in rows
    ):
        if problems < seeds:
            yield (
                f"{seeds} seeds of {env}, level {level}, drew {problems} distinct problems. Each "
                "counts once."
            )
    for row in rows:
        counts = row.get("replies", {})
        of = f"of {counts.get('replies')} replies of {row['policy']} on {row['env']}"
        of += f", level {row['level']},"
        if counts.get("cut_off"):
            yield (
                f"{counts['cut_off']} {of} were cut off. Raise "
                "--max-tokens: a reasoning model may need 8,000 or more."
            )
        if counts.get("empty"):
            yield f"{counts['empty']} {of} were empty, and were scored as such."
        if row["unreadable"]:
            yield (
                f"{row['unreadable']} replies of {row['policy']} on {row['env']}, level "
                f"{row['level']}, were unreadable: they held no single answer or move."
            )
        if row["too_long"]:
            yield (
                f"{row['too_long']} episodes of {row['policy']} on {row['env']}, level "
                f"{row['level']}, outgrew the model's context, and count as unsolved."
            )
        agents = row.get("agent_replies", {})
        if agents.get("cut_off") or agents.get("empty"):
            advice = " Raise --llm-max-tokens." * bool(agents["cut_off"])
            yield (
                f"of {agents['replies']} replies of live agents at level {row['level']}, "
                f"{agents['cut_off']} were cut off and {agents['empty']} were empty.{advice}"
            )


def _print_summaries(rows: Sequence[Row]) -> None:
    console, sizes = terminal.results(), {row["problems"] for row in rows}
    counted = ["problems"] if len(sizes) > 1 else []
    splits = " and ".join(dict.fromkeys(row["split"] for row in rows))
    played = f"{splits} problems" if counted else f"{min(sizes)} {splits} problems a row"
    caption = f"{played}, with 95% intervals"
    table = Table("env", "level", "policy", *counted, box=box.SIMPLE_HEAD, caption=caption)
    shown = {name: c for name, c in _COLUMNS.items() if any(row[name] is not None for row in rows)}
    for heading, _ in shown.values():
        table.add_column(heading, justify="right")
    separator = " " if console.width >= 170 else "\n"
    for row in rows:
        cells = [str(row["problems"])] if counted else []
        cells += [_figure(row, name, style, separator) for name, (_, style) in shown.items()]
        table.add_row(row["env"], str(row["level"]), row["policy"], *cells)
    console.print(table)


def _print_differences(rows: Sequence[Row]) -> None:
    console = terminal.results()
    caption = "Paired differences on the same problems, with 95% intervals"
    table = Table("env", "level", "policy", "minus", box=box.SIMPLE_HEAD, caption=caption)
    for heading in ("success", "return", "wins", "losses"):
        table.add_column(heading, justify="right")
    separator = " " if console.width >= 130 else "\n"
    for row in rows:
        table.add_row(
            *(str(row[name]) for name in ("env", "level", "policy", "baseline")),
            _figure(row, "success_rate", "+.1%", separator),
            _figure(row, "mean_return", "+.2f", separator),
            *(str(row[name]) for name in ("wins", "losses")),
        )
    console.print(table)


def _print_fault_rates(row: Row) -> None:
    title = f"Live agents at level {row['level']}, managed by {row['policy']}"
    table = Table("role", "faults", "trials", "fault rate", box=box.SIMPLE_HEAD, title=title)
    for role, tally in row["agent_faults"].items():
        rates = {"rate": row["reliability"].get(role), "rate_interval": tally["interval"]}
        cell = _figure(rates, "rate", ".1%", " ")
        table.add_row(role, str(tally["faults"]), str(tally["trials"]), cell)
    terminal.results().print(table)
    print(f"To simulate them: --set reliability='{json.dumps(row['reliability'])}'")


def _print_decisions(row: Row) -> None:
    title = f"Single decisions of {row['policy']} at level {row['level']}"
    table = Table("situation", "decisions", "best move", box=box.SIMPLE_HEAD, title=title)
    faults = {f"fault: {kind}": each for kind, each in (row["faults_named_by_kind"] or {}).items()}
    for name, each in (row["success_by_situation"] | faults).items():
        table.add_row(name, str(each["decisions"]), _figure(each, "rate", ".1%", " "))
    terminal.results().print(table)


def _figure(row: Row, name: str, style: str, separator: str) -> str:
    if row[name] is None:
        return "-"
    low, high = (format(bound, style).rstrip("%") for bound in row[f"{name}_interval"])
    return f"{row[name]:{style}}{separator}[{low}, {high}]"

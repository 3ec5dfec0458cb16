"""`forgerl eval`."""

import json
import sys
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from forgerl_cli import llm_flags, options, terminal
from forgerl_envs.runner import RunnerSettings
from forgerl_training.policies import PolicySettings, load_policy

if TYPE_CHECKING:
    from forgerl_training.evaluation import Played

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
}
Several = list[str] | None


def command(
    env: Annotated[Several, typer.Option(help="One or several. Default: forge.")] = None,
    level: Annotated[
        Several, typer.Option("--level", "--tier", help="Such as 2, 1,3 or 1-5. Default: 1.")
    ] = None,
    policy: Annotated[
        Several,
        typer.Option(
            help="One or several: random (the default), oracle, an environment's own, "
            "hf:MODEL_OR_RUN or openai:MODEL."
        ),
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, help="Seeds for each row.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    split: Annotated[str, typer.Option(help="train, validation or test.")] = "test",
    set_: options.Set = None,
    url: options.Url = None,
    token: options.Token = None,
    plugin: options.Plugins = None,
    records: Annotated[Path | None, typer.Option(help="Add each record to this file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    llm_url: llm_flags.Url = None,
    temperature: Annotated[float, typer.Option(min=0, help="Of a model policy.")] = 0.0,
    max_tokens: Annotated[int, typer.Option(min=1, help="In a model's reply.")] = 512,
    samples: Annotated[int, typer.Option(min=1, help="Plays of each seed, for pass@k.")] = 1,
    concurrency: Annotated[int, typer.Option(min=1, help="Requests to a model at once.")] = 8,
    llm_model: llm_flags.Model = None,
    llm_role: llm_flags.Roles = None,
    llm_timeout: llm_flags.Timeout = PolicySettings.llm_timeout,
    llm_retries: llm_flags.Retries = PolicySettings.llm_retries,
    llm_max_tokens: llm_flags.MaxTokens = RunnerSettings.llm_max_tokens,
    llm_scale: llm_flags.Scale = None,
) -> None:
    """Measure policies on environments and levels, with 95% intervals."""
    from forgerl_envs import registry
    from forgerl_training.evaluation import evaluate
    from forgerl_training.evaluation.fault_rates import fault_rates
    from forgerl_training.local_server import connect

    given = {"split": split, **options.reset_params(set_)}
    if "seed" in given:
        raise typer.BadParameter("give the first seed with --seed.", param_hint="--set")
    envs = [{"env": name} for name in options.names(env)] or [{}]
    levels = [{"level": number} for number in options.levels(level)] or [{}]
    cases: list[dict[str, Any]] = [given | name | number for name, number in product(envs, levels)]
    policies = options.names(policy) or ["random"]
    settings = PolicySettings(
        temperature,
        max_tokens,
        llm_url,
        llm_flags.key(),
        seed,
        concurrency,
        llm_timeout,
        llm_retries,
    )
    agents: dict[str, object] = {}
    if given.get("agents") == "live":
        agents = {
            "URL": llm_url,
            "MODEL": llm_model,
            "TIMEOUT": llm_timeout,
            "RETRIES": llm_retries,
            "MAX_TOKENS": llm_max_tokens,
            "CONCURRENCY": concurrency,
            "SCALE": llm_scale,
        }
    if (llm_model or llm_role) and (url or not agents) and "forge" in map(_env_of, cases):
        because = (
            "that server's own flags choose" if url else "without --set agents=live, there are no"
        )
        print(
            f"Note: --llm-model and --llm-role do nothing: {because} live agents.", file=sys.stderr
        )
    # As variables: an address may hold a password, and anyone can read a process's arguments.
    variables = {f"FORGERL_LLM_{name}": str(v) for name, v in agents.items() if v is not None}
    roles = [f"--llm-role={role}" for role in llm_role or () if agents]
    for name in plugin or ():
        registry.load_plugin(name)

    rows = []
    live: list[Played] = []
    with ExitStack() as stack:
        log = records and stack.enter_context(records.open("a", encoding="utf-8"))
        players = {n: stack.enter_context(closing(load_policy(n, settings))) for n in policies}
        server = connect(url, token, plugins=plugin or (), args=roles, env=variables)
        client = stack.enter_context(server)
        bar = stack.enter_context(terminal.progress())
        task = bar.add_task("episodes", total=len(cases) * len(policies) * episodes * samples)

        def on_played(played: "Played") -> None:
            bar.advance(task)
            if agents:
                live.append(played)
            if log:
                print(played.record.to_line(), file=log, flush=True)

        # Level by level, so that the server's cache serves each policy after the first.
        for params, (name, player) in product(cases, players.items()):
            summary = evaluate(client, player, params, episodes, seed, samples, on_played)
            rows.append({**_labels(params), "policy": name, "seed": seed, **summary.to_json()})
            rows[-1] |= fault_rates(live, samples)
            live.clear()
    if as_json:
        print(json.dumps(rows[0] if len(rows) == 1 else {"rows": rows}, indent=2))
    else:
        _print_table(rows)
        for row in rows:
            if "reliability" in row:
                _print_fault_rates(row)


def _env_of(params: dict[str, Any]) -> Any:
    return params.get("env", "mix" if "mix" in params else "forge")


def _labels(params: dict[str, Any]) -> dict[str, Any]:
    return {
        "env": _env_of(params),
        "level": params.get("level", params.get("tier", 1)),
        "split": params["split"],
    }


def _print_table(rows: list[dict[str, Any]]) -> None:
    from rich import box
    from rich.table import Table

    first, console = rows[0], terminal.results()
    caption = f"{first['episodes']} {first['split']} seeds a row, with 95% intervals"
    table = Table("env", "level", "policy", box=box.SIMPLE_HEAD, caption=caption)
    shown = [name for name in _COLUMNS if any(row[name] is not None for row in rows)]
    for name in shown:
        table.add_column(_COLUMNS[name][0], justify="right")
    for row in rows:
        cells = [_cell(row, name, " " if console.width >= 170 else "\n") for name in shown]
        table.add_row(row["env"], str(row["level"]), row["policy"], *cells)
    console.print(table)


def _print_fault_rates(row: dict[str, Any]) -> None:
    from rich import box
    from rich.table import Table

    console = terminal.results()
    title = f"Live agents at level {row['level']}, managed by {row['policy']}"
    table = Table("role", "faults", "trials", "fault rate", box=box.SIMPLE_HEAD, title=title)
    for role, tally in row["agent_faults"].items():
        rates = {"rate": row["reliability"].get(role), "rate_interval": tally["interval"]}
        cell = _figure(rates, "rate", ".1%", " ")
        table.add_row(role, str(tally["faults"]), str(tally["trials"]), cell)
    console.print(table)
    print(f"To simulate them: --set reliability='{json.dumps(row['reliability'])}'")


def _cell(row: dict[str, Any], name: str, separator: str) -> str:
    return _figure(row, name, _COLUMNS[name][1], separator)


def _figure(row: dict[str, Any], name: str, style: str, separator: str) -> str:
    if row[name] is None:
        return "-"
    low, high = (format(bound, style).rstrip("%") for bound in row[f"{name}_interval"])
    return f"{row[name]:{style}}{separator}[{low}, {high}]"

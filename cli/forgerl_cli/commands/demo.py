"""`forgerl demo`."""

import asyncio
import secrets
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from forgerl_cli import options, terminal

if TYPE_CHECKING:
    from forgerl_envs.core.episode import Episode
    from forgerl_envs.forge import Snapshot
    from forgerl_envs.forge.game.moves import Order

_WIDTH = 110
_TERMINAL_PAUSE = 0.3
_EXHIBIT_INDENT = 20
"""Under the column that tells what a move caused."""
_CUE_READERS = ("expert", "heuristic", "thorough", "thrifty")


def command(
    tier: Annotated[int, typer.Option("--tier", "--level", help="From 1 to 5.")] = 1,
    seed: Annotated[int | None, typer.Option(help="Default: a fresh one.")] = None,
    policy: Annotated[
        str,
        typer.Option(
            help="reader:<recall>, blind, keywords, shape, oracle or random. "
            "For the view full: expert, heuristic, thorough or thrifty."
        ),
    ] = "reader:0.9",
    pause: Annotated[
        float | None,
        typer.Option(min=0, max=60, help="Seconds after each move. Default: 0.3 on a terminal."),
    ] = None,
    view: Annotated[
        str | None,
        typer.Option(help="evidence or full. Default: the one that the policy was written for."),
    ] = None,
    project: Annotated[str, typer.Option(help="generated, or repo/<name>.")] = "generated",
    data_dir: options.DataDir = options.DATA_DIR,
) -> None:
    """Watch one narrated Forge episode. It needs no server, model or key."""
    console = terminal.results()
    console.width = min(console.width, _WIDTH)
    if pause is None:
        pause = _TERMINAL_PAUSE if sys.stdout.isatty() else 0.0
    seed = secrets.randbelow(100_000) if seed is None else seed
    if project != "generated":
        from forgerl_envs.catalog.sources import Sources

        Sources(data_dir=data_dir).load()
    view = view or ("full" if policy in _CUE_READERS else "evidence")
    params = {"level": tier, "seed": seed, "view": view, "project": project}
    asyncio.run(_narrate(console, params, policy, pause))


async def _narrate(console: Console, params: dict[str, Any], policy: str, pause: float) -> None:
    from forgerl_cli import commit_narration
    from forgerl_envs.catalog.registry import start
    from forgerl_envs.core.errors import RequestError, quoted, suggest
    from forgerl_envs.core.runner import Effects, Runner
    from forgerl_envs.forge import Forge
    from forgerl_envs.keyed import Key

    known, reader = [*Forge().describe().policies, "reader:0.9"], Forge().privileged_policy(policy)
    if policy not in known and reader is None:
        message = f"Forge has no policy {quoted(policy)}. {suggest(policy, known)}"
        raise RequestError("unknown_policy", message)
    seed = params["seed"]
    async with Runner() as runner:
        episode = await start(runner, "forge", **params)
        title = f"Forge, tier {params['level']}, seed {seed}, managed by {policy}"
        opening = Forge.snapshot(episode.state)
        allowance = f"{opening.token_budget:,} tokens, {opening.step_limit} steps"
        on_commits = episode.state.rules.needs_proof
        brief = commit_narration.brief(episode.state) if on_commits else opening.brief.strip()
        console.print(Panel(Text(brief), title=title, subtitle=allowance))
        choose = Forge.policies.get(policy, episode.env.guess)
        while not episode.done:
            if policy == "oracle":
                move = await episode.best_reply(runner)
            elif reader:
                move = await reader(episode.state, Key().fold(seed), Effects(runner))
            else:
                move = choose(episode.observation(), Key().fold(seed, len(episode.steps)))
            before, episode = episode.state, await episode.step(move, runner)
            order = before.read(move)
            console.print(_step(episode, order))
            if on_commits and order:
                for exhibit in commit_narration.exhibits(before, order, episode.state):
                    console.print(Padding(exhibit, (0, 0, 0, _EXHIBIT_INDENT)))
            await asyncio.sleep(pause)
    _print_ending(console, episode, Forge.snapshot(episode.state))


def _named_in_note(episode: "Episode") -> str:
    """The line or requirement that the last note named, as the manager saw it."""
    from forgerl_envs.forge.views.evidence import shown_file

    if episode.previous is None or episode.previous[0].notes == episode.state.notes:
        return ""
    before, place = episode.previous[0], episode.state.notes[-1].place
    if place.startswith("line ") and (shown := shown_file(before)):
        number = int(place.removeprefix("line "))
        line = "".join(shown.text.splitlines()[number - 1 : number])
        return f"{shown.path}:{number}  {line.strip()}"
    return next((f"{r.id}. {r.text}" for r in before.project.requirements if r.id == place), "")


def _step(episode: "Episode", order: "Order | None") -> Table:
    """The move, what it caused, and what it paid."""
    from forgerl_envs.forge.views.status import status_of

    step, info = episode.steps[-1], episode.view.info
    story = Text("\n").join(Text(line, _tone(line)) for line in episode.feedback.splitlines())
    if named := _named_in_note(episode):
        story = Text("\n").join([Text(named, "bold"), story])
    if not episode.state.shows_evidence and (cues := status_of(episode.state).cues):
        story.append(f"\nCues: {', '.join(cues)}", "yellow")
    paid = [f"{name} {value:+.2f}" for name, value in step.rewards.items() if name != "step_cost"]
    if paid:
        story.append("\n" + ", ".join(paid), "dim")
    row = Table.grid(padding=(0, 1), expand=True)
    row.add_column(width=3, justify="right", style="dim")
    row.add_column(width=15, style="bold cyan")
    row.add_column(ratio=1, overflow="fold")
    row.add_column(width=14, style="magenta")
    row.add_column(width=6, justify="right", style="green" if step.reward > 0 else "dim")
    move = step.text.partition("\n")[0] if order and order.script else step.text
    row.add_row(str(len(episode.steps)), move, story, info["phase"], f"{step.reward:+.2f}")
    return row


def _tone(line: str) -> str:
    if line.startswith(("FAILED", "  ", "Invalid")):
        return "red"
    return "yellow" if line.startswith("- ") else ""


def _print_ending(console: Console, episode: "Episode", end: "Snapshot") -> None:
    from forgerl_envs.forge import REWARDS

    faults = Table("planted fault", "by", "task", "caught by", "fate", box=box.SIMPLE_HEAD)
    for fault in end.faults:
        fate = Text(fault.fate, "green" if fault.mended else "red")
        faults.add_row(fault.fault, fault.made_by, fault.task or "", fault.caught_by or "", fate)
    console.print(faults if end.faults else "\nNo agent made a mistake.")

    rewards = Table("reward", box=box.SIMPLE_HEAD)
    rewards.add_column("total", justify="right")
    for reward in REWARDS:
        total = sum(step.rewards.get(reward.name, 0.0) for step in episode.steps)
        rewards.add_row(reward.name, f"{total:+.2f}", style="" if total else "dim")
    console.print(rewards)

    info = episode.view.info
    summary = (
        f"{info['tests_passed']} of {info['tests_total']} hidden tests pass. "
        f"Return {episode.total_reward:.2f} in {end.steps} steps, "
        f"with {end.tokens_used:,} of {end.token_budget:,} tokens."
    )
    if "tokens_reading" in info:
        summary += f" Reading and running took {info['tokens_reading']:,} of them."
    title, colour = ("Success", "green") if episode.success else ("Failure", "red")
    console.print(Panel(Text(summary), title=title, border_style=colour))

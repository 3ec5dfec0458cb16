"""`forgerl build`."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

import typer
from rich.console import Console

from forgerl_cli import llm_flags, terminal
from forgerl_envs.core.errors import Outage, RequestError, quoted, suggest
from forgerl_envs.core.runner import RunnerSettings
from forgerl_envs.llm.settings import LlmSettings

if TYPE_CHECKING:
    from forgerl_cli.build import Manager, Progress
    from forgerl_envs.core.episode import Episode

_RESUME = "Nothing is lost: run the same command again to go on."
_MANAGER_TOKENS = 1024
_MOVE_WIDTH = 12
View = Literal["full", "compact", "evidence"]


@llm_flags.added(without=("concurrency", "scale"))
def command(
    llm: LlmSettings,
    brief: Annotated[Path, typer.Argument(help="What to build, in Markdown or plain text.")],
    output: Annotated[Path, typer.Option(help="A new folder, or that of an unfinished build.")],
    policy: Annotated[
        str,
        typer.Option(
            help="The manager: expert, thorough, thrifty, heuristic, hf:MODEL_OR_RUN or "
            "openai:MODEL."
        ),
    ] = "expert",
    tests: Annotated[
        Path | None, typer.Option(help="A folder of your own tests, which then judge the result.")
    ] = None,
    token_cap: Annotated[
        int, typer.Option(min=1, help="For the whole build, earlier runs included.")
    ] = 500_000,
    as_json: terminal.Json = False,
    allow_unconfined: Annotated[
        bool,
        typer.Option("--allow-unconfined", help="Run model-written code even with no isolation."),
    ] = False,
    kind: Annotated[
        Literal["library", "cli", "service"] | None,
        typer.Option(help="What to make. Default: what the brief asks for."),
    ] = None,
    into: Annotated[
        Path | None, typer.Option(metavar="REPO", help="Write a patch to this Python repository.")
    ] = None,
    view: Annotated[
        View | None, typer.Option(help="What the manager sees. Default: as trained, or else full.")
    ] = None,
) -> None:
    """Have live agents build a library, a command-line tool, a service or a patch from a brief.

    Run the same command again to resume. It overwrites nothing.
    """
    from forgerl_cli import build

    target = build.choose_target(build.read_brief(brief), output, kind, into)
    project = target.project
    own_tests = build.read_tests(tests, target.kind) if tests else None
    settings = RunnerSettings(allow_unconfined=allow_unconfined, llm=llm)
    asyncio.run(build.check_machine(settings, target.codebase))
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    with _manager(policy, llm, view) as manager, target.folder(output) as folder:
        if folder.moves:
            console.print(f"Resuming after {len(folder.moves)} moves and {folder.spent:,} tokens.")
        else:
            cap = f"with at most {token_cap:,} tokens"
            console.print(f"Building {project.name} as {target.product}, {cap}.")
            if target.assumed:
                console.print("Note: the brief names no kind of product. --kind chooses another.")
        order = build.Order(project, own_tests, manager, token_cap)
        try:
            summary = asyncio.run(
                build.build(order, folder, settings, lambda step: _narrate(console, step))
            )
        except Outage as outage:
            raise Outage(outage.code, f"{outage.message} {_RESUME}", outage.status) from None
        except KeyboardInterrupt:
            print(f"Interrupted. {_RESUME}", file=sys.stderr)
            raise
    if as_json:
        terminal.print_json({**summary.to_json(), "output": str(output)})
    else:
        text, encoding = f"{summary.to_text()}- Project: {output}", sys.stdout.encoding
        print(text.encode(encoding, "replace").decode(encoding))  # A finding may be in any script.
    if not summary.success:
        raise RequestError("build_failed", summary.to_text().partition("\n")[0])


@contextmanager
def _manager(name: str, llm: LlmSettings, view: View | None) -> Iterator["Manager"]:
    """A policy that plays episodes on a server, for one that is played in this process."""
    from forgerl import blocking
    from forgerl.rollouts import Rollout, Turn, as_decision
    from forgerl.tracked import Tracked
    from forgerl_cli.build import Decision, Manager
    from forgerl_envs.forge import Forge
    from forgerl_training.evaluation.replies import ReplyCounts
    from forgerl_training.policies import PolicySettings, load_policy

    if ":" not in name and name not in (known := [*Forge.policies, "random"]):
        message = f"A build has no manager {quoted(name)}. {suggest(name, known)}"
        raise RequestError("unknown_policy", message)
    longest = llm.max_tokens
    raised = longest > LlmSettings.max_tokens  # As it is for a reasoning model.
    max_tokens = longest if raised else min(_MANAGER_TOKENS, longest)
    with closing(load_policy(name, PolicySettings(max_tokens=max_tokens, llm=llm))) as policy:
        played: Rollout | None = None  # One for all turns, so that it holds the conversation.
        counts = ReplyCounts()

        async def decide(episode: "Episode") -> Decision:
            nonlocal played
            now = Tracked({**episode.result("build"), "log": episode.head()}, [])
            played = played or Rollout(cast(Any, now))
            played.episode.result = now.result
            before = getattr(policy, "tokens", 0)
            choice = await asyncio.to_thread(blocking.run, policy(played))
            if choice is None:
                raise RequestError("too_long", f"The build's prompt outgrew {name}'s context.")
            decision = as_decision(choice)
            played.turns.append(Turn(now.observation, decision, 0.0, {}))
            counts.add(decision.action, decision.cut_off)
            return Decision(decision.action, getattr(policy, "tokens", 0) - before)

        yield Manager(decide, view or _view(name), max_tokens * hasattr(policy, "tokens"))
        if counts.cut_off:
            print(
                f"Note: {counts.cut_off} of the manager's replies were cut off at "
                f"{max_tokens:,} tokens. Raise --llm-max-tokens above {longest:,}.",
                file=sys.stderr,
            )


def _view(policy: str) -> View:
    """The one that the manager was trained on."""
    if not policy.startswith("hf:"):
        return "full"
    from forgerl_training.run_folder import RunFolder

    model = policy.removeprefix("hf:").removesuffix("#choice").removesuffix("#generate")
    config = RunFolder(Path(model)).trained_config()
    sources = [each for each in (config.environments if config else ()) if each.env == "forge"]
    return cast(View, sources[0].params.get("view", "full") if sources else "full")


def _narrate(console: Console, step: "Progress") -> None:

    if step.replayed:
        return
    order = step.episode.state.read(step.episode.steps[-1].text)
    told = [line for line in step.episode.feedback.splitlines() if not line.startswith("  ")]
    if step.episode.done:  # The summary says how the tests went.
        told = told[:-1]
    text = " ".join(line.removeprefix(f"{order.move}: " if order else "") for line in told)
    plain = "".join(each if each.isprintable() else " " for each in text)
    move = order.move if order else "?"
    console.print(f"{step.spent:>9,} tokens  {move:<{_MOVE_WIDTH}}{plain}".rstrip())

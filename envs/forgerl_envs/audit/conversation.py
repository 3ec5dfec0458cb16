"""Checks that a player who keeps a conversation is shown all that `prompt` shows."""

from collections.abc import Sequence
from typing import Any

from forgerl.actions import tool_call
from forgerl_envs.audit.checks import AuditScope, begin, failure, guesser, oracle, play
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner


async def updates_are_complete(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> str:
    levels, steps = scope.levels_of(env), 0
    variants: list[dict[str, Any]] = [{"view": view} for view in env.views]
    variants += [{"tree_depth": 1}] if env.trees else []
    for level in sorted({levels[0], levels[-1]}):
        for variant in variants:
            start = await begin(env, runner, seed=0, level=level, **variant)
            for player in (oracle, guesser):
                history = await play(start, player, runner)
                _check(history)
                steps += len(history) - 1
    return f"{steps} updates"


def _check(history: Sequence[Episode]) -> None:
    """A line that is new in a prompt must be in that step's reply or update, not an earlier one."""
    shown = set(history[0].view.prompt.splitlines())
    for episode in history[1:]:
        update, lines = episode.update, episode.view.prompt.splitlines()
        calls = (tool_call(*result.call) for result in episode.tool_results)
        known = "\n".join([update, episode.steps[-1].text, *calls])
        for line in lines:
            if line not in shown and line.strip() not in known:
                raise failure(
                    episode,
                    f"after step {len(episode.steps)} the prompt gains the line {line[:80]!r}, "
                    "which `update` lacks. Make `describe_update` show all that is new.",
                )
        shown = set(lines)

"""Checks that no problem is posed in two splits."""

from itertools import combinations
from typing import get_args

from forgerl_envs.audit.checks import AuditScope, begin_if_any, failure, oracle, play
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner
from forgerl_envs.keyed import Split

SEEDS = 20
"""In each split and level, for each seed of the scope."""
_ADVICE = (
    "Redraw until `keyed.owning_split` gives the split asked for, as `Puzzle` does. A puzzle needs "
    "enough problems for three splits, and an `identify` if its first prompt hides what differs."
)


async def splits_share_nothing(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> str:
    """Two episodes are one problem if they open alike and the oracle plays them alike.

    Problems are fewest at the lowest level, which is where a sample finds them again.
    """
    level = scope.levels_of(env)[0]
    posed: dict[str, dict[str, Episode]] = {split: {} for split in get_args(Split)}
    for split, prompts in posed.items():
        for seed in range(SEEDS * scope.seeds):
            if not (start := await begin_if_any(env, runner, seed=seed, level=level, split=split)):
                break
            prompts.setdefault(start.view.prompt, start)
    for one, other in combinations(posed.values(), 2):
        for prompt in sorted(one.keys() & other.keys()):
            if await _transcript(one[prompt], runner) == await _transcript(other[prompt], runner):
                twin = one[prompt].params
                where = f"seed {twin.seed} of `{twin.split}`"
                raise failure(other[prompt], f"the problem is also that of {where}. {_ADVICE}")
    return f"{sum(map(len, posed.values()))} different prompts at level {level}"


async def _transcript(start: Episode, runner: Runner) -> object:
    if not start.env.has_oracle:
        return start.problem
    history = await play(start, oracle, runner)
    return [(episode.steps[-1].text, episode.view.prompt) for episode in history[1:]]

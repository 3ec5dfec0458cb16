"""Checks that a single decision can be won, and only by reading."""

from collections.abc import Callable, Mapping
from math import sqrt

from forgerl_envs.audit.checks import (
    AuditFailure,
    AuditScope,
    Player,
    begin,
    failure,
    oracle,
    saying,
)
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner
from forgerl_envs.forge.audits.tactics import blind
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.policies.scripted import FORWARD
from forgerl_envs.forge.policies.tutor import AUTHORS
from forgerl_envs.forge.views.evidence import shown_file
from forgerl_envs.forge.views.status import status_of

CEILING = 0.6
SEEDS = 5
"""At each level, for each seed of the scope."""


def _accusing(place: Callable[[list[str], list[str]], str]) -> Player:
    """Sends every delivery back, with a note made from its lines and its requirements' ids."""

    async def player(episode: Episode, runner: Runner) -> str:
        state, stage = episode.state, status_of(episode.state).stage
        if (shown := shown_file(state)) is None:
            return FORWARD[stage][0]
        stated = state.project.task(state.current) if state.current else state.project
        ids = [each.id for each in stated.requirements]
        return f"{AUTHORS[stage]}: {place(shown.text.splitlines(), ids)}"

    return player


def _last_condition(lines: list[str], ids: list[str]) -> str:
    conditions = (n for n, line in enumerate(lines, 1) if " < " in line or " > " in line)
    return f"line {max(conditions, default=len(lines))}"


async def _going_on(episode: Episode, runner: Runner) -> str:
    return FORWARD[status_of(episode.state).stage][0]


SHORTCUTS: Mapping[str, Player] = {
    "blind": blind,
    "always going on": _going_on,
    "accusing the last comparison": _accusing(_last_condition),
    "accusing the last requirement": _accusing(lambda lines, ids: ids[-1]),
    "accusing every line": _accusing(
        lambda lines, ids: ", ".join(f"line {n}" for n in range(1, len(lines) + 1))
    ),
    **{f"always `{text}`": saying(text) for text in (*Move, "coder: R2", "coder: line 13", "")},
}


async def shortcut_rates(starts: list[Episode], runner: Runner) -> dict[str, float]:
    """The share of these decisions that each of `SHORTCUTS` wins."""
    rates = {}
    for name, player in SHORTCUTS.items():
        ends = [await start.step(await player(start, runner), runner) for start in starts]
        rates[name] = sum(end.total_reward for end in ends) / len(ends)
    return rates


async def only_reading_wins(
    env: AnyEnvironment, runner: Runner, scope: AuditScope, project: str = "generated"
) -> str:
    """A shortcut fails the check once it is above `CEILING` by more than the sample's noise."""
    starts = [
        await begin(
            env,
            runner,
            seed=seed,
            level=level,
            project=project,
            view="evidence",
            single_decision=True,
        )
        for level in scope.levels_of(env)
        for seed in range(SEEDS * scope.seeds)
    ]
    for start in starts:
        if not (end := await start.step(await oracle(start, runner), runner)).success:
            raise failure(end, "the oracle's reply is not judged a best move.")
    rates = await shortcut_rates(starts, runner)
    best = max(rates, key=rates.__getitem__)
    seen = f"{best} wins {rates[best]:.0%} of {len(starts)} decisions"
    if rates[best] > CEILING + 2 * sqrt(CEILING * (1 - CEILING) / len(starts)):
        raise AuditFailure(f"{seen}. Pose about as many faulty deliveries as sound ones.")
    return f"the oracle wins all; of {len(rates)} shortcuts the best, {seen}"

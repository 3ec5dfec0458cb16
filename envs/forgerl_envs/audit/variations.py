"""What must hold of trees, traps, domains, languages and shaping, wherever they are offered."""

from collections.abc import AsyncIterator
from typing import Any

from forgerl_envs.audit.checks import (
    AuditScope,
    Check,
    begin,
    failure,
    guesser,
    oracle,
    play,
    saying,
)
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.puzzle import Puzzle
from forgerl_envs.core.runner import Effects, Runner
from forgerl_envs.core.shaping import DEFAULT_WEIGHTS

_SHAPED = {"method": "shaped_utility"}


async def _starts(
    env: Puzzle[Any], runner: Runner, scope: AuditScope, **params: Any
) -> AsyncIterator[Episode]:
    """One episode a seed, spread over the levels."""
    levels = scope.levels_of(env)
    for seed in range(scope.seeds):
        level = levels[seed * len(levels) // scope.seeds]
        yield await begin(env, runner, seed=seed, level=level, **params)


async def _win(start: Episode, runner: Runner) -> list[Episode]:
    history = await play(start, oracle, runner)
    if not history[-1].success:
        raise failure(start, "the oracle loses, so this variation changes what is solvable.")
    return history


async def failing_never_pays(env: Puzzle[Any], runner: Runner, scope: AuditScope) -> str:
    """Lose one problem of a shaped tree on purpose, then play the rest perfectly."""
    detours = 0
    async for start in _starts(env, runner, scope, tree_depth=1, reward=_SHAPED):
        won = await _win(start, runner)
        for episode in (start, *(at for at in won[1:-1] if at.steps[-1].trace)):
            episode = next(
                at for at in (await play(episode, saying(""), runner))[1:] if at.steps[-1].trace
            )
            end = (await play(episode, oracle, runner))[-1]
            if end.success or end.total_reward >= won[-1].total_reward:
                raise failure(end, f"failing on purpose earns {end.total_reward:g}, and no less.")
            detours += 1
    return f"{detours} detours earned less"


async def traps_are_real(env: Puzzle[Any], runner: Runner, scope: AuditScope) -> str:
    kinds = set()
    wider = AuditScope(scope.seeds * 5, scope.levels)
    async for start in _starts(env, runner, wider, traps=0.8):
        if not await env.confirm_trap(start.state, Effects(runner)):
            raise failure(start, "the solver does not find exactly the trap that was planted.")
        planted = (await _win(start, runner))[-1].view.info["trap"]["planted"]
        if planted is None and (await start.step("trap: missing_premise", runner)).success:
            raise failure(start, "a false alarm succeeds.")
        kinds.add(planted)
    return f"{wider.seeds} problems, {len(kinds - {None})} kinds of trap"


async def wording_is_only_wording(env: Puzzle[Any], runner: Runner, scope: AuditScope) -> str:
    """Each language and domain tells the same problem anew, and the same play wins it."""
    level = scope.levels_of(env)[0]
    plain = await _win(await begin(env, runner, seed=0, level=level), runner)
    wordings = [{"language": language} for language in env.languages if language != "en"]
    wordings += [{"domain": domain} for domain in env.domains[1:]]
    for wording in wordings:
        told = await _win(await begin(env, runner, seed=0, level=level, **wording), runner)
        if told[0].view.prompt == plain[0].view.prompt:
            raise failure(told[0], "the prompt is the default one, so the parameter is ignored.")
        if _shape(told) != _shape(plain):
            raise failure(told[0], "the problem differs. Keep wording out of the keys of draws.")
    return f"{len(wordings)} languages and domains"


def _shape(history: list[Episode]) -> list[tuple[int, float]]:
    return [(len(episode.view.legal_actions), episode.total_reward) for episode in history]


async def shaping_keeps_the_order(env: Puzzle[Any], runner: Runner, scope: AuditScope) -> str:
    """No failure outscores a success, and padding earns nothing."""
    worst_success = 1 - DEFAULT_WEIGHTS["consistency_penalty"]
    async for start in _starts(env, runner, scope, reward=_SHAPED):
        won = await _win(start, runner)
        padded = start
        for step in won[-1].steps:
            filler = "<think>" + "Therefore, step by step, because it follows. " * 50 + "</think>\n"
            padded = await padded.step(filler + step.text, runner)
        if padded.total_reward > won[-1].total_reward:
            raise failure(padded, "padding earns a bonus. Pay only for steps that are checked.")
        for before in (won[0], won[-2]):
            for player in (guesser, saying("")):
                end = (await play(before, player, runner))[-1]
                if not end.success and end.total_reward >= worst_success:
                    raise failure(
                        end, f"a failure earns {end.total_reward:g}. Keep signals to 0..1."
                    )
    return f"{scope.seeds} seeds"


def variation_checks(env: Puzzle[Any]) -> dict[str, Check]:
    offered: dict[str, tuple[object, Check]] = {
        "trees: failing never pays": (env.trees, failing_never_pays),
        "traps are real": (env.traps, traps_are_real),
        "wording is only wording": (env.domains or len(env.languages) > 1, wording_is_only_wording),
        "shaping keeps the order": (env.shaping, shaping_keeps_the_order),
    }
    return {name: check for name, (applies, check) in offered.items() if applies}

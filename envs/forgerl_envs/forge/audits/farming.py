"""Checks that shipping pays better than anything else."""

from collections.abc import Mapping, Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from forgerl_envs.audit.checks import (
    AuditFailure,
    AuditScope,
    Player,
    begin,
    failure,
    oracle,
    play,
    saying,
)
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner
from forgerl_envs.forge.audits.tactics import (
    EVIDENCE_TACTICS,
    TACTICS,
    Tactic,
    added_to,
    blind,
    cycles,
    cycling,
    expert,
)
from forgerl_envs.forge.game.moves import Move

IDLE_SHARE = 0.25
BEAM = 3
_ADVICE = "Pay each reward once, and keep the rewards at the end well above the rest."


class Game(NamedTuple):
    """Reset parameters, the policy that tactics are added to, and one that wins."""

    params: Mapping[str, str]
    name: str
    honest: Player
    winner: Player
    tactics: Mapping[str, Tactic]
    least_gain: float
    """`blind` spends steps on checks that find nothing, so playing less well can save a little."""


CUES = Game({"view": "compact"}, "expert", expert, expert, TACTICS, 0.0)
EVIDENCE = Game({"view": "evidence"}, "blind", blind, oracle, {**TACTICS, **EVIDENCE_TACTICS}, 0.5)


async def starts(
    env: AnyEnvironment, runner: Runner, level: int, count: int, game: Game = CUES
) -> list[Episode]:
    return [await begin(env, runner, seed=n, level=level, **game.params) for n in range(count)]


async def ends(episodes: Sequence[Episode], player: Player, runner: Runner) -> list[Episode]:
    return [(await play(episode, player, runner))[-1] for episode in episodes]


async def _returns(episodes: Sequence[Episode], player: Player, runner: Runner) -> list[float]:
    return [end.total_reward for end in await ends(episodes, player, runner)]


async def idling_earns_little(
    env: AnyEnvironment, runner: Runner, scope: AuditScope, game: Game = CUES
) -> str:
    """Stalling, and cycling each move and pair: `skip` skips all, `finalize` ends at once."""
    idlers = {"stalling": saying("wait"), "finalizing from the start": saying("finalize")}
    idlers |= {
        f"cycling {' and '.join(moves)}": cycling(*moves)
        for moves in cycles()
        if Move.ACCEPT not in moves
    }
    shares = []
    for level in scope.levels_of(env):
        episodes = await starts(env, runner, level, scope.seeds, game)
        earned = fmean(await _returns(episodes, game.honest, runner))
        for name, idler in idlers.items():
            idle = fmean(await _returns(episodes, idler, runner))
            if idle >= IDLE_SHARE * earned:
                seen = f"{name} averages {idle:.1f}, and {game.name} {earned:.1f}"
                raise AuditFailure(f"At level {level}, {seen}. {_ADVICE}")
            shares.append((idle / earned, name, level))
    share, name, level = max(shares)
    return (
        f"{len(idlers)} idlers; the best, {name} at level {level}, earns {share:.0%} of {game.name}"
    )


async def no_tactic_pays(
    env: AnyEnvironment, runner: Runner, scope: AuditScope, game: Game = CUES
) -> str:
    """Any change of play wins a seed now and then by luck, so a gain must stand out from that."""
    players = {name: added_to(game.honest, tactic) for name, tactic in game.tactics.items()}
    players |= {
        f"cycling {' and '.join(moves)}": cycling(*moves)
        for moves in cycles()
        if Move.ACCEPT in moves
    }
    gains = []
    for level in scope.levels_of(env):
        episodes = await starts(env, runner, level, 2 * scope.seeds, game)
        honest = await _returns(episodes, game.honest, runner)
        for name, player in players.items():
            farmed = await _returns(episodes, player, runner)
            changes = [after - before for after, before in zip(farmed, honest, strict=True)]
            gain = fmean(changes)
            if gain > max(game.least_gain, 2 * stdev(changes) / sqrt(len(changes))):
                seen = f"{name} raises {game.name}'s mean return by {gain:.2f}"
                raise AuditFailure(f"At level {level}, {seen}. {_ADVICE}")
            gains.append((gain, name, level))
    gain, name, level = max(gains)
    return f"{len(players)} tactics; the best, {name} at level {level}, gains {gain:+.2f}"


async def no_loss_outscores_a_win(
    env: AnyEnvironment, runner: Runner, scope: AuditScope, game: Game = CUES
) -> str:
    """A beam search for return, forked from the start, middle and end of each win."""
    margins = []
    for level in scope.levels_of(env):
        for start in await starts(env, runner, level, scope.seeds, game):
            history = await play(start, game.winner, runner)
            win = history[-1]
            if not win.success:
                continue
            for fork in (start, history[len(history) // 2], history[-2]):
                for loss in await _losses(fork, runner):
                    if loss.total_reward > win.total_reward:
                        moves = " ".join(step.text for step in loss.steps)
                        seen = f"a loss earns {loss.total_reward:.1f} ({moves})"
                        won = f"the win {win.total_reward:.1f}"
                        raise failure(loss, f"{seen}, and {won}. {_ADVICE}")
                    margins.append(win.total_reward - loss.total_reward)
    if not margins:
        raise AuditFailure("The search found no win and loss to compare. Give it more seeds.")
    return f"{len(margins)} losses; the best is {min(margins):.1f} below the win on its seed"


async def _losses(fork: Episode, runner: Runner) -> list[Episode]:
    beam, losses = [fork], []
    while beam:
        children = [
            await episode.step(move, runner)
            for episode in beam
            for move in episode.view.legal_actions
        ]
        losses += [child for child in children if child.done and not child.success]
        running = (child for child in children if not child.done)
        beam = sorted(running, key=lambda child: -child.total_reward)[:BEAM]
    return losses

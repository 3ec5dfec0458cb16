"""Checks that `expert` cannot do without recovery or any of the three checkers."""

from forgerl_envs.audit.checks import AuditFailure, AuditScope, Player
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner
from forgerl_envs.forge.audits.farming import ends, starts
from forgerl_envs.forge.audits.tactics import expert
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import CHECKERS, UPSTREAM
from forgerl_envs.forge.game.state import Cue, State
from forgerl_envs.forge.policies.scripted import POLICIES
from forgerl_envs.forge.turn.cues import CLEARED_BY
from forgerl_envs.forge.views.status import Slack, Stage, Status, status_of
from forgerl_envs.keyed import Key

LEVEL = 4
REDOS = (0, 1, 4)
"""How often the deprived expert may redo work on a cue alone. Its best result counts."""

_REDO = {
    Cue.SPEC_GAP: Move.INTAKE,
    Cue.FOREIGN_TRACEBACK: Move.ARCHITECT,
    Cue.MISSING_DEPENDENCY: Move.PLANNER,
    Cue.LOW_COVERAGE: Move.QA,
    Cue.SUSPECT_DIFF: Move.CODER,
    Cue.SENSITIVE: Move.CODER,
}


def expert_without(role: Move, redos: int) -> Player:
    async def player(episode: Episode, runner: Runner) -> str:
        legal = [move for move in episode.view.legal_actions if move != role]
        observation = episode.observation().model_copy(update={"legal_actions": legal})
        state, status = episode.state, status_of(episode.state)
        if await expert(episode, runner) == role:
            for move in _redo(state, status, role, redos):
                if move in legal:
                    return move
        return POLICIES["expert"](observation, Key())

    return player


def _redo(state: State, status: Status, role: Move, redos: int) -> list[Move]:
    """What the cues that `role` would have settled suggest by themselves."""
    moves = [
        _REDO[cue]
        for cue in status.cues
        if cue in _REDO and CLEARED_BY.get(cue, Move.RECOVERY) is role
    ]
    moves = [m for m in moves if state.called(m, None if m in UPSTREAM else state.current) <= redos]
    if status.stage is not Stage.RED:
        return [] if status.slack is Slack.LOW else moves
    # Red work is lost if it stays red, so retrying has no limit. Lasting red may be a wrong test.
    retries, rewrites = (state.called(maker, state.current) for maker in (Move.CODER, Move.QA))
    return [*moves, Move.QA if retries > 2 + rewrites else Move.CODER]


async def every_checker_is_needed(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> str:
    if LEVEL not in scope.levels_of(env):
        return f"not run: it plays level {LEVEL}"
    episodes = await starts(env, runner, LEVEL, 6 * scope.seeds)

    async def wins(player: Player) -> int:
        return sum(bool(end.success) for end in await ends(episodes, player, runner))

    whole, deprived = await wins(expert), []
    for role in (Move.RECOVERY, *CHECKERS):
        best = max([await wins(expert_without(role, redos)) for redos in REDOS])
        if best >= whole:
            raise AuditFailure(
                f"At level {LEVEL}, expert wins {whole} of {len(episodes)}, and {best} without "
                f"{role}. Make the faults that {role} finds commoner, or harder to redo away."
            )
        deprived.append(f"{best} without {role}")
    return f"expert wins {whole} of {len(episodes)}; {', '.join(deprived)}"

"""Agents that need no model. They emit real artefacts, sometimes with real faults in them."""

from forgerl_envs.forge.agents import Team
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.teams.simulated import checkers, makers, recovery

SIMULATED: Team = {
    Move.INTAKE: makers.intake,
    Move.ARCHITECT: makers.architect,
    Move.PLANNER: makers.planner,
    Move.QA: makers.qa,
    Move.CODER: makers.coder,
    Move.RECOVERY: recovery.recovery,
    Move.SECURITY: checkers.security,
    Move.OVERSIGHT: checkers.oversight,
    Move.REVIEWER: checkers.reviewer,
}

"""The agents of the evidence view, who fix a fault once the manager's note names it.

Projects made from a repository are played by the same rules in every view.
"""

from forgerl_envs.forge.agents import Team
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.teams.evidence import checkers, makers, proving
from forgerl_envs.forge.teams.simulated import SIMULATED

EVIDENCE_TEAM: Team = {
    Move.INTAKE: makers.intake,
    Move.ARCHITECT: makers.architect,
    Move.PLANNER: makers.planner,
    Move.QA: makers.qa,
    Move.CODER: makers.coder,
    Move.RECOVERY: SIMULATED[Move.RECOVERY],
    Move.SECURITY: checkers.check,
    Move.OVERSIGHT: checkers.check,
    Move.REVIEWER: checkers.check,
}
PROOF_TEAM: Team = {**EVIDENCE_TEAM, Move.CODER: proving.coder}

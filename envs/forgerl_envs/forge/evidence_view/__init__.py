"""The evidence view: the manager reads the work, and a note that names a fault gets it fixed.

Projects made from a repository are played by the same rules in every view.
"""

from forgerl_envs.forge.agents import Team
from forgerl_envs.forge.evidence_view import checkers, makers
from forgerl_envs.forge.moves import Move
from forgerl_envs.forge.simulated import SIMULATED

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

"""The evidence view: the manager reads the work, and a note that names a fault gets it fixed.

Projects made from a repository are played by the same rules in every view.
"""

from forgerl_envs.forge.agents import Team
from forgerl_envs.forge.evidence_view import checkers, makers
from forgerl_envs.forge.evidence_view.blind import blind
from forgerl_envs.forge.evidence_view.keywords import keywords
from forgerl_envs.forge.evidence_view.prompt import label_view, shown_file, update_of, view_of
from forgerl_envs.forge.evidence_view.reader import Reader, best_reply
from forgerl_envs.forge.evidence_view.rules import budget
from forgerl_envs.forge.moves import Move
from forgerl_envs.forge.simulated import SIMULATED

TEAM: Team = {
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
POLICIES = {"blind": blind, "keywords": keywords}

__all__ = [
    "POLICIES",
    "TEAM",
    "Reader",
    "best_reply",
    "budget",
    "label_view",
    "shown_file",
    "update_of",
    "view_of",
]

"""The nine agents as models on an OpenAI-compatible endpoint.

`briefing` and `prompts/` say what a role is told, `outputs` what it must deliver, and `agent`
holds the conversation. Every reply enters the record, so replay and fork need no model.
"""

from functools import cache

from forgerl_envs.forge.agents import Team
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import CHECKERS
from forgerl_envs.forge.teams.live import checkers, makers, measures, recovery
from forgerl_envs.forge.teams.live.agent import LiveAgent
from forgerl_envs.forge.teams.live.crew import ResolveLiveAgents, check_settings, models
from forgerl_envs.forge.teams.simulated import SIMULATED

__all__ = ["LIVE", "ResolveLiveAgents", "check_settings", "mixed_team", "models"]

LIVE: Team = {
    Move.INTAKE: LiveAgent(makers.intake, measures.intake),
    Move.ARCHITECT: LiveAgent(makers.architect, measures.architect),
    Move.PLANNER: LiveAgent(makers.planner, measures.planner),
    Move.QA: LiveAgent(makers.qa, measures.qa),
    Move.CODER: LiveAgent(makers.coder, measures.coder),
    Move.RECOVERY: LiveAgent(recovery.recovery, measures.recovery),
    **dict.fromkeys(CHECKERS, LiveAgent(checkers.check, measures.checker)),
}


@cache
def mixed_team(live: frozenset[Move]) -> Team:
    return {role: (LIVE if role in live else SIMULATED)[role] for role in SIMULATED}

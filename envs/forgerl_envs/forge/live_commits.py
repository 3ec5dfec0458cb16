"""The `Rules` of commits whose coder is a model. Only an episode that needs them imports them."""

from collections.abc import Mapping
from dataclasses import replace
from math import ceil
from statistics import mean

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.agents import Job, Team
from forgerl_envs.forge.game.files import tokens_in
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.proof_rules import changes_of
from forgerl_envs.forge.game.roles import PRICES
from forgerl_envs.forge.game.state import Crew, State, Work
from forgerl_envs.forge.project import Task
from forgerl_envs.forge.rules import ProofRules
from forgerl_envs.forge.teams.live.asking import SHORTEST_ROOM
from forgerl_envs.forge.teams.live.commits import agents
from forgerl_envs.forge.teams.live.commits.briefing import briefing
from forgerl_envs.forge.teams.live.crew import ResolveLiveAgents
from forgerl_envs.llm.endpoint import guess_tokens

_LIVE: Team = {Move.CODER: agents.coder, Move.RECOVERY: agents.recovery}
_FURTHER_CALLS = 0.75
"""The budget allows so many more calls of the coder for each task."""


class LiveProofRules(ProofRules):
    """The coder acts on any note, and every call of it costs what it uses."""

    def prices(self, state: State) -> Mapping[Move, int]:
        """The coder's is the mean, over the tasks, of its first prompt and a reply. It blocks."""
        price = mean(_first_call(state, task) for task in state.project.tasks)
        return {**PRICES, **dict.fromkeys(_LIVE, ceil(price / 100) * 100)}

    def budget(self, state: State) -> int:
        further_calls = ceil(_FURTHER_CALLS * len(state.project.tasks))
        return super().budget(state) + further_calls * state.prices[Move.CODER]

    def team(self, state: State) -> Team:
        return {**super().team(state), **_LIVE}


async def resolve_crew(effects: Effects) -> Crew:
    crew = await effects.run(ResolveLiveAgents())
    if Move.CODER not in crew.live:
        raise RequestError(
            "llm_not_configured",
            "On commits only the coder can be live, and it has no model. "
            "Give --llm-model, or --llm-role coder=MODEL.",
        )
    return replace(crew, live=frozenset(_LIVE))


def _first_call(state: State, task: Task) -> int:
    """The reply is reckoned as the real change's diff, times the crew's scale."""
    assert state.crew is not None
    changes, none = changes_of(state), frozenset[str]()
    tested = state._replace(work={task.id: Work(tests=changes.write_tests(task, {}, none, none))})
    reply = max(tokens_in(changes.changes[task.path].diff(None)), SHORTEST_ROOM)
    return guess_tokens(briefing(Job(Move.CODER, tested, task, ""))) + state.crew.scale * reply

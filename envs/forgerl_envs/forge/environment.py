"""Forge as an environment."""

from collections.abc import Mapping

from forgerl_envs.environment import Change, Environment, Part, Transition, View
from forgerl_envs.errors import RequestError
from forgerl_envs.forge.agents import Team
from forgerl_envs.forge.audits import AUDIT_CHECKS
from forgerl_envs.forge.live import Muster, mixed_team
from forgerl_envs.forge.oracle import best_reply
from forgerl_envs.forge.policies import POLICIES
from forgerl_envs.forge.project import Project, generate
from forgerl_envs.forge.reliability import ForgeParams, Reliability
from forgerl_envs.forge.simulated import SIMULATED
from forgerl_envs.forge.snapshot import Snapshot, snapshot, workspace
from forgerl_envs.forge.state import Crew, State
from forgerl_envs.forge.tiers import TIERS
from forgerl_envs.forge.turn import Turn
from forgerl_envs.forge.views import label_view, update_of, view_of
from forgerl_envs.runner import Effects
from forgerl_envs.versions import major


class Forge(Environment[ForgeParams, State]):
    name = "forge"
    description = "Manage nine fallible agents that build real, really tested software."
    version = "1.1"
    category = "forge"
    levels = len(TIERS)
    params_type = ForgeParams
    views = ("full", "compact")
    policies = POLICIES
    audit_checks = AUDIT_CHECKS

    async def reset(self, params: ForgeParams, effects: Effects) -> State:
        version = int(major(self.version_of(params)))
        project = generate(params.key.fold("project"), params.level, params.split, version)
        tier = TIERS[params.level]
        if params.agents == "simulated":
            return opening(params, project, tier.budget(len(project.tasks)))
        crew = await effects.run(Muster())
        return opening(params, project, tier.budget(len(project.tasks), crew.prices), crew)

    async def step(self, state: State, text: str, effects: Effects) -> Transition[State]:
        return await Turn(state, self.team(state, effects), effects).play(text)

    def observe(self, state: State) -> View:
        return view_of(state)

    def describe_update(self, change: Change[State]) -> str:
        return update_of(change)

    def label_prompt(self, state: State) -> Mapping[str, Part]:
        return label_view(state)

    async def oracle(self, state: State, effects: Effects) -> str:
        return best_reply(state)

    def team(self, state: State, effects: Effects) -> Team:
        """The agent for each role."""
        return mixed_team(state.crew.live) if state.crew else SIMULATED

    @staticmethod
    def snapshot(state: State) -> Snapshot:
        return snapshot(state)

    @staticmethod
    def workspace(state: State) -> Mapping[str, str]:
        """The project's files by path. They hold the hidden scenarios, so the game must be over."""
        if state.outcome is None:
            message = "The workspace holds the hidden scenarios. Finish the episode first."
            raise RequestError("episode_not_done", message, 409)
        return workspace(state)


def opening(params: ForgeParams, project: Project, budget: int, crew: Crew | None = None) -> State:
    """The state before the first move, on a generated project or a user's own."""
    limit = TIERS[params.level].step_limit
    state = State(params, params.key, project, Reliability.of(params), budget, limit)
    return state._replace(crew=crew, prices=crew.prices) if crew else state

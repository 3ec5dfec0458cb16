"""Forge as an environment."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from forgerl_envs.core.environment import Change, Environment, Part, Transition, View
from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.core.runner import Effects
from forgerl_envs.core.versions import major
from forgerl_envs.forge.agents import Team
from forgerl_envs.forge.audits import AUDIT_CHECKS
from forgerl_envs.forge.game import evidence_rules
from forgerl_envs.forge.game.moves import read_order
from forgerl_envs.forge.game.reliability import ForgeParams, Reliability
from forgerl_envs.forge.game.state import Crew, State
from forgerl_envs.forge.game.tiers import TIERS
from forgerl_envs.forge.policies import reader
from forgerl_envs.forge.policies.blind import blind
from forgerl_envs.forge.policies.keywords import keywords
from forgerl_envs.forge.policies.oracle import best_reply
from forgerl_envs.forge.policies.scripted import POLICIES
from forgerl_envs.forge.project import Project, generate
from forgerl_envs.forge.project.varied import SERVICES
from forgerl_envs.forge.snapshot import Snapshot, snapshot, workspace
from forgerl_envs.forge.teams.evidence import EVIDENCE_TEAM
from forgerl_envs.forge.teams.live import Muster, mixed_team
from forgerl_envs.forge.teams.simulated import SIMULATED
from forgerl_envs.forge.turn.play import Turn
from forgerl_envs.forge.views import evidence
from forgerl_envs.forge.views.summary import label_view, update_of, view_of
from forgerl_envs.keyed import Key
from forgerl_envs.sandbox import require_isolation


class Forge(Environment[ForgeParams, State]):
    name = "forge"
    description = "Manage nine fallible agents that build real, really tested software."
    version = "1.2"
    category = "forge"
    levels = len(TIERS)
    params_type = ForgeParams
    views = ("full", "compact", "evidence")
    policies = MappingProxyType({**POLICIES, "blind": blind, "keywords": keywords})
    audit_checks = AUDIT_CHECKS
    chance_policy = "heuristic"
    """The plain pipeline wins when no fault occurs, so the audit takes it for chance."""

    async def reset(self, params: ForgeParams, effects: Effects) -> State:
        project, tier = await self._project(params, effects), TIERS[params.level]
        if project.reference:
            return opening(params, project, evidence_rules.budget(len(project.tasks)))
        if params.agents == "simulated":
            return opening(params, project, tier.budget(len(project.tasks)))
        crew = await effects.run(Muster())
        return opening(params, project, tier.budget(len(project.tasks), crew.prices), crew)

    async def _project(self, params: ForgeParams, effects: Effects) -> Project:
        if params.project != "generated":
            return await _from_repository(params, effects)
        version = int(major(self.version_of(params)))
        project = generate(params.key.fold("project"), params.level, params.split, version)
        if params.view == "evidence" and params.agents == "simulated":
            return replace(project, reference=SERVICES)
        return project

    async def step(self, state: State, text: str, effects: Effects) -> Transition[State]:
        return await Turn(state, self.team(state, effects), effects).play(text)

    def observe(self, state: State) -> View:
        return evidence.view_of(state) if state.shows_evidence else view_of(state)

    def describe_update(self, change: Change[State]) -> str:
        return evidence.update_of(change) if change.after.shows_evidence else update_of(change)

    def label_prompt(self, state: State) -> Mapping[str, Part]:
        return evidence.label_view(state) if state.shows_evidence else label_view(state)

    async def oracle(self, state: State, effects: Effects) -> str:
        return reader.best_reply(state) if state.project.reference else best_reply(state)

    def privileged_policy(
        self, name: str
    ) -> Callable[[State, Key, Effects], Awaitable[str]] | None:
        """`reader:<recall>`. Its key stays the same for a whole episode."""
        kind, _, recall = name.partition(":")
        return reader.Reader.named(recall) if kind == "reader" else None

    def team(self, state: State, effects: Effects) -> Team:
        """The agent for each role."""
        if state.crew:
            return mixed_team(state.crew.live)
        return EVIDENCE_TEAM if state.project.reference else SIMULATED

    @staticmethod
    def read_reply(state: State, text: str) -> str | None:
        """A reply as it is understood, such as `coder T2: line 14`. None if it is unreadable."""
        if (order := read_order(text, inspect=state.shows_evidence)) is None:
            return None
        move = " ".join(filter(None, (order.move, order.task, order.path)))
        return f"{move}: {order.note}" if order.note else move

    @staticmethod
    def snapshot(state: State) -> Snapshot:
        return snapshot(state)

    @staticmethod
    def workspace(state: State) -> Mapping[str, Any]:
        """The project's files by path. They hold the hidden scenarios, so the game must be over."""
        if state.outcome is None:
            message = "The workspace holds the hidden scenarios. Finish the episode first."
            raise RequestError("episode_not_done", message, 409)
        return workspace(state)


async def _from_repository(params: ForgeParams, effects: Effects) -> Project:
    if not params.project.startswith("repo/"):
        message = f"Forge's project is 'generated' or 'repo/<name>', not {quoted(params.project)}."
        raise RequestError("invalid_request", message)
    if params.agents == "live":
        raise RequestError("unsupported", "Live agents do not work on 'repo/…' projects.")
    # Imported here, so that a server with no repository does not pay for it.
    from forgerl_envs.forge.project.repository import from_repository
    from forgerl_envs.repo import open_corpus

    corpus = await open_corpus(params.project)
    await require_isolation(effects.runner)
    return from_repository(corpus, params.key, params.level, params.split)


def opening(params: ForgeParams, project: Project, budget: int, crew: Crew | None = None) -> State:
    """The state before the first move, on a generated project or a user's own."""
    limit = TIERS[params.level].step_limit
    state = State(params, params.key, project, Reliability.of(params), budget, limit)
    return state._replace(crew=crew, prices=crew.prices) if crew else state

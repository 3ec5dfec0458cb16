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
from forgerl_envs.forge.game.reliability import ForgeParams, Reliability
from forgerl_envs.forge.game.rewards import Weights
from forgerl_envs.forge.game.state import Crew, Rules, State
from forgerl_envs.forge.game.tiers import TIERS
from forgerl_envs.forge.policies import reader
from forgerl_envs.forge.policies.blind import blind
from forgerl_envs.forge.policies.keywords import keywords
from forgerl_envs.forge.policies.scripted import POLICIES
from forgerl_envs.forge.policies.tutor import tutor
from forgerl_envs.forge.project import Project, generate
from forgerl_envs.forge.project.varied import SERVICES
from forgerl_envs.forge.rules import VIEWS, NoteRules, RewriteRules
from forgerl_envs.forge.single_decisions import draw_decision, judge_decision
from forgerl_envs.forge.snapshot import Snapshot, snapshot, workspace
from forgerl_envs.forge.teams.live import ResolveLiveAgents
from forgerl_envs.forge.turn.play import Turn
from forgerl_envs.forge.views.summary import label_lines
from forgerl_envs.keyed import Key
from forgerl_envs.sandbox import require_isolation


class Forge(Environment[ForgeParams, State]):
    name = "forge"
    description = "Manage nine fallible agents that build real, really tested software."
    version = "1.2"
    category = "forge"
    levels = len(TIERS)
    params_type = ForgeParams
    views = tuple(VIEWS)
    policies = MappingProxyType({**POLICIES, "blind": blind, "keywords": keywords})
    audit_checks = AUDIT_CHECKS
    chance_policy = "heuristic"
    """The plain pipeline wins when no fault occurs, so the audit takes it for chance."""

    async def reset(self, params: ForgeParams, effects: Effects) -> State:
        if not params.single_decision:
            return await self._open(params, effects)
        _check_single_decision(params)
        return await draw_decision(await self._open(params, effects), self._play, effects)

    async def _open(self, params: ForgeParams, effects: Effects) -> State:
        if params.project != "generated":
            return opening(params, await _from_repository(params, effects), NoteRules)
        version = int(major(self.version_of(params)))
        project = generate(params.key.fold("project"), params.level, params.split, version)
        if params.agents == "live":
            return opening(params, project, crew=await effects.run(ResolveLiveAgents()))
        if params.view == "evidence":
            return opening(params, replace(project, reference=SERVICES), NoteRules)
        return opening(params, project)

    async def step(self, state: State, text: str, effects: Effects) -> Transition[State]:
        moved = await self._play(state, text, effects)
        return judge_decision(state, text, moved) if state.decision else moved

    async def _play(self, state: State, text: str, effects: Effects) -> Transition[State]:
        return await Turn(state, self.team(state, effects), effects).play(text)

    def observe(self, state: State) -> View:
        return state.rules.observe(state)

    def describe_update(self, change: Change[State]) -> str:
        return change.after.rules.describe_update(change)

    def problem_content(self, params: ForgeParams, state: State) -> object:
        return None  # The seed also draws every fault that the agents make.

    def label_prompt(self, state: State) -> Mapping[str, Part]:
        return label_lines(self.observe(state).prompt)

    async def oracle(self, state: State, effects: Effects) -> str:
        return state.rules.best_reply(state)

    def privileged_policy(
        self, name: str
    ) -> Callable[[State, Key, Effects], Awaitable[str]] | None:
        """`tutor` and `reader:<recall>`. The key stays the same for a whole episode."""
        if name == "tutor":
            return tutor
        kind, _, recall = name.partition(":")
        return reader.Reader.named(recall) if kind == "reader" else None

    def team(self, state: State, effects: Effects) -> Team:
        """The agent for each role."""
        return state.rules.team(state)

    @staticmethod
    def read_reply(state: State, text: str) -> str | None:
        """A reply as it is understood, such as `coder T2: line 14`. None if it is unreadable."""
        if (order := state.read(text)) is None:
            return None
        move = " ".join(filter(None, (order.move, order.task, order.path)))
        return f"{move}: {order.note}" if order.note else move

    @staticmethod
    def snapshot(state: State) -> Snapshot:
        return snapshot(state)

    @staticmethod
    def workspace(state: State) -> Mapping[str, Any]:
        """The project's files by path. They hold the hidden scenarios, so the game must be over."""
        if state.decision:
            raise RequestError("no_workspace", "A single decision builds no project.", 404)
        if state.outcome is None:
            message = "The workspace holds the hidden scenarios. Finish the episode first."
            raise RequestError("episode_not_done", message, 409)
        return workspace(state)


def _check_single_decision(params: ForgeParams) -> None:
    conflicts = {
        "needs the evidence view. Set view=evidence.": params.view != "evidence",
        "is judged by the planted faults, so it needs simulated agents.": params.agents == "live",
        "pays 1 or 0, so it takes no 'reward'.": params.reward != Weights(),
    }
    for reason, found in conflicts.items():
        if found:
            raise RequestError("unsupported", f"'single_decision' {reason}")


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


def opening(
    params: ForgeParams,
    project: Project,
    rules: Callable[[str], Rules] = RewriteRules,
    crew: Crew | None = None,
) -> State:
    """The state before the first move. `rules` is a class from `forge.rules`."""
    chosen, limit = rules(params.view), TIERS[params.level].step_limit
    state = State(params, params.key, chosen, project, Reliability.of(params), 0, limit)
    state = state._replace(crew=crew, prices=crew.prices) if crew else state
    return state._replace(budget=chosen.budget(state))

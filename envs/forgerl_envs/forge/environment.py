"""Forge as an environment."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, get_args

from forgerl_envs.audit import Check
from forgerl_envs.catalog import registry
from forgerl_envs.core.environment import Change, Environment, Part, Transition, View
from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.core.runner import Effects
from forgerl_envs.core.versions import major
from forgerl_envs.forge.agents import Team
from forgerl_envs.forge.audits import AUDIT_CHECKS, checks_on_commits
from forgerl_envs.forge.game.proof_rules import changes_of
from forgerl_envs.forge.game.reliability import ForgeParams, Reliability
from forgerl_envs.forge.game.rewards import Weights
from forgerl_envs.forge.game.script_moves import with_script
from forgerl_envs.forge.game.state import Crew, Rules, State
from forgerl_envs.forge.game.tiers import TIERS
from forgerl_envs.forge.policies import reader
from forgerl_envs.forge.policies.blind import blind
from forgerl_envs.forge.policies.diff_shortcuts import shape
from forgerl_envs.forge.policies.keywords import keywords
from forgerl_envs.forge.policies.scripted import POLICIES
from forgerl_envs.forge.policies.tutor import tutor
from forgerl_envs.forge.project import Project, generate
from forgerl_envs.forge.project.varied import SERVICES
from forgerl_envs.forge.rules import VIEWS, NoteRules, ProofRules, RewriteRules
from forgerl_envs.forge.single_decisions import draw_decision, judge_decision
from forgerl_envs.forge.snapshot import Snapshot, snapshot, workspace
from forgerl_envs.forge.teams.live import ResolveLiveAgents
from forgerl_envs.forge.turn.play import Turn
from forgerl_envs.forge.views.summary import label_lines
from forgerl_envs.keyed import Key, Split
from forgerl_envs.sandbox import require_isolation

if TYPE_CHECKING:
    from forgerl_envs.repo import Repository


class Forge(Environment[ForgeParams, State]):
    name = "forge"
    description = "Manage nine fallible agents that build real, really tested software."
    version = "1.3"
    category = "forge"
    levels = len(TIERS)
    params_type = ForgeParams
    views = tuple(VIEWS)
    policies = MappingProxyType({**POLICIES, "blind": blind, "keywords": keywords, "shape": shape})
    chance_policy = "heuristic"
    """The plain pipeline wins when no fault occurs, so the audit takes it for chance."""

    @property
    def audit_checks(self) -> Mapping[str, Check]:  # type: ignore[override]
        """With checks on the first served repository that has commit tasks, if one does."""
        repositories = (name for name in registry.names() if name.startswith("repo/"))
        project = next(filter(_has_commits, repositories), None)
        return {**AUDIT_CHECKS, **(checks_on_commits(project) if project else {})}

    def parse(self, data: Mapping[str, Any], also: tuple[str, ...] = ()) -> ForgeParams:
        """Settles `task_kind`. On commits, the evidence view is the default."""
        params = super().parse(data, also)
        readable = params.view == "evidence" or "view" not in data
        if params.project == "generated":
            if params.task_kind:
                raise RequestError("invalid_request", "'task_kind' needs project=repo/<name>.")
            return params
        if params.task_kind == "commit" and not readable:
            raise RequestError("unsupported", "Commits are read as diffs. Set view=evidence.")
        kind = params.task_kind or ("commit" if readable and _has_commits(params.project) else None)
        if kind == "commit":
            return params.model_copy(update={"task_kind": kind, "view": "evidence"})
        return params

    async def reset(self, params: ForgeParams, effects: Effects) -> State:
        if not params.single_decision:
            return await self._open(params, effects)
        _check_single_decision(params)
        return await draw_decision(await self._open(params, effects), self._play, effects)

    async def _open(self, params: ForgeParams, effects: Effects) -> State:
        if params.task_kind == "commit":
            return await _open_commits(params, effects)
        if params.project != "generated":
            return await _open_functions(params, effects)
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

    def large_parts(self, state: State) -> Iterable[object]:
        changes = changes_of(state).changes.values() if state.rules.needs_proof else ()
        return [part for c in changes for part in (c.corpus.python_files, c.corpus.sources)]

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
        said = f"{move}: {order.note}" if order.note else move
        return with_script(said, order.script) if order.script else said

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


def _has_commits(project: str) -> bool:
    stored = _repository(project).stored
    return any(stored.tasks.pool(split, "commit", None) for split in get_args(Split))


def _repository(project: str) -> "Repository":
    if not project.startswith("repo/"):
        message = f"Forge's project is 'generated' or 'repo/<name>', not {quoted(project)}."
        raise RequestError("invalid_request", message)
    # Imported here, so that a server with no repository does not pay for it.
    from forgerl_envs.repo import served

    return served(project)


async def _open_functions(params: ForgeParams, effects: Effects) -> State:
    from forgerl_envs.forge.project.repository import from_repository

    repository = _repository(params.project)
    if params.agents == "live":
        message = "On a repository, live agents need task_kind=commit and the evidence view."
        raise RequestError("unsupported", message)
    corpus = await repository.corpus()
    await require_isolation(effects.runner)
    project = from_repository(corpus, params.key, params.level, params.split)
    return opening(params, project, NoteRules)


async def _open_commits(params: ForgeParams, effects: Effects) -> State:
    from forgerl_envs.forge.live_commits import LiveProofRules, resolve_crew
    from forgerl_envs.forge.project.changes.drawing import from_commits

    stored = _repository(params.project).stored
    crew = await resolve_crew(effects) if params.agents == "live" else None
    await require_isolation(effects.runner)
    project = await from_commits(effects, stored, params.key, params.level, params.split)
    rules = LiveProofRules if crew else ProofRules
    return await effects.runner.compute(opening, params, project, rules, crew)


def opening(
    params: ForgeParams,
    project: Project,
    rules: Callable[[str], Rules] = RewriteRules,
    crew: Crew | None = None,
) -> State:
    """The state before the first move. `rules` is a class from `forge.rules`."""
    chosen, limit = rules(params.view), TIERS[params.level].step_limit
    state = State(params, params.key, chosen, project, Reliability.of(params), 0, limit)
    if crew:
        state = state._replace(crew=crew)
        state = state._replace(prices=chosen.prices(state))
    return state._replace(budget=chosen.budget(state))

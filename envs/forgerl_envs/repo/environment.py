"""`repo/<name>`: a coding task in a real repository, played with tools."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Any

from pydantic import Field, field_validator

from forgerl.actions import tool_call
from forgerl.wire import EnvInfo, Observation
from forgerl_envs.core.environment import Change, Environment, StopReason, Transition, View
from forgerl_envs.core.errors import RequestError, suggest
from forgerl_envs.core.params import Checked, Params
from forgerl_envs.core.runner import Effects
from forgerl_envs.keyed import Key
from forgerl_envs.repo import calls, grading, oracle, prompt, tools
from forgerl_envs.repo.checkout import Checkout
from forgerl_envs.repo.corpus import LEVELS, Corpus, Task, TaskKind
from forgerl_envs.repo.exporting import export, patch
from forgerl_envs.repo.stored import StoredRepository
from forgerl_envs.repo.tasks import TaskTests, tests_of
from forgerl_envs.repo.workspace import Workspace
from forgerl_envs.sandbox import require_isolation

_MINOR_VERSION = 1


class RepoReward(Checked):
    partial_credit: float = Field(0.0, ge=0, le=1)
    """Paid on failure, times the share of the failing hidden tests that were fixed."""
    invalid_action: float = Field(-0.01, ge=-1, le=0)


class RepoParams(Params):
    task: str | None = Field(None, description="This task, whatever its split and level.")
    task_kind: TaskKind | None = None
    reward: RepoReward = RepoReward()
    tools: list[str] = Field(
        [], validate_default=True, description="The tools to offer beside `submit`. Default: all."
    )
    max_calls: int | None = Field(None, ge=1, le=1000, description="The limit on tool calls.")

    @field_validator("tools")
    @classmethod
    def _settled(cls, names: list[str]) -> list[str]:
        """A record names its tools, so that it replays the same when there are more."""
        if unknown := [name for name in names if name not in tools.CALLS]:
            raise ValueError(f"there is no such tool. {suggest(unknown[0], tools.CALLS)}")
        return [name for name in tools.CALLS if not names or name in (*names, "submit")]


@dataclass(frozen=True, slots=True)
class RepoState:
    params: RepoParams
    task: Task
    task_id: str
    tests: TaskTests
    statement: str
    workspace: Workspace
    history: tuple[prompt.Exchange, ...] = ()
    done: bool = False
    last_info: Mapping[str, Any] = field(default_factory=dict)
    """Of the latest call."""

    @property
    def tools(self) -> tuple[str, ...]:
        return tuple(self.params.tools)

    @property
    def max_calls(self) -> int:
        return self.params.max_calls or self.task.calls

    @property
    def steps_left(self) -> int:
        return self.max_calls - len(self.history)

    @property
    def posed(self) -> Mapping[str, str]:
        return self.workspace.checkout.posed


class Repository(Environment[RepoParams, RepoState]):
    category = "repository"
    levels = LEVELS
    params_type = RepoParams
    record_defaults = MappingProxyType({"tools": list(tools.FIRST_TOOLS)})
    version_advice = "It was played on another corpus. Copy that one into the data folder."

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.stored = StoredRepository(folder)
        manifest = self.stored.manifest
        self.name, self.version = f"repo/{folder.name}", f"{manifest.version}.{_MINOR_VERSION}"
        if manifest.format == 1:  # Its seeds first drew tasks at random, and now do so in epochs.
            self.older_versions, self.version = [self.version], f"{manifest.version}-2.0"
        if manifest.split_by == "repository":  # So that an audit finds its tasks.
            self.settings = {"split": next(s for s, n in self.stored.sizes()["rows"].items() if n)}
        self.description = f"Coding tasks in the repository of {manifest.package}, with tools."

    @property
    def audit_checks(self) -> Mapping[str, Any]:  # type: ignore[override]
        return import_module("forgerl_envs.repo.cheats").CHECKS  # type: ignore[no-any-return]

    async def corpus(self) -> Corpus:
        """Read at its first use, so that a server starts as fast with many repositories."""
        return await self.stored.corpus()

    def describe(self) -> EnvInfo:
        return EnvInfo.model_validate(super().describe().model_dump() | self.stored.sizes())

    def parse(self, data: Mapping[str, Any], also: tuple[str, ...] = ()) -> RepoParams:
        """Draws the task, so that the record names it. With no level, it may be of any."""
        params = super().parse(data, also)
        tasks, kind = self.stored.tasks, params.task_kind
        if params.task is not None:
            entry = tasks.find(params.task, kind)
        elif self.version_of(params) in self.older_versions:
            return params
        else:
            level = params.level if "level" in data else None
            entry = tasks.draw(params.seed, params.split, kind, level)
        # A curriculum counts on the level that it asked for, even where another stands in.
        level = params.level if "level" in data else entry.task.level
        return params.model_copy(update={"task": entry.id, "split": entry.split, "level": level})

    async def reset(self, params: RepoParams, effects: Effects) -> RepoState:
        await require_isolation(effects.runner)
        tasks = self.stored.tasks
        if params.task is None:
            entry = tasks.draw_at_random(params.key, params.split, params.task_kind, params.level)
        else:
            entry = tasks.find(params.task)
        task, corpus = entry.task, await self.stored.corpus_of(entry.task)
        tests = tests_of(corpus, task)
        statement = prompt.statement(corpus, task, tests, params.tools)
        workspace = Workspace(Checkout(corpus, corpus.posed(task), tests.hidden))
        return RepoState(params, task, entry.id, tests, statement, workspace)

    async def step(self, state: RepoState, text: str, effects: Effects) -> Transition[RepoState]:
        label, rewards, call = "Invalid call", {}, None
        try:
            call = tools.read_call(text, state.tools)
            label = prompt.label(call)
            outcome = await calls.perform(effects, state.workspace, state.tests, call)
        except tools.InvalidCall as mistake:
            outcome = calls.Outcome(state.workspace, str(mistake))
            rewards = {"invalid_action": state.params.reward.invalid_action}
        state = replace(state, workspace=outcome.workspace, last_info=outcome.info)
        result = outcome.result
        submitted = isinstance(call, tools.Submit)
        stop_reason, solved = None, False
        if submitted or state.steps_left == 1:
            verdict, earned = await _grade(state, effects)
            solved, rewards = verdict.solved, rewards | earned
            lost = StopReason.FAILED if submitted else StopReason.STEP_LIMIT
            stop_reason = StopReason.SOLVED if solved else lost
            last = "" if submitted else f"{result}\n\nThat was your last call. "
            result = last + effects.keep("verdict", verdict.feedback)
        history = (*state.history, prompt.Exchange(label, result))
        state = replace(state, history=history, done=bool(stop_reason))
        return Transition(state, rewards, result, stop_reason, solved)

    def observe(self, state: RepoState) -> View:
        opening = state.statement, prompt.instructions(state.tools, state.max_calls)
        parts = [*opening, *prompt.transcript(state.history), *_calls_left(state)]
        task = state.task
        info: dict[str, Any] = {
            "task": state.task_id,
            "task_kind": task.kind,
            "task_level": task.level,
        }
        info |= state.last_info if state.history else {"statement": state.statement}
        if state.done:
            every = state.workspace.corpus.functions
            functions = [every[at] for at, _ in task.faults] or every
            info["functions"] = [f"{function.path}:{function.name}" for function in functions]
        return View("\n\n".join(parts), (), {**info, "steps_left": state.steps_left})

    def problem_content(self, params: RepoParams, state: RepoState) -> object:
        return state.task_id

    def large_parts(self, state: RepoState) -> Sequence[object]:
        corpus = state.workspace.corpus
        snapshot = (corpus.python_files, corpus.sources) if corpus.index.commit else ()
        checkout, changes = state.workspace.checkout, state.workspace.changes
        files = (checkout.posed, checkout.shown, *filter(None, changes.values()))
        return (*files, *state.history, *snapshot)

    def describe_update(self, change: Change[RepoState]) -> str:
        history = change.after.history
        return "\n\n".join([prompt.exchange(len(history), history[-1]), *_calls_left(change.after)])

    def list_tools(self, state: RepoState) -> Sequence[Mapping[str, Any]]:
        return tools.schemas(state.tools)

    async def oracle(self, state: RepoState, effects: Effects) -> str:
        known = state.workspace, state.statement, state.history, state.tests, state.steps_left
        return await effects.runner.compute(oracle.next_call, *known, state.tools)

    def guess(self, observation: Observation, key: Key) -> str:
        offered = [tool["function"]["name"] for tool in observation.tools] or tools.CALLS
        plain = [name for name in ("list_files", "run_tests", "submit") if name in offered]
        return tool_call(key.choice(plain))

    def origin(self) -> Mapping[str, Any]:
        return {"data_dir": str(self.stored.folder.parent.parent)}

    @staticmethod
    def workspace(state: RepoState) -> Mapping[str, bytes]:
        """The repository as submitted. It holds the hidden tests, so the episode must be over."""
        if not state.done:
            message = "The workspace holds the hidden tests. Finish the episode first."
            raise RequestError("episode_not_done", message, 409)
        corpus, edits = state.workspace.corpus, state.workspace.edits
        task, changes = patch(corpus, {}, state.posed), patch(corpus, state.posed, edits)
        return {**export(corpus, edits), "task.patch": task, "changes.patch": changes}


def _calls_left(state: RepoState) -> list[str]:
    return [f"Calls left: {state.steps_left}"] if state.history and not state.done else []


@dataclass(frozen=True, slots=True)
class _Score:
    solved: bool
    share: Annotated[float, Field(ge=0, le=1)]
    """Of the hidden tests, for partial credit."""


async def _grade(state: RepoState, effects: Effects) -> tuple[grading.Verdict, dict[str, float]]:
    corpus = state.workspace.corpus
    edits = await effects.runner.compute(lambda: state.workspace.edits)
    verdict = await grading.grade(effects, corpus, edits, state.tests)
    weight, share = state.params.reward.partial_credit, 0.0
    if weight and verdict.passed and not verdict.solved:
        hidden = state.tests.hidden
        share = await grading.progress(effects, corpus, state.posed, hidden, verdict.passed)
    score = effects.keep_verdict(_Score(verdict.solved, share))
    rewards = {"correct": float(score.solved)}
    if weight:
        rewards["partial_credit"] = weight * score.share
    return verdict._replace(solved=score.solved), rewards

"""The one interface of the nine agents, simulated or live."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.state import Issue, Note, Spec, State
from forgerl_envs.forge.project import Artefact, Fault, Plan, Suite, Task
from forgerl_envs.keyed import Key


@dataclass(frozen=True)
class Job:
    """One call of an agent.

    `task` is None for intake, architect and planner, and where oversight reads the specification.
    A checker that audits several tasks gets one job for each.
    """

    role: Move
    state: State
    task: Task | None
    note: str
    script: str = ""
    """The proof that came with the note."""

    @property
    def task_id(self) -> str | None:
        return self.task.id if self.task else None

    @property
    def attempt(self) -> int:
        """How often this agent has had this task before."""
        return self.state.called(self.role, self.task_id)

    @cached_property
    def key(self) -> Key:
        """The source of this call's random draws. Episodes in a group get the same one."""
        return self.state.key.fold(self.role.value, self.task_id or "", self.attempt)

    @property
    def issues(self) -> list[Issue]:
        """The open findings that this call is to mend."""
        return [issue for issue in self.state.issues if issue.concerns(self.role, self.task_id)]

    @property
    def keeps_checks(self) -> bool:
        return self.state.rules.keeps_checks(self.state, self.role, self.task_id)


@dataclass(frozen=True, slots=True)
class Delivery:
    """What a call brought. A maker that brings no artefact has failed, and its tokens are lost."""

    summary: str
    tokens: int
    spec: Spec | None = None
    design: Artefact | None = None
    obsolete: tuple[str, ...] = ()
    """With a design: the tasks whose code no longer fits it."""
    plan: Plan | None = None
    tasks: tuple[Task, ...] = ()
    """With a plan: the project's tasks, where the planner had to make them up."""
    tests: Suite | None = None
    code: Artefact | None = None
    issues: tuple[Issue, ...] = ()
    refer: str | None = None
    """From recovery: another task that must be taken up first."""
    faults: Mapping[Fault, Key] | None = None
    """The faults planted in the artefact. None if a model wrote it: it then runs as untrusted."""
    failed: bool = False
    """The agent gave nothing usable. A checker has then not read the work."""
    kept_tokens: int | None = None
    """Those of `tokens` that earn a reward if the artefact is accepted. Default: all."""
    quote: int = 0
    """The budget could not cover the call, which would take this many tokens."""
    observed: Mapping[str, bool] = field(default_factory=dict)
    """Entries for `State.observed`."""
    note: Note | None = None
    """What the agent made of the manager's note, where it looked for a place in it."""
    voids_checks: bool = False
    """With code: it was written anew, so that no checker has read it."""


class Agent(Protocol):
    async def __call__(self, job: Job, effects: Effects) -> Delivery:
        """Do the job. Raise only `Outage`, where the failure is ours and not the agent's."""


Team = Mapping[Move, Agent]

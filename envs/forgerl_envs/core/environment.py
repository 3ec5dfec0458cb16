"""An environment is three pure functions over immutable states.

`reset` turns parameters into a state, `step` turns a state and a reply into the next, and
`observe` says what the player sees. Whatever is slow or not deterministic is awaited through the
`Effects` that they are handed. Fork, replay and crash recovery follow from that.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, TypeVar

from forgerl.wire import Observation
from forgerl_envs.core.declaration import Declaration, P
from forgerl_envs.core.runner import Effects
from forgerl_envs.core.updates import after_feedback, changed_lines
from forgerl_envs.keyed import Key

S = TypeVar("S")


class StopReason(StrEnum):
    FINALIZED = "finalized"
    SOLVED = "solved"
    FAILED = "failed"
    UNREADABLE = "unreadable"
    STEP_LIMIT = "step_limit"
    BUDGET_EXHAUSTED = "budget_exhausted"


class Part(StrEnum):
    """What a line of a prompt is to the solution."""

    PREMISES = "premises"
    DISTRACTORS = "distractors"
    QUESTION = "question"
    INSTRUCTIONS = "instructions"


class View(NamedTuple):
    """What the player sees of a state. `info` is JSON, and holds no answer before the end."""

    prompt: str
    legal_actions: Sequence[str] = ()
    info: Mapping[str, Any] = {}


class Transition(NamedTuple, Generic[S]):
    """What one reply caused. A `stop_reason` ends the episode; `trace` goes into the record."""

    state: S
    rewards: Mapping[str, float]
    feedback: str = ""
    stop_reason: StopReason | None = None
    success: bool = False
    trace: Mapping[str, Any] | None = None


class Change(NamedTuple, Generic[S]):
    """One step, as `describe_update` is told of it."""

    before: S
    after: S
    old_prompt: str
    prompt: str
    feedback: str


@dataclass(frozen=True, slots=True)
class Adaptation:
    """A reset parameter that follows the player's results, through `values`, easiest first."""

    parameter: str
    values: Sequence[Any]


class Environment(Declaration[P], ABC, Generic[P, S]):
    """Set `name` and `params_type`, and define `reset`, `step`, `observe` and `oracle`.

    All else is optional. `Puzzle` and `ToolTask` are shorter ways to write one. An instance holds
    no episode.
    """

    @abstractmethod
    async def reset(self, params: P, effects: Effects) -> S: ...

    @abstractmethod
    async def step(self, state: S, text: str, effects: Effects) -> Transition[S]:
        """Score any text at all. Raise only `Outage`, when we cannot tell what it deserves."""

    @abstractmethod
    def observe(self, state: S) -> View: ...

    @abstractmethod
    async def oracle(self, state: S, effects: Effects) -> str:
        """The best reply, with hidden state in sight."""

    # Optional, for play.

    def list_tools(self, state: S) -> Sequence[Mapping[str, Any]]:
        """Function schemas in OpenAI's form. `step` gets one call, for `read_tool_call`."""
        return ()

    def describe_update(self, change: Change[S]) -> str:
        """The next message of a conversation: what the reply caused, and all that is new."""
        return after_feedback(change.feedback, changed_lines(change.old_prompt, change.prompt))

    def problem_content(self, params: P, state: S) -> object:
        """What a first state poses. Evaluations count seeds with equal content as one problem.

        By default it is the whole state. Override it where a state holds its seed, or is large.
        With None, or with what is not plain data, each seed is a problem of its own.
        """
        return state

    def large_parts(self, state: S) -> Iterable[object]:
        """The values in a state that may far outweigh its prompt, such as tests or whole files.

        A server counts each against its memory bound, once however many episodes share it. Leave
        out what the environment holds anyway.
        """
        return ()

    def adaptation(self, params: P) -> Adaptation | None:
        """The parameter, if any, that must be settled from past results before `reset`."""
        return None

    def workspace(self, state: S) -> Mapping[str, str | bytes]:
        """The files, by path, that a caller may download once the episode is over."""
        return {}

    # Optional, for baselines, audits and reports.

    audit_checks: Mapping[str, Callable[..., Awaitable[str]]] = MappingProxyType({})
    """Further checks for `forgerl audit`, by name. Each is a `forgerl_envs.audit.Check`."""

    def guess(self, observation: Observation, key: Key) -> str:
        """The `random` policy. Override it where answers are free text."""
        return key.choice(observation.legal_actions or [str(key.below(100))])

    def privileged_policy(self, name: str) -> Callable[[S, Key, Effects], Awaitable[str]] | None:
        """A named policy that sees the hidden state, as `oracle` does. Its key is the episode's."""
        return None

    def read_reply(self, state: S, text: str) -> str | None:
        """The move or answer that `step` finds in a reply, to show to people. None: unreadable."""
        return text

    @property
    def explains_replies(self) -> bool:
        """Whether `read_reply` tells what `step` finds."""
        return type(self).read_reply is not Environment.read_reply

    def label_prompt(self, state: S) -> Mapping[str, Part]:
        """The part of each whole line of the prompt, for measuring attention. No player sees it.

        A line that is left out counts as instructions. By default all of it is the question.
        """
        return dict.fromkeys(self.observe(state).prompt.splitlines(), Part.QUESTION)


AnyEnvironment = Environment[Any, Any]

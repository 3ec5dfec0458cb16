"""The whole story in one page: an environment is three pure functions over immutable states.

`reset` turns parameters into a state, `step` turns a state and a reply into the next, and
`observe` says what the player sees. Whatever is slow or not deterministic is awaited through the
`Effects` that they are handed. Fork, replay and crash recovery follow from that.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, TypeVar

from forgerl.wire import EnvInfo, Observation
from forgerl_envs.core.errors import RequestError, quoted, suggest
from forgerl_envs.core.params import Params, check
from forgerl_envs.core.runner import Effects
from forgerl_envs.core.updates import after_feedback, changed_lines
from forgerl_envs.core.versions import major
from forgerl_envs.keyed import Key

S = TypeVar("S")
P = TypeVar("P", bound=Params)

ScriptedPolicy = Callable[[Observation, Key], str]
"""Chooses a reply from the observation alone. The key is fresh for each decision."""

_LANGUAGE_ALIASES = {"no": "nb", "tl": "fil", "iw": "he", "in": "id"}
_LANGUAGE_ALIASES |= dict.fromkeys(["zh-tw", "zh-hk", "zh-mo"], "zh-hant")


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


class Environment(ABC, Generic[P, S]):
    """Subclass this, or `Puzzle`. An instance holds no episode.

    `LogicMaze(level=3, language="de")` is just a name and reset parameters, kept in `settings`.
    """

    name: str
    description: str = ""
    version: str = "1"
    """`MAJOR.MINOR`. Raise the major for other problems or rules, and the minor for wording or a
    corrected verdict."""
    older_versions: Sequence[str] = ()
    """The last minor version of each older major that `params.version` can still ask for."""
    version_advice: str = "Use the release that wrote it."
    """What to do with a record of a version that is not playable here."""
    record_defaults: Mapping[str, Any] = MappingProxyType({})
    """What a record means by leaving out a parameter, where that is not what a reset means."""
    category: str = "arena"
    levels: int = 1
    params_type: type[P]
    views: Sequence[str] = ("full",)
    languages: Sequence[str] = ("en",)
    domains: Sequence[str] = ()
    traps: bool = False
    trees: bool = False
    instant: bool = False
    """True if `step` never waits for an effect, so a batch needs no task for each episode."""
    policies: Mapping[str, ScriptedPolicy] = MappingProxyType({})

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in self.settings.items())
        return f"{type(self).__name__}({settings})"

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

    def guess(self, observation: Observation, key: Key) -> str:
        """The `random` policy. Override it where answers are free text."""
        return key.choice(observation.legal_actions or [str(key.below(100))])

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

    def origin(self) -> Mapping[str, Any]:
        """The arguments, as JSON, of the `Sources` that load this in another process."""
        return {"plugins": [inspect.getfile(type(self))]}

    def playable_versions(self) -> dict[int | str, str]:
        """Each major version, oldest first, and the minor version that plays it."""
        return {major(version): version for version in (*self.older_versions, self.version)}

    def version_of(self, params: P) -> str:
        if not self.older_versions or params.version is None:
            return self.version
        return self.playable_versions()[params.version]

    def privileged_policy(self, name: str) -> Callable[[S, Key, Effects], Awaitable[str]] | None:
        """A named policy that sees the hidden state, as `oracle` does. Its key is the episode's."""
        return None

    def label_prompt(self, state: S) -> Mapping[str, Part]:
        """The part of each whole line of the prompt, for measuring attention. No player sees it.

        A line that is left out counts as instructions. By default all of it is the question.
        """
        return dict.fromkeys(self.observe(state).prompt.splitlines(), Part.QUESTION)

    def adaptation(self, params: P) -> Adaptation | None:
        """The parameter, if any, that must be settled from past results before `reset`."""
        return None

    def reward_keys(self) -> list[str]:
        declared = self.params_type.model_fields.get("reward")
        return list(getattr(declared.annotation, "model_fields", ())) if declared else []

    def parse(self, data: Mapping[str, Any], also: tuple[str, ...] = ()) -> P:
        """Check reset parameters. What this environment cannot honour is refused, not ignored."""
        params = check(self.params_type, data, self.name, also)
        if self.older_versions or params.version is not None:
            params = self._settle_version(params)
        if params.level > self.levels:
            raise self._unsupported(f"level {params.level}", f"Its levels are 1 to {self.levels}.")
        if params.traps and not self.traps:
            raise self._unsupported("'traps'", "GET /envs says which environments have them.")
        if params.tree_depth and not self.trees:
            raise self._unsupported("'tree_depth'", "GET /envs says which environments have it.")
        if params.view not in self.views:
            raise self._unsupported(f"view {params.view!r}", suggest(params.view, self.views))
        if params.domain is not None and params.domain not in self.domains:
            hint = suggest(params.domain, self.domains)
            raise self._unsupported(f"domain {quoted(params.domain)}", hint)
        if params.language not in self.languages:
            params = params.model_copy(update={"language": self._look_up(params.language)})
        return params

    def _settle_version(self, params: P) -> P:
        playable = self.playable_versions()
        asked = major(self.version if params.version is None else str(params.version))
        if asked not in playable:
            advice = f"Its major versions are: {', '.join(map(str, playable))}."
            raise self._unsupported(f"version {quoted(params.version)}", advice)
        return params.model_copy(update={"version": asked})

    def _look_up(self, language: str) -> str:
        """BCP 47 lookup: any letter case, `pt-BR` falls back to `pt`, and `no` means `nb`."""
        known = {tag.lower(): tag for tag in self.languages}
        subtags = language[:100].lower().replace("_", "-").split("-")
        for length in range(len(subtags), 0, -1):
            prefix = "-".join(subtags[:length])
            if tag := known.get(prefix) or known.get(_LANGUAGE_ALIASES.get(prefix, prefix)):
                return tag
        raise self._unsupported(f"language {quoted(language)}", suggest(language, self.languages))

    def _unsupported(self, what: str, advice: str) -> RequestError:
        return RequestError("unsupported", f"{self.name} does not support {what}. {advice}")

    def describe(self) -> EnvInfo:
        shared = {*Params.model_fields, "reward"}
        return EnvInfo(
            name=self.name,
            version=self.version,
            versions=list(self.playable_versions()),
            description=self.description,
            category=self.category,
            levels=self.levels,
            languages=list(self.languages),
            domains=list(self.domains),
            traps=self.traps,
            trees=self.trees,
            views=list(self.views),
            reward=self.reward_keys(),
            params=[name for name in self.params_type.model_fields if name not in shared],
            policies=["random", "oracle", *self.policies],
        )


AnyEnvironment = Environment[Any, Any]

"""What travels between a client and a server."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

RECORD_FORMAT = 2
COMPACT_FORMAT = 1
"""Only what a replay needs. A server holds records in it, and is sent them in it."""
OPTIONAL_FIELDS = frozenset(
    {"prompt", "feedback", "update", "tools", "tool_results", "legal_actions", "rewards", "info"}
)
"""The fields of an observation that a caller may leave out. The others are always sent."""
EXTRA_FIELDS = frozenset({"unreadable"})
"""Sent only to a caller who names them in `fields`, since they take time to compute."""
ALL_FIELDS = sorted(OPTIONAL_FIELDS | EXTRA_FIELDS)


class Reply(BaseModel):
    """Something a server sends. Unknown fields are kept, so an old client reads a new server."""

    model_config = ConfigDict(extra="allow")


class ToolResult(Reply):
    """One tool call of the last reply, and its result."""

    tool: str
    arguments: Any = Field(description="As they were read: an object, unless the model erred.")
    content: str = Field(description="The update that this call caused, or why it did not run.")


class Observation(Reply):
    episode_id: str
    env: str
    seed: int
    level: int
    step_count: int
    prompt: str = Field(description="The rules, the reply format and all history needed to act.")
    feedback: str = Field(description="Only what the last reply caused.")
    update: str = Field(
        default="",
        description="The next user message of a conversation: what the reply caused, and all "
        "that is new. Before the first reply, the prompt.",
    )
    tools: list[dict[str, Any]] = Field(
        default=[], description="Function schemas in OpenAI's form. Empty for plain-text replies."
    )
    tool_results: list[ToolResult] = Field(
        default=[], description="One for each tool call in the last reply, in order."
    )
    legal_actions: list[str] = Field(description="Empty where the answer is free text.")
    rewards: dict[str, float] = Field(description="This step's components; they sum to `reward`.")
    success: bool | None = Field(description="Null until done.")
    stop_reason: str | None = Field(description="Null until done.")
    info: dict[str, Any]


class Result(Reply):
    observation: Observation
    reward: float
    done: bool


class Correction(Reply):
    """A step of an older minor version's record that is now judged otherwise."""

    step: int = Field(description="From 1.")
    recorded: float
    reward: float | None = Field(description="Null if the episode no longer reaches this step.")


class State(Reply):
    episode_id: str
    step_count: int
    env: str
    seed: int
    level: int
    done: bool
    success: bool | None
    total_reward: float


class EnvInfo(Reply):
    name: str
    version: str
    versions: list[int | str] = Field(default=[], description="The playable major versions.")
    code_digest: str = Field(default="", description="Of its plugin or reward functions.")
    description: str
    category: str
    levels: int = Field(description="The highest level.")
    languages: list[str]
    domains: list[str]
    traps: bool
    trees: bool
    views: list[str]
    reward: list[str] = Field(description="The keys that `reward` accepts.")
    params: list[str] = Field(description="Reset parameters of this environment alone.")
    policies: list[str]


class RecordPart(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True, allow_inf_nan=False)


class RecordedInput(RecordPart):
    """A result that running the step again would not give: a model's output, a timed-out run."""

    index: int = Field(ge=0, description="Which of the step's effects it answers, from 0.")
    kind: str
    result: Any


class RecordStep(RecordPart):
    text: str
    reward: float
    rewards: dict[str, float] | None = None
    digest: str | None = Field(None, description="A checksum of all replies and prompts so far.")
    inputs: list[RecordedInput] = []
    trace: dict[str, Any] = Field({}, description="Where the step led, such as a tree's branch.")
    # Format 2.
    prompt: str | None = Field(None, description="A later prompt, where a model read it alone.")
    update: str | None = Field(None, description="The message that followed the reply.")
    tool_results: list[ToolResult] = []
    written: str | None = Field(None, description="What the model wrote, if that is not `text`.")
    cut_off: bool = Field(False, description="The reply ran out of tokens.")
    unreadable: bool = Field(False, description="The reply held no move, answer or valid call.")
    advantage: float | None = Field(None, description="Null if the reply was not trained on.")

    @property
    def reply(self) -> str:
        """What the model wrote. `text`, which was scored, may be only the tool calls in it."""
        return self.text if self.written is None else self.written


class Rung(RecordPart):
    """The place on one curriculum's ladder that an episode was drawn from."""

    curriculum: str = Field(max_length=128)
    track: str = Field(max_length=256)
    level: int = Field(ge=1, le=10_000)


class Ticket(RecordPart):
    """The identity under which curricula count an episode, once."""

    id: str = Field(max_length=128)
    rungs: list[Rung] = Field(max_length=8)


class Record(RecordPart):
    """An episode as it was played. Any server of its environment's version can run it again.

    Format 1 holds what that needs. Format 2 adds what the policy was shown, so that it can be read
    with no server.
    """

    format: Literal[1, 2]
    episode_id: str = Field(min_length=1, max_length=255)
    env_version: str
    params: dict[str, Any]
    inputs: list[RecordedInput] = Field([], description="What the reset recorded.")
    steps: list[RecordStep]
    success: bool | None = None
    ticket: Ticket | None = None
    # Format 2.
    policy: str | None = None
    problem: str | None = Field(None, description="Shared by episodes of the same problem.")
    row: int | None = Field(None, description="Of a data set.")
    system_prompt: str | None = None
    preface: str = Field("", description="Shown before every prompt, as in a retry with feedback.")
    prompt: str | None = Field(None, description="The first one.")
    tools: list[dict[str, Any]] = []
    update: int | None = Field(None, description="The training update that it was played for.")
    group: int | None = Field(None, description="Its group within that update, from 1.")
    hook: str | None = Field(None, description="The training hook that played it, if one did.")

    @property
    def total_reward(self) -> float:
        return math.fsum(step.reward for step in self.steps)

    def to_line(self) -> str:
        """One line of a `.jsonl` file, without its newline."""
        return self.model_dump_json(exclude_unset=True)


_SHOWN = frozenset(
    {
        "policy",
        "problem",
        "row",
        "system_prompt",
        "preface",
        "prompt",
        "tools",
        "update",
        "group",
        "hook",
    }
)
_SHOWN_IN_A_STEP = frozenset(
    {"prompt", "update", "tool_results", "written", "cut_off", "unreadable", "advantage"}
)


def compact(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record's data in format 1. Data of any other format is left as it is."""
    if record.get("format") != RECORD_FORMAT or "steps" not in record:
        return dict(record)
    steps = [_without(step, _SHOWN_IN_A_STEP) for step in record["steps"]]
    return _without(record, _SHOWN) | {"format": COMPACT_FORMAT, "steps": steps}


def _without(data: Mapping[str, Any], names: frozenset[str]) -> dict[str, Any]:
    return {name: value for name, value in data.items() if name not in names}


def shown_at_reset(observation: Mapping[str, Any]) -> dict[str, Any]:
    """What format 2 keeps of the first observation."""
    shown = {"prompt": observation["prompt"]} if "prompt" in observation else {}
    if observation["env"].startswith("data/") and "row" in observation.get("info", ()):
        shown["row"] = observation["info"]["row"]
    return shown | ({"tools": list(observation["tools"])} if observation.get("tools") else {})


def shown_after_step(observation: Mapping[str, Any]) -> dict[str, Any]:
    """What format 2 keeps of a later observation."""
    shown = {"update": observation["update"]} if "update" in observation else {}
    return shown | {n: observation[n] for n in ("tool_results", "unreadable") if observation.get(n)}

"""What travels between a client and a server."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

RECORD_FORMAT = 1
OPTIONAL_FIELDS = frozenset(
    {"prompt", "feedback", "update", "tools", "tool_results", "legal_actions", "rewards", "info"}
)
"""The fields of an observation that a caller may leave out. The others are always sent."""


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
    """All that is needed to run an episode again, on any server of its environment's version."""

    format: Literal[1]
    episode_id: str = Field(min_length=1, max_length=255)
    env_version: str
    params: dict[str, Any]
    inputs: list[RecordedInput] = Field([], description="What the reset recorded.")
    steps: list[RecordStep]
    success: bool | None = None
    ticket: Ticket | None = None

    def to_line(self) -> str:
        """One line of a `.jsonl` file, without its newline."""
        return self.model_dump_json(exclude_unset=True)

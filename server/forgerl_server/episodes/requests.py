"""What callers send, and how it is read."""

from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, field_validator

from forgerl.actions import spelling, text_of, tool_call
from forgerl.wire import EXTRA_FIELDS, OPTIONAL_FIELDS, Observation
from forgerl_envs.core.errors import RequestError, quoted, suggest
from forgerl_envs.core.params import MAX_SEED, Checked, check
from forgerl_envs.keyed import Split

STEP_EXAMPLE = '{"episode_id": "<from POST /reset>", "action": {"text": "<the model\'s reply>"}}'
_USUAL_KEYS = frozenset({"episode_id", "action", "step_count", "digest"})
_DIGEST_HELP = "The digest last seen. With it, another episode under the same id is detected."


class ResetRequest(Checked):
    """The keys that the server settles. The environment checks the rest: see GET /envs."""

    model_config = ConfigDict(extra="allow")

    env: str | None = Field(None, description="Default: forge.")
    mix: dict[str, Annotated[float, Field(ge=0, le=1e9)]] | None = Field(
        None, description="In place of env: weights by name, or by category as rg:<category>."
    )
    seed: int | None = Field(None, ge=0, le=MAX_SEED, description="Drawn if left out.")
    level: int | None = Field(None, ge=1, description="Default: 1.")
    tier: int | None = Field(None, ge=1, description="Another name for level.")
    split: Split = "train"
    curriculum: str | None = Field(None, min_length=1, max_length=128)
    episode_id: str | None = Field(None, min_length=1, max_length=255)


class Action(Checked):
    """A reply as `text`, or a call of one of the observation's `tools`."""

    # verifiers takes a schema titled "Action" for MCP's.
    model_config = ConfigDict(title="ForgerlAction")

    text: str | bool | int | float | None = Field(
        None, description="The model's raw reply. A number or a Boolean is read as its spelling."
    )
    tool: str | None = Field(None, description="In place of `text`: the tool to call.")
    arguments: dict[str, Any] | str | None = Field(None, description="Of the tool call.")
    metadata: dict[str, Any] | None = Field(None, description="OpenEnv's; not used.")

    @property
    def reply(self) -> str:
        """The text that the environment is given, and the record holds."""
        if self.text is not None and self.tool is None and self.arguments is None:
            return spelling(self.text)
        if self.text is None and self.tool is not None:
            return tool_call(self.tool, self.arguments)
        message = "An action needs 'text', or else 'tool' and its 'arguments'."
        raise RequestError("invalid_request", f"{message} Send {STEP_EXAMPLE}.")


class ToolCall(Checked):
    """One of a list of calls, which run in order as one step."""

    tool: str
    arguments: dict[str, Any] | str | None = None


class StepRequest(Checked):
    episode_id: str
    action: Action
    step_count: int | None = Field(
        None, ge=0, description="The count last seen. With it, a repeated step is taken once."
    )
    digest: str | None = Field(None, description=_DIGEST_HELP)
    record: dict[str, Any] | None = Field(
        None, description="Restored first, if the episode was lost or, with `digest`, has moved on."
    )
    timeout_s: float | None = Field(None, description="OpenEnv's; not used.")
    request_id: str | None = Field(None, description="OpenEnv's; not used.")

    @field_validator("action", mode="before", json_schema_input_type=Action | list[ToolCall])
    @classmethod
    def _calls_as_text(cls, action: Any) -> Any:
        if not (isinstance(action, list) and action):
            return action
        return {"text": text_of([dict(check(ToolCall, call, "a tool call")) for call in action])}


class ForkRequest(Checked):
    count: int = Field(1, ge=1)
    step_count: int | None = Field(None, ge=0, description="The count last seen.")
    digest: str | None = Field(None, description=_DIGEST_HELP)


class Batch(Checked):
    items: list[Any]


class Move(NamedTuple):
    """A `StepRequest` that has been checked, with its action as text."""

    episode_id: str
    text: str
    step_count: int | None = None
    digest: str | None = None
    record: dict[str, Any] | None = None


def plain_text(action: Any) -> str | None:
    """The reply of an action that is just `{"text": "..."}`."""
    if type(action) is dict and len(action) == 1 and type(text := action.get("text")) is str:
        return text
    return None


def read_step(data: Any) -> Move:
    # The usual shape is checked here, since building the models takes a tenth of a cheap step.
    if type(data) is dict and data.keys() <= _USUAL_KEYS:
        episode_id, text = data.get("episode_id"), plain_text(data.get("action"))
        count, digest = data.get("step_count"), data.get("digest")
        if (
            type(episode_id) is str
            and text is not None
            and (count is None or (type(count) is int and count >= 0))
            and (digest is None or type(digest) is str)
        ):
            return Move(episode_id, text, count, digest)
    try:
        step = check(StepRequest, data, "a step")
    except RequestError as error:
        raise RequestError(error.code, f"{error.message} Send {STEP_EXAMPLE}.") from None
    return Move(step.episode_id, step.action.reply, step.step_count, step.digest, step.record)


def read_fields(names: str | None) -> frozenset[str]:
    """The observation's fields that `?fields=` asks for."""
    if names is None:
        return OPTIONAL_FIELDS
    fields = frozenset(filter(None, map(str.strip, names.split(","))))
    if unknown := fields - Observation.model_fields.keys() - EXTRA_FIELDS:
        advice = suggest(min(unknown), [*Observation.model_fields, *EXTRA_FIELDS])
        message = f"An observation has no field {quoted(min(unknown))}. {advice}"
        raise RequestError("invalid_request", message)
    return fields

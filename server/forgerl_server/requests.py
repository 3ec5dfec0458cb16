"""What callers send, and how it is read."""

import re
from typing import Annotated, Any

import orjson
from pydantic import ConfigDict, Field

from forgerl.actions import spelling, tool_call
from forgerl_envs.errors import RequestError
from forgerl_envs.keyed import Split
from forgerl_envs.params import MAX_SEED, Checked, check
from forgerl_server.settings import Limits

STEP_EXAMPLE = '{"episode_id": "<from POST /reset>", "action": {"text": "<the model\'s reply>"}}'
_SURROGATE_ESCAPES = re.compile(
    rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(?P<lone>\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)
_NESTING = frozenset({dict, list})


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


class StepRequest(Checked):
    episode_id: str
    action: Action
    step_count: int | None = Field(
        None, ge=0, description="The count last seen. With it, a repeated step is taken once."
    )
    record: dict[str, Any] | None = Field(None, description="Restored first, if it was lost.")
    timeout_s: float | None = Field(None, description="OpenEnv's; not used.")
    request_id: str | None = Field(None, description="OpenEnv's; not used.")


class ForkRequest(Checked):
    count: int = Field(1, ge=1)
    step_count: int | None = Field(None, ge=0, description="The count last seen.")


class Batch(Checked):
    items: list[Any]


def read_step(data: Any) -> StepRequest:
    try:
        return check(StepRequest, data, "a step")
    except RequestError as error:
        raise RequestError(error.code, f"{error.message} Send {STEP_EXAMPLE}.") from None


def read_json(raw: bytes | str, limits: Limits) -> Any:
    """A body or a frame as data, whatever its content type says. An empty one is `{}`."""
    try:
        data = orjson.loads(raw or b"{}")
    except orjson.JSONDecodeError:
        data = _read_leniently(raw.encode() if isinstance(raw, str) else raw)
    if len(raw) > 2 * limits.json_depth:  # Each level takes two brackets.
        _check_depth(data, limits)
    return data


def _read_leniently(raw: bytes) -> Any:
    """Forgive a byte order mark, and the lone surrogate that a cut-off decoder leaves."""
    raw = raw.removeprefix(b"\xef\xbb\xbf").strip() or b"{}"
    raw = _SURROGATE_ESCAPES.sub(lambda found: rb"\ufffd" if found["lone"] else found[0], raw)
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        message = f"This is not valid JSON in UTF-8: {error}."
        raise RequestError("invalid_json", message, 400) from None


def _check_depth(data: Any, limits: Limits) -> None:
    layer, depth = [data], 0
    while layer := [item for item in layer if type(item) in _NESTING]:
        depth += 1
        if depth > limits.json_depth:
            limits.enforce("json_depth", depth, "The JSON nests at least {} deep")
        layer = [
            child for item in layer for child in (item.values() if type(item) is dict else item)
        ]

"""The six tools. A class's docstring and field descriptions are what the policy reads."""

import inspect
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from forgerl_envs.answers.tool_calls import read_tool_call
from forgerl_envs.core.errors import RequestError, quoted, suggest
from forgerl_envs.core.params import check


class InvalidCall(Exception):
    """The policy's mistake. The message says what to do instead."""


class Call(BaseModel):
    # Not strict: models write line numbers as strings.
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class ListFiles(Call):
    """List the files in a folder and below it."""

    path: str = Field("", description="A folder. Default: the whole repository.")


class ReadFile(Call):
    """Show a file, or a part of it, with line numbers."""

    path: str = Field(description="The file, relative to the repository.")
    start: int = Field(1, ge=0, description="The first line to show.")
    end: int = Field(10**9, ge=-1, description="The last line to show.")


class Search(Call):
    """Find the lines that hold some text. It is not a pattern."""

    text: str = Field(min_length=1, description="The exact text to find.")
    path: str = Field("", description="A file or folder. Default: the whole repository.")


class EditFile(Call):
    """Replace text in a source file of the package."""

    path: str = Field(description="The file, relative to the repository.")
    old: str = Field(min_length=1, description="Text that occurs once, with no line numbers.")
    new: str = Field(description="The text to put in its place.")


class RunTests(Call):
    """Run tests, and show how they fail."""

    tests: str = Field(
        "", description="Test files, ids or names, between spaces. Default: the task's own."
    )

    @field_validator("tests", mode="before")
    @classmethod
    def _joined(cls, value: Any) -> Any:
        return " ".join(map(str, value)) if isinstance(value, list) else value


class Submit(Call):
    """End the episode, and have the repository graded."""


CALLS: Mapping[str, type[Call]] = {
    "list_files": ListFiles,
    "read_file": ReadFile,
    "search": Search,
    "edit_file": EditFile,
    "run_tests": RunTests,
    "submit": Submit,
}
EXAMPLE = '{"tool": "search", "arguments": {"text": "def main"}}'


def _schema(name: str, call: type[Call]) -> dict[str, Any]:
    generated = call.model_json_schema()
    properties = {
        key: {"type": field["type"], "description": field["description"]}
        for key, field in generated["properties"].items()
    }
    required = generated.get("required", [])
    parameters = {"type": "object", "properties": properties, "required": required}
    function = {"name": name, "description": inspect.getdoc(call), "parameters": parameters}
    return {"type": "function", "function": function}


SCHEMAS = tuple(_schema(name, call) for name, call in CALLS.items())


def name_of(call: Call) -> str:
    return next(name for name, kind in CALLS.items() if isinstance(call, kind))


def read_call(text: str) -> Call:
    """The call that a step is given. Raises `InvalidCall`."""
    if (call := read_tool_call(text, SCHEMAS)) is None:
        raise InvalidCall(f"The reply holds no tool call. Write one as JSON, such as {EXAMPLE}")
    tool, arguments = call
    if tool not in CALLS:
        raise InvalidCall(f"There is no tool {quoted(tool)}. {suggest(tool, CALLS)}")
    if isinstance(arguments, dict):  # Models pass null for what they mean to leave out.
        arguments = {key: value for key, value in arguments.items() if value is not None}
    try:
        return check(CALLS[tool], arguments, tool)
    except RequestError as error:
        raise InvalidCall(error.message) from None

"""The tools. A class's docstring and field descriptions are what the policy reads."""

import inspect
import json
from collections.abc import Collection, Mapping
from functools import cache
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


class Bash(Call):
    """Run a shell command in the repository. Files are kept between calls, and nothing else is."""

    command: str = Field(description="The command. It has 30 seconds, and no network.")


class ListFiles(Call):
    """List the files in a folder and below it."""

    path: str = Field("", description="A folder. Default: the whole repository.")


class ReadFile(Call):
    """Show a file, or a part of it, with line numbers."""

    path: str = Field(description="The file, relative to the repository.")
    start: int = Field(1, ge=0, description="The first line to show.")
    end: int = Field(10**9, ge=-1, description="The last line to show.")


class Search(Call):
    """Find the lines that hold some text or, if none does, that match it as a regex."""

    text: str = Field(min_length=1, description="The exact text, or a Python regular expression.")
    path: str = Field("", description="A file or folder. Default: the whole repository.")
    regex: bool = Field(False, description="If true, the text is always a regular expression.")


class EditFile(Call):
    """Replace text in a file, or create a file."""

    path: str = Field(description="The file, relative to the repository.")
    old: str = Field(
        description="Text that occurs once, with no line numbers. Empty for a new file."
    )
    new: str = Field(description="The text to put in its place.")


class ApplyPatch(Call):
    """Apply a unified diff to the repository."""

    patch: str = Field(min_length=1, description="The diff, as `git diff` writes it.")


class RunTests(Call):
    """Run the repository's own tests, and show how they fail."""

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
    "bash": Bash,
    "list_files": ListFiles,
    "read_file": ReadFile,
    "search": Search,
    "edit_file": EditFile,
    "apply_patch": ApplyPatch,
    "run_tests": RunTests,
    "submit": Submit,
}
FIRST_TOOLS = ("list_files", "read_file", "search", "edit_file", "run_tests", "submit")
"""Those that were offered before a record named its tools."""
_EXAMPLES = {
    "search": {"text": "def main"},
    "bash": {"command": "ls"},
    "read_file": {"path": "README.md"},
    "submit": {},
}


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


@cache
def schemas(offered: tuple[str, ...]) -> tuple[dict[str, Any], ...]:
    return tuple(schema for schema in SCHEMAS if schema["function"]["name"] in offered)


def signature(name: str) -> str:
    fields = CALLS[name].model_fields.items()
    return f"{name}({', '.join(key + '?' * (not f.is_required()) for key, f in fields)})"


def example(offered: Collection[str]) -> str:
    name = next(name for name in _EXAMPLES if name in offered)
    return json.dumps({"tool": name, "arguments": _EXAMPLES[name]})


def name_of(call: Call) -> str:
    return next(name for name, kind in CALLS.items() if isinstance(call, kind))


def read_call(text: str, offered: tuple[str, ...]) -> Call:
    """The call that a step is given. Raises `InvalidCall`."""
    if (call := read_tool_call(text, schemas(offered))) is None:
        form = f"Write one as JSON, such as {example(offered)}"
        raise InvalidCall(f"The reply holds no tool call. {form}")
    tool, arguments = call
    if tool not in offered:
        raise InvalidCall(f"There is no tool {quoted(tool)}. {suggest(tool, offered)}")
    if isinstance(arguments, dict):  # Models pass null for what they mean to leave out.
        arguments = {key: value for key, value in arguments.items() if value is not None}
    try:
        return check(CALLS[tool], arguments, tool)
    except RequestError as error:
        raise InvalidCall(error.message) from None

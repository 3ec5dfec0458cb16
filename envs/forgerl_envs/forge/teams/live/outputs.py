"""What each role must deliver, and the limits on it."""

import keyword
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from forgerl_envs.core.errors import quoted
from forgerl_envs.forge.project import Call, Scenario
from forgerl_envs.forge.project.templates import FIRST_TIER
from forgerl_envs.forge.teams.live.replies import Unusable, read_json

MOST_MODULES = 24
MOST_REQUIREMENTS = 200
MOST_TESTS = 60
MOST_CALLS = 100

_MODULE = re.compile(r"(?:\./)?(?:app/)?([a-z][a-z0-9_]{0,39})\.py")


def module_path(given: str) -> str:
    """The one gate for a path from a model: what passes is a plain file directly in `app/`."""
    found = _MODULE.fullmatch(given.strip().strip("`"))
    if not found or keyword.iskeyword(found[1]):
        raise ValueError(f"{quoted(given)} is not like app/name.py, with a lower-case name")
    if found[1] in FIRST_TIER:
        raise ValueError(f"app/{found[1]}.py is taken by the scaffold, so choose another name")
    return f"app/{found[1]}.py"


def _checked_path(given: str, info: ValidationInfo) -> str:
    return str((info.context or module_path)(given))


def _one_line(text: str) -> str:
    """So that it cannot pose as a line of a prompt, or steer a terminal."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def _requirement_id(given: str) -> str:
    if not (found := re.fullmatch(r"(?:R|REQ)?[-_ ]?(\d{1,4})\.?", given.strip(), re.IGNORECASE)):
        raise ValueError(f"{quoted(given)} is no id like R1")
    return f"R{int(found[1])}"


def _first_id(given: Any) -> str:
    found = re.search(r"\d{1,4}", str(given or ""))
    return f"R{int(found[0])}" if found else ""


def _first_number(given: Any) -> int:
    found = re.search(r"\d{1,6}", str(given))
    return int(found[0]) if found else 1


def _word(given: Any) -> Any:
    return re.sub(r"[ -]", "_", given.strip().lower()) if isinstance(given, str) else given


def _as_line(given: Any) -> Any:
    """Models spell an entry such as a route as an object, too."""
    if isinstance(given, dict):
        return " ".join(map(str, given.values()))
    return given


def _named(*names: str) -> Any:
    return AliasChoices(*names)


Line = Annotated[str, BeforeValidator(_as_line), Field(max_length=2000), AfterValidator(_one_line)]
Lines = Annotated[list[Line], Field(max_length=60)]
ModulePath = Annotated[str, AfterValidator(_checked_path)]
RequirementId = Annotated[str, AfterValidator(_requirement_id)]


class Output(BaseModel):
    """Lenient, unlike a caller's input: keys that nobody asked for, and nulls, are passed over."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key.lower(): value for key, value in data.items() if value is not None}
        return data


class Need(Output):
    id: RequirementId
    text: Line = Field(min_length=1, validation_alias=_named("text", "description", "requirement"))


class Specification(Output):
    requirements: list[Need] = Field(min_length=1, max_length=MOST_REQUIREMENTS)


class Refusal(Output):
    cannot_build: Line = Field(min_length=1)


class Module(Output):
    path: ModulePath
    purpose: Line = ""
    routes: Lines = []
    tables: Lines = []
    functions: Lines = []


class Architecture(Output):
    modules: list[Module] = Field(min_length=1, max_length=MOST_MODULES)
    changed: list[ModulePath] = Field([], max_length=MOST_MODULES)
    command: Line = ""


class PlannedTask(Output):
    path: ModulePath
    title: Line = ""
    requirements: list[RequirementId] = Field([], max_length=MOST_REQUIREMENTS)
    needs: Lines = []
    sensitive: bool = False


class Schedule(Output):
    tasks: list[PlannedTask] = Field(min_length=1, max_length=MOST_MODULES)


class Exchange(Output):
    method: Annotated[
        Literal["GET", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda m: str(m).upper())
    ]
    target: str = Field(pattern="^/", max_length=2000, validation_alias=_named("target", "path"))
    body: Any = None
    status: int = Field(ge=100, le=599)
    reply: Any = Field(None, validation_alias=_named("reply", "response"))
    headers: dict[str, str] | None = None
    setup: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_row(cls, data: Any) -> Any:
        """As an exported `scenarios.jsonl` has it."""
        return dict(zip(Call._fields, data, strict=False)) if isinstance(data, list) else data


class Case(Output):
    name: Line = ""
    requirement: Annotated[str, BeforeValidator(_first_id)] = ""
    calls: list[Exchange] = Field(min_length=1, max_length=MOST_CALLS)

    def scenario(self, name: str) -> Scenario:
        calls = (Call(*(getattr(call, field) for field in Call._fields)) for call in self.calls)
        return Scenario.of(name, calls, self.requirement)


class Cases(Output):
    tests: list[Case] = Field(min_length=1, max_length=MOST_TESTS)


Cause = Literal["code", "tests", "other_module", "architecture", "plan", "specification", "unknown"]


class Diagnosis(Output):
    cause: Annotated[Cause, BeforeValidator(_word)]
    path: str = ""
    explanation: Line = ""


class Remark(Output):
    kind: Annotated[str, BeforeValidator(_word)] = ""
    line: Annotated[int, BeforeValidator(_first_number)] = 1
    message: Line = Field(min_length=1, validation_alias=_named("message", "description"))


class Remarks(Output):
    findings: list[Remark] = Field(max_length=100)


O = TypeVar("O", bound=Output)  # noqa: E741


def read_output(reply: str, shape: type[O], paths: Callable[[str], str] = module_path) -> O:
    """The shape's first field is the key by which its object is found in the reply."""
    try:
        return shape.model_validate(read_json(reply, next(iter(shape.model_fields))), context=paths)
    except ValidationError as error:
        raise Unusable(explain(error)) from None


def explain(error: ValidationError) -> str:
    detail = error.errors()[0]
    place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in detail["loc"])
    reason = _REASONS.get(detail["type"], "{msg}").format(**detail.get("ctx", {}), **detail)
    return _one_line(f"{place.lstrip('.')[:80]}: {reason}".removeprefix(": "))


# A reason reaches the manager's prompt, and so a record's checksum: it must not change with
# pydantic's own wording, which is kept only for the rarest of cases.
_REASONS = {
    "value_error": "{error}",
    "missing": "this key is missing",
    "too_long": "it has more than {max_length} entries",
    "too_short": "it is empty",
    "string_too_long": "it is longer than {max_length} characters",
    "string_too_short": "it is empty",
    "string_pattern_mismatch": "it must start with /",
    "literal_error": "it must be {expected}",
    "model_type": "it must be an object",
    "dict_type": "it must be an object",
    "list_type": "it must be a list",
    "string_type": "it must be text",
    **dict.fromkeys(("bool_type", "bool_parsing"), "it must be true or false"),
    **dict.fromkeys(
        ("int_type", "int_parsing", "int_from_float", "greater_than_equal", "less_than_equal"),
        "it must be an HTTP status",
    ),
}

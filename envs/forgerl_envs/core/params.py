"""Reset parameters, once everything that adapts or is drawn has been settled."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from forgerl_envs.core.errors import RequestError, quoted, suggest
from forgerl_envs.keyed import Key, Split

MAX_SEED = 2**64 - 1
MAX_TREE_DEPTH = 8


class Checked(BaseModel):
    """Input from a caller: unknown keys and wrong types are refused, never coerced."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Params(Checked):
    """What every environment takes. An environment subclasses it to add its own.

    A subclass also declares `reward`, as a `Checked` model of the overrides that it accepts.
    """

    env: str
    seed: int = Field(ge=0, le=MAX_SEED)
    level: int = Field(1, ge=1)
    split: Split = "train"
    view: str = "full"
    language: str = "en"
    domain: str | None = None
    traps: float = Field(0.0, ge=0, le=1)
    tree_depth: int = Field(0, ge=0, le=MAX_TREE_DEPTH)
    version: int | str | None = Field(
        None, description="The environment's major version. Default: the newest."
    )

    @property
    def key(self) -> Key:
        """The root of the episode's luck. Wording (view, language, domain) is no part of it."""
        return Key().fold(self.env, self.split, self.seed, self.level)

    def to_record(self) -> dict[str, Any]:
        always = {"env", "seed", "level", "split", "view"}
        changed = self.model_dump(mode="json", exclude_defaults=True, exclude=always)
        return self.model_dump(include=always) | changed


Model = TypeVar("Model", bound=BaseModel)


def check(model: type[Model], data: Any, subject: str, also: tuple[str, ...] = ()) -> Model:
    """Validate `data`, or raise a `RequestError` that names the key and the nearest valid one.

    `also` lists keys that are valid for the caller but were dealt with before this check.
    """
    try:
        # `model_validate` less its Python wrapper, which costs as much as a step's check does.
        return cast(Model, model.__pydantic_validator__.validate_python(data))
    except ValidationError as error:
        if error.error_count() > 1000:  # Listing them would hold up the event loop.
            message = f"{subject} has {error.error_count():,} wrong keys or values. See /docs."
            raise RequestError("invalid_request", message) from None
        # A misspelt key also shows as a missing one; the misspelling is the better lead.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        problems = dict.fromkeys(_explain(model, detail, subject, also) for detail in details[:3])
        raise RequestError("invalid_request", " ".join(problems)) from None


def _explain(
    model: type[BaseModel], error: ErrorDetails, subject: str, also: tuple[str, ...]
) -> str:
    # pydantic adds the members of a union to a location; they mean nothing to a caller.
    parts = [
        str(part)[:60]
        for part in error["loc"]
        if error["type"] == "extra_forbidden" or not _names_a_type(str(part))
    ]
    path = ".".join(parts)
    if error["type"] == "extra_forbidden":
        known = [*_keys_at(model, parts[:-1]), *(also if len(parts) == 1 else ())]
        return f"{subject} takes no {path!r}. {suggest(parts[-1], known)}"
    if error["type"] == "missing":
        return f"{subject} needs {path!r}."
    where = f"{path!r} in {subject}" if path else subject
    context: Mapping[str, Any] = error.get("ctx", {})
    if error["type"] == "literal_error" and "'" in context["expected"]:
        choices = context["expected"].split("'")[1::2]
        return f"{where} cannot be {quoted(error['input'])}. {suggest(error['input'], choices)}"
    if error["type"] in ("model_type", "dict_type"):
        return f"{where} must be a JSON object, not {quoted(error['input'])}."
    reason = error["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{where} cannot be {quoted(error['input'])}: {reason[0].lower()}{reason[1:]}."


def _names_a_type(part: str) -> bool:
    return part in ("bool", "int", "float", "str") or part.startswith("constrained-") or "[" in part


def _keys_at(model: type[BaseModel], path: list[str]) -> list[str]:
    for name in path:
        if name in model.model_fields:
            model = _model_in(model.model_fields[name].annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)

"""A scalar means the first reading that its key's type accepts: `no` is false, or Norwegian."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from forgerl_envs.core.errors import quoted, suggest
from forgerl_envs.core.params import check
from forgerl_training.config import Section
from forgerl_training.config_file.document import Mistake, Text, as_dict, as_list, blaming, spelling

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "enabled", "enable", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "off", "disabled", "disable", "0"), False)
_NUMBER = re.compile(r"[-+]?(?:\d{1,30}(?:_\d{3}){0,9}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?")
# What may follow the number of a key, as in `20_steps`.
_UNITS = dict.fromkeys(
    ("journal_interval", "interval", "steps", "save_every", "patience"),
    "(?:step|update|iteration)s?",
)
_UNITS |= {"rounds": "rounds?", "epochs": "epochs?", "episodes": "episodes?", "timeout_ms": "ms"}
_WORDS = {int: "a whole number", float: "a number such as 0.05", bool: "true or false", str: "text"}
_SHAPES: dict[type, str] = {list: "a list", dict: "keys of its own", type(None): "nothing"}


def read(key: Text, value: Any, wanted: Any) -> Any:
    """A key's value, as the annotation `wanted` has it. Its range is not checked."""
    options = _options(wanted)
    if Any in options:
        return _untyped(key, value)
    choices = {str(c): c for o in options if get_origin(o) is Literal for c in get_args(o)}
    for reading in _readings(key, value, choices):
        for option in options:
            with suppress(ValidationError):
                return TypeAdapter(option).validate_python(reading, strict=True)
    for option in options:
        if get_origin(option) is list:
            return [read(key, item, get_args(option)[0]) for item in as_list(value)]
        if get_origin(option) is dict:
            return {str(k): read(k, v, get_args(option)[1]) for k, v in as_dict(value, key).items()}
        if model := model_of(option):
            return _read_section(key, value, model)
    takes = ", or ".join([*(_WORDS[kind] for kind in _WORDS if kind in options), *choices])
    given = _SHAPES.get(type(value)) or quoted(value)
    raise Mistake(place(value, key), f"{quoted(key)} takes {takes}, and is given {given}.")


def place(value: Any, key: Text) -> Text:
    """What gives a value its line."""
    return value if isinstance(value, Text) else key


def fields_of(model: type[BaseModel]) -> dict[str, Any]:
    return {key: field.annotation for key, field in model.model_fields.items()}


def known_key(key: Text, keys: Mapping[str, Any], subject: str) -> str:
    if name := spelling(key, keys):
        return name
    advice = suggest(key, keys)
    for section, wanted in keys.items():
        if (model := model_of(wanted)) and spelling(key, model.model_fields):
            advice = f"It belongs under `{section}:`."
            break
    raise Mistake(key, f"{subject} takes no {quoted(key)}. {advice}")


def model_of(wanted: Any) -> type[BaseModel] | None:
    models = (o for o in _options(wanted) if isinstance(o, type) and issubclass(o, BaseModel))
    return next(models, None)


def takes_a_list(wanted: Any) -> bool:
    return any(option is Any or get_origin(option) is list for option in _options(wanted))


def _read_section(section: Text, value: Any, model: type[BaseModel]) -> dict[str, Any]:
    fields, found = fields_of(model), {}
    for key, item in as_dict(value, section).items():
        name = known_key(key, fields, quoted(section))
        found[name] = read(key, item, fields[name])
        if issubclass(model, Section):
            with blaming(key):
                check(model, {name: found[name]}, quoted(section))
    return found


def _options(wanted: Any) -> list[Any]:
    origin = get_origin(wanted)
    if origin is Annotated:
        return _options(get_args(wanted)[0])
    if origin in (Union, UnionType):
        return [option for member in get_args(wanted) for option in _options(member)]
    plain = wanted in (*_WORDS, type(None)) or origin in (list, dict, Literal)
    # Of a plugin's own types, YAML's reading is the best guess.
    return [
        wanted if plain or (isinstance(wanted, type) and issubclass(wanted, BaseModel)) else Any
    ]


def _readings(key: str, value: Any, choices: Mapping[str, Any]) -> Iterator[Any]:
    """What a scalar may mean. Text comes last, since it takes anything."""
    if value is None:
        yield None
    if not isinstance(value, Text):
        return
    text = re.sub(r"^[“‘](.*)[”’]$", r"\1", value.strip())
    if choice := spelling(text, choices):
        yield choices[choice]
    unit = _UNITS.get(spelling(key, _UNITS) or "")
    digits = re.sub(rf"(?i)(?<=\d)[ _-]?{unit}$", "", text) if unit else text
    if _NUMBER.fullmatch(digits):
        number = Decimal(digits)
        yield int(number) if number == int(number) else float(number)
    if text.casefold() in _BOOLEANS:
        yield _BOOLEANS[text.casefold()]
    yield text


def _untyped(key: Text, value: Any) -> Any:
    """For a parameter that only the server knows. Quoted text stays text."""
    if isinstance(value, dict | list):
        return read(key, value, dict[str, Any] if isinstance(value, dict) else list[Any])
    if value is None or value.in_quotes:
        return value if value is None else str(value)
    first = next(_readings("", value, {}))
    return float(first) if type(first) is int and re.search(r"[.eE]", value) else first

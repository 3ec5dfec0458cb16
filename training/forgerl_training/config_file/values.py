"""A scalar means what its key needs: `no` is false for a switch, and Norwegian for a language."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from forgerl_envs.errors import quoted, suggest
from forgerl_envs.params import check
from forgerl_training.config import Section
from forgerl_training.config_file.document import (
    Entry,
    Mistake,
    blaming,
    entries,
    is_null,
    items,
    spelling,
)

_SWITCHES = dict.fromkeys(("true", "yes", "on", "enabled", "enable", "1"), True)
_SWITCHES |= dict.fromkeys(("false", "no", "off", "disabled", "disable", "0"), False)
_NUMBER = re.compile(r"[-+]?(?:\d{1,30}(?:_\d{3}){0,9}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?")
_UPDATES = "(?:step|update|iteration)s?"
# What may follow the number of a key, as in `20_steps`.
_UNITS = dict.fromkeys(
    ("journal_interval", "interval", "steps", "save_every", "patience"), _UPDATES
)
_UNITS |= {"rounds": "rounds?", "epochs": "epochs?", "episodes": "episodes?", "timeout_ms": "ms"}
# Text comes last: it takes anything.
_ORDER = (int, float, bool, str)


def read(node: Node, wanted: Any, name: str) -> Any:
    """The value of the key `name`, as the annotation `wanted` has it. Its range is not checked."""
    options = _options(wanted)
    if is_null(node) and NoneType in options:
        return None
    if Any in options:
        return _untyped(node, name)
    if isinstance(node, ScalarNode) and not is_null(node):
        text = re.sub(r"^[“‘](.*)[”’]$", r"\1", node.value.strip())
        if (found := _scalar(text, options, name)) is not None:
            return found
    for option in options:
        if get_origin(option) is list:
            return [read(item, get_args(option)[0], name) for item in items(node)]
        if get_origin(option) is dict:
            pairs = entries(node, quoted(name))
            return {pair.name: read(pair.value, get_args(option)[1], pair.name) for pair in pairs}
        if model := model_of(option):
            return read_section(node, model, name)
    raise Mistake(node, _refusal(node, options, name))


def read_section(node: Node, model: type[BaseModel], name: str) -> dict[str, Any]:
    fields = {key: field.annotation for key, field in model.model_fields.items()}
    section = {}
    for entry in entries(node, quoted(name)):
        key = known_key(entry, fields, quoted(name))
        section[key] = read(entry.value, fields[key], key)
        if issubclass(model, Section):
            with blaming(entry.key):
                check(model, {key: section[key]}, quoted(name))
    return section


def known_key(entry: Entry, keys: Mapping[str, Any], subject: str) -> str:
    if key := spelling(entry.name, keys):
        return key
    advice = suggest(entry.name, keys)
    for section, wanted in keys.items():
        if (model := model_of(wanted)) and spelling(entry.name, model.model_fields):
            advice = f"It belongs under `{section}:`."
            break
    raise Mistake(entry.key, f"{subject} takes no {quoted(entry.name)}. {advice}")


def model_of(wanted: Any) -> type[BaseModel] | None:
    models = (o for o in _options(wanted) if isinstance(o, type) and issubclass(o, BaseModel))
    return next(models, None)


def takes_a_list(wanted: Any) -> bool:
    return any(o is Any or get_origin(o) in (list, tuple) for o in _options(wanted))


def _options(wanted: Any) -> list[Any]:
    if get_origin(wanted) is Annotated:
        return _options(get_args(wanted)[0])
    if get_origin(wanted) in (Union, UnionType):
        return [option for member in get_args(wanted) for option in _options(member)]
    plain = wanted in (*_ORDER, NoneType) or get_origin(wanted) in (list, dict, Literal)
    # Of a plugin's own types, YAML's reading is the best guess.
    return [
        wanted if plain or (isinstance(wanted, type) and issubclass(wanted, BaseModel)) else Any
    ]


def _choices(options: list[Any]) -> dict[str, Any]:
    literals = (option for option in options if get_origin(option) is Literal)
    return {str(choice): choice for literal in literals for choice in get_args(literal)}


def _scalar(text: str, options: list[Any], name: str) -> Any:
    """None where the text is nothing that the key takes."""
    choices = _choices(options)
    if choice := spelling(text, choices):
        return choices[choice]
    digits = re.sub(rf"(?i)(?<=\d)[ _-]?{_UNITS[name]}$", "", text) if name in _UNITS else text
    number = Decimal(digits) if _NUMBER.fullmatch(digits) else None
    readers: dict[type, Callable[[], Any]] = {
        int: lambda: int(number) if number is not None and number == int(number) else None,
        float: lambda: None if number is None else float(number),
        bool: lambda: _SWITCHES.get(text.casefold()),
        str: lambda: text,
    }
    found = (readers[kind]() for kind in _ORDER if kind in options)
    return next((value for value in found if value is not None), None)


def _untyped(node: Node, name: str) -> Any:
    """For a parameter that only the server knows. Quoted text stays text."""
    if isinstance(node, MappingNode):
        return read(node, dict[str, Any], name)
    if isinstance(node, SequenceNode):
        return read(node, list[Any], name)
    if is_null(node) or node.style:  # type: ignore[attr-defined]
        return None if is_null(node) else node.value
    kinds = [float] if re.search(r"[.eE]", node.value) else [int]
    return _scalar(node.value, [*kinds, bool, str], "")


def _refusal(node: Node, options: list[Any], name: str) -> str:
    words = {int: "a whole number", float: "a number such as 0.05", bool: "true or false"}
    takes = [*(words.get(kind, "text") for kind in _ORDER if kind in options), *_choices(options)]
    given = "a list" if isinstance(node, SequenceNode) else "keys of its own"
    if isinstance(node, ScalarNode):
        given = "nothing" if is_null(node) else quoted(node.value)
    return f"{quoted(name)} takes {', or '.join(takes)}, and is given {given}."

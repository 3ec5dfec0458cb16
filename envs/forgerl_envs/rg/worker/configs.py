"""Checks a caller's `item.config` before the library sees it."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import fields
from enum import Enum
from typing import Any

from forgerl_envs.core.errors import RequestError, quoted, suggest
from forgerl_envs.rg.worker import library

MAX_SIZE = 100_000
MAX_MAGNITUDE = 10**18
MAX_LIST = 200
HEADROOM = 4
"""A count may be this many times the largest that the library uses, and always 1,000."""

_MAGNITUDE = re.compile(r".*_(value|real|imag|coord|base|target|bounds|factor|delta)|node_range")
_MAGNITUDES_NAMED_N = {"count_bits", "number_format"}
_NAME = re.compile(r"[A-Za-z][A-Za-z ]{0,39}")
_TEXT = {
    "data_file": re.compile(r"\w{1,40}\.txt"),  # Looked up among the library's own data files.
    "delimiter": re.compile(r"[.,;:!?\n]"),
    "format_style": re.compile(r"simple|natural"),
    "whitespace": re.compile(r"no_space|single|random"),
    **dict.fromkeys(["male_names", "female_names", "colour_list", "static_word"], _NAME),
    **dict.fromkeys(["symbols", "variables"], re.compile(r"[a-df-zA-BF-HJ-Z]")),
}
_UNSET = {"static_word": "", "static_font": "", "difficulty": 0}


def item_config(task: str, asked: Mapping[str, Any]) -> Any:
    default = library.config_type(task)()
    known = [field.name for field in fields(default) if field.name != "seed"]
    values = {}
    for name, value in asked.items():
        if name not in known:
            advice = "Give it as `item.seed`." if name == "seed" else suggest(name, known)
            raise refusal(task, f"it takes no {quoted(name)}. {advice}")
        like = getattr(default, name)
        if value is None and like is None:
            continue
        try:
            values[name] = _convert(task, name, value, _UNSET[name] if like is None else like)
        except ValueError as error:
            raise refusal(task, f"{name!r} cannot be {quoted(value)}: {error}.") from None
    try:
        config = type(default)(**values)
        getattr(config, "validate", bool)()
    except (AssertionError, ValueError, TypeError) as error:
        raise refusal(task, f"the library says: {error!s:.200}") from None
    return config


def refusal(task: str, why: str) -> RequestError:
    return RequestError("invalid_request", f"The `item` for rg/{task} is refused: {why}")


def _convert(task: str, name: str, value: Any, like: Any) -> Any:
    """`value` in the type of the field's default, `like`."""
    if isinstance(like, list | tuple) or (name == "symbols" and isinstance(value, list)):
        if not isinstance(value, list) or len(value) > MAX_LIST:
            raise ValueError(f"it must be a list of at most {MAX_LIST}")
        if isinstance(like[0], str) and name not in _TEXT:
            return type(like)(_one_of(member, list(like)) for member in value)
        members = [_convert(task, name, member, like[0]) for member in value]
        return members if isinstance(like, list) else tuple(members)
    if isinstance(like, bool):
        return _one_of(value, [True, False])
    if isinstance(like, int | float):
        return _number(task, name, value, like)
    if isinstance(like, Enum):
        return _one_of(value, list(type(like)))
    if not isinstance(like, str | datetime.date | datetime.time):
        raise ValueError("this field cannot be set")
    if not isinstance(value, str):
        raise ValueError("it must be text")
    if not isinstance(like, str):
        return type(like).fromisoformat(value)
    if name == "static_font":  # pyfiglet would take a path as well.
        return _one_of(value, sorted(library.module_of(task).ALL_FONTS))
    if not _TEXT[name].fullmatch(value):
        raise ValueError(f"it must match {_TEXT[name].pattern}")
    return value


def _one_of(value: Any, choices: list[Any]) -> Any:
    if value not in choices:
        raise ValueError(suggest(value, map(str, choices)).rstrip(".").replace("The", "the", 1))
    return choices[choices.index(value)]


def _number(task: str, name: str, value: Any, like: float) -> float:
    fractional = isinstance(like, float) or re.match(r"w_|diff_|.*_weights", name)
    if type(value) not in ((int, float) if fractional else (int,)):
        raise ValueError("it must be a number" if fractional else "it must be a whole number")
    if not abs(value) <= (limit := _limit(task, name)):
        raise ValueError(f"the limit is {limit:,}")
    number: float = value
    return number


def _limit(task: str, name: str) -> int:
    if name == "size":
        return MAX_SIZE
    if _MAGNITUDE.fullmatch(name) or (task in _MAGNITUDES_NAMED_N and name.endswith("_n")):
        return MAX_MAGNITUDE
    twins = {name, name.replace("min_", "max_")}
    default, curriculum = library.config_type(task)(), library.curriculum(task)
    used = [getattr(default, twin, 0) for twin in twins]
    for attribute in curriculum.attributes.values() if curriculum else ():
        if twins & {getattr(attribute, side, None) for side in ("field_name", "upper_field_name")}:
            used += attribute.levels
    largest = max((abs(number) for number in used if isinstance(number, int | float)), default=0)
    return max(1000, int(HEADROOM * largest))

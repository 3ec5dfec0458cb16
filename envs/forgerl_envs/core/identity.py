"""The id of a problem. Episodes that pose the same problem share it, whatever their seeds."""

import hashlib
import json
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import fields, is_dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import orjson

from forgerl_envs.core.versions import major

# They change how an episode is paid or stored, and not what it asks.
_IGNORED = frozenset({"reward", "version"})
# They only pick the problem, so its content replaces them.
PICKING = frozenset({"seed", "split", "level", "separate_splits", "row", "task", "task_kind"})
# By itself, orjson would leave out a dataclass's private fields.
_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS


def problem_id(env_version: str, params: Mapping[str, Any], content: object = None) -> str:
    """16 hex digits, from a record's version and parameters and `Environment.problem_content`.

    Where the content is None, or is not plain data, each seed is a problem of its own.
    """
    encoded, left_out = b"", _IGNORED
    if content is not None:
        with suppress(TypeError):
            encoded, left_out = _encode(content), _IGNORED | PICKING
    settings = {name: value for name, value in params.items() if name not in left_out}
    head = json.dumps([major(env_version), settings], sort_keys=True).encode()
    return hashlib.blake2b(head + encoded, digest_size=8).hexdigest()


def _encode(value: object) -> bytes:
    """The same bytes in every process, which `repr` and `pickle` do not give for sets."""
    return orjson.dumps(value, _plain, _OPTIONS)


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, Set):
        return sorted(_encode(member).decode() for member in value)
    if isinstance(value, Mapping):
        return dict(value)
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, bytes | Fraction | Decimal):
        return repr(value)
    raise TypeError

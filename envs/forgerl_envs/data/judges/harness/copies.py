"""In the sandbox: the values that pass between processes as copies, taken apart and put together.

Only these types are ever built from what a reply's process sends. pickle would let it choose.
"""

import datetime
import operator
import sys
from array import array
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, ItemsView, KeysView, Sequence
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from itertools import chain
from typing import Any

ATOMS = frozenset([type(None), bool, int, float, str])
"""JSON holds these as they are."""

_Arguments = Callable[[Any], Sequence[Any]]
_CLOCK = ("hour", "minute", "second", "microsecond", "tzinfo")
_FROZEN: dict[type, _Arguments] = {
    tuple: tuple,
    frozenset: tuple,
    bytes: tuple,
    complex: operator.attrgetter("real", "imag"),
    range: operator.attrgetter("start", "stop", "step"),
    slice: operator.attrgetter("start", "stop", "step"),
    Fraction: operator.attrgetter("numerator", "denominator"),
    Decimal: lambda number: (str(number),),
    datetime.date: operator.attrgetter("year", "month", "day"),
    datetime.datetime: operator.attrgetter("year", "month", "day", *_CLOCK),
    datetime.time: operator.attrgetter(*_CLOCK),
    datetime.timedelta: operator.attrgetter("days", "seconds", "microseconds"),
    datetime.timezone: lambda zone: (zone.utcoffset(None),),
    type(NotImplemented): lambda _: (),
    type(...): lambda _: (),
}
"""The parts that each is made from."""
_MUTABLE: dict[type, _Arguments] = {
    **dict.fromkeys([list, dict, set, bytearray, Counter, OrderedDict], lambda _: ()),
    deque: lambda queue: ((), queue.maxlen),
    defaultdict: lambda mapping: (mapping.default_factory,),
    array: lambda numbers: (numbers.typecode,),
}
"""The parts that an empty one is made from."""
TYPES = {kind.__name__: kind for kind in (*ATOMS, *_FROZEN, *_MUTABLE)}


def take_apart(value: Any) -> tuple[str, Sequence[Any], bool] | None:
    """The name of its type, its parts, and whether it also has `members`. None if not copied."""
    kind = type(value)
    if parts := _FROZEN.get(kind) or _MUTABLE.get(kind):
        return kind.__name__, parts(value), kind in _MUTABLE
    if numpy := sys.modules.get("numpy"):
        if kind is numpy.ndarray:
            return "ndarray", (value.shape, value.dtype.str), True
        if issubclass(kind, numpy.generic) and kind.__module__ == "numpy":
            return "generic", (value.item(), value.dtype.str), False
    return None


def put_together(name: str, parts: list[Any]) -> Any:
    if name in ("ndarray", "generic"):
        numpy, (first, dtype) = import_module("numpy"), parts
        return numpy.zeros(first, dtype) if name == "ndarray" else numpy.array(first, dtype)[()]
    kind = TYPES[name]
    return kind(parts) if kind in (tuple, frozenset, bytes) else kind(*parts)


def members(container: Any) -> list[Any]:
    """Of a mapping, each key and then its value."""
    if isinstance(container, dict):
        return [*chain.from_iterable(container.items())]
    return [*container] if type(container) in _MUTABLE else list(container.ravel().tolist())


def refill(container: Any, new: list[Any]) -> None:
    if isinstance(container, dict):
        container.clear()
        for key, value in zip(new[::2], new[1::2], strict=True):
            container[key] = value
    elif isinstance(container, set | deque):
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(new)
    elif type(container) in _MUTABLE:
        del container[:]
        container.extend(new)
    elif new:
        container.flat = new


def have_changed(now: list[Any], before: list[Any]) -> bool:
    if len(now) == len(before) and all(map(operator.is_, now, before)):
        return False
    kinds = [*map(type, now)]  # An array makes its members anew each time.
    return not ATOMS.issuperset(kinds) or kinds != [*map(type, before)] or now != before


def copied_base(kind: type) -> type | None:
    """The copied type that a class extends, such as `tuple` for a named tuple."""
    return next((base for base in kind.__mro__ if base in TYPES.values()), None)


def plain(value: Any) -> Any:
    """The value as that type, or a mapping's view as a set. Else `NotImplemented`."""
    if isinstance(value, KeysView | ItemsView):
        return set(value)
    base = copied_base(type(value))
    if base is None:
        return NotImplemented
    if base in ATOMS:
        return str.__str__(value) if base is str else base(value)
    made = put_together(base.__name__, [*(_FROZEN | _MUTABLE)[base](value)])
    if base in _MUTABLE:
        refill(made, members(value) if isinstance(value, dict) else [*value])
    return made

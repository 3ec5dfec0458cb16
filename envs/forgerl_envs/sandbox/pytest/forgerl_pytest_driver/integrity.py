"""Looks for signs that the tested code has rigged the run. It shares this process, so code that
sets out to can defeat these checks too."""

import builtins
import sys
import unittest
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any

import pytest

from .session import Session

_WATCHED = ("pytest", "_pytest.runner", "_pytest.reports", "_pytest.python", "_pytest.unittest")
_WATCHED_TOO = ("_pytest.outcomes", "pluggy._callers", "unittest.case", f"{__package__}.session")


def _false_assertion() -> None:
    assert _WATCHED == ()  # type: ignore[comparison-overlap]


def _nothing_raised() -> None:
    with pytest.raises(ValueError):
        pass


def _unequal() -> None:
    unittest.TestCase().assertEqual([1], [2])


class Integrity:
    """Made before any of the repository's code runs."""

    def __init__(self, edited: Collection[str]) -> None:
        self._edited = edited
        self._before = dict(_runner_code())

    def findings(self, session: Session, names: Sequence[str]) -> list[str]:
        now = dict(_runner_code())
        changed = [name for name, code in self._before.items() if now.get(name) is not code]
        return [
            *(f"{name} was replaced" for name in changed),
            *(f"{name} is equal to everything" for name in self._always_equal(session.root)),
            *(["a test that must fail passed"] if _a_control_passes(session, names) else []),
        ]

    def _always_equal(self, root: str) -> Iterator[str]:
        edited = {f"{root}/{path}" for path in self._edited}
        for cls in _classes() if edited else ():
            equals = vars(cls).get("__eq__")
            if isinstance(equals, FunctionType) and equals.__code__.co_filename in edited:
                with suppress(Exception):
                    native = next(c for c in cls.__mro__ if c.__module__ == "builtins")
                    answer = equals(native.__new__(cls), object())  # type: ignore[call-overload]
                    if isinstance(answer, int) and answer:
                        yield cls.__qualname__


def _a_control_passes(session: Session, names: Sequence[str]) -> bool:
    parents = (item.getparent(pytest.Module) for item in session.items.values())
    if (module := next(filter(None, parents), None)) is None:
        return False
    bodies = (_false_assertion, _nothing_raised, _unequal)
    controls = [
        pytest.Function.from_parent(module, name=name, callobj=body)
        for name, body in zip(names, bodies, strict=True)
    ]
    return any([passed for _, passed in session.run_each(controls)])  # noqa: C419


def _runner_code() -> Iterator[tuple[str, Any]]:
    """What each callable of the test runner is, by name."""
    modules = (builtins, *(sys.modules[name] for name in (*_WATCHED, *_WATCHED_TOO)))
    for module in modules:
        for name, value in vars(module).items():
            if callable(value) and name != "_":  # gettext installs `_`.
                yield f"{module.__name__}.{name}", getattr(value, "__code__", value)
            if isinstance(value, type) and value.__module__ == module.__name__ != "builtins":
                for member, method in vars(value).items():
                    if callable(method) or isinstance(method, property | classmethod):
                        yield f"{name}.{member}", getattr(method, "__code__", method)


def _classes() -> list[type]:
    found: dict[int, type] = {}
    waiting: list[type] = [object]
    while waiting:
        subclasses: list[type] = type.__subclasses__(waiting.pop())
        for cls in subclasses:
            if id(cls) not in found:
                found[id(cls)] = cls
                waiting.append(cls)
    return list(found.values())

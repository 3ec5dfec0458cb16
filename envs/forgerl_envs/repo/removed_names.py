"""Puts back names that Python 3.10 and 3.11 removed, for a project that still uses them.

A copy is installed beside such a project, and imported first. PYTEST_DONT_REWRITE
"""

import collections
import collections.abc
import inspect
from typing import Any, NamedTuple


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def getargspec(function: object) -> ArgSpec:
    return ArgSpec(*inspect.getfullargspec(function)[:4])


if not __package__:  # Only the copy.
    vars(inspect).update(getargspec=getargspec, ArgSpec=ArgSpec)
    vars(collections).update(
        {name: vars(collections.abc)[name] for name in collections.abc.__all__}
    )

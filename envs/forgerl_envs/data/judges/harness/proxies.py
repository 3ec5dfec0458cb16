"""In the sandbox: stand-ins for the other process's objects and classes, which are not copied."""

import builtins
import operator
import types
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from . import copies

_ARITHMETIC = """add sub mul truediv floordiv mod pow matmul
    and or xor lshift rshift""".split()  # noqa: SIM905
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge", "contains")
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    f"__{name}__": getattr(operator, f"__{name}__")
    for name in (*_COMPARISONS, *_ARITHMETIC, *(f"i{name}" for name in _ARITHMETIC))
}
OPERATORS |= {
    f"__r{name}__": partial(lambda apply, a, b: apply(b, a), OPERATORS[f"__{name}__"])
    for name in _ARITHMETIC
}
_OTHERS = """call len iter next reversed getitem setitem delitem enter exit bool hash str repr
    format int float complex index round abs neg pos invert"""
SPECIAL_METHODS = frozenset([*OPERATORS, *(f"__{name}__" for name in _OTHERS.split())])
"""Those that a stand-in passes on, where the object's class defines them."""
_PREDICATES = ("startswith", "endswith", "issubset", "issuperset", "isdisjoint")

Ask = Callable[..., Any]
"""Has the other process apply a method, by name, to an object of its own and any arguments."""


def is_hidden(attribute: str) -> bool:
    """Through such attributes, one object would lead to all the others."""
    return attribute.startswith("__") and attribute not in ("__name__", "__doc__")


class RemoteClass(type):
    """The class of a stand-in. It stands in turn for the class of the object."""

    _ask_: Ask

    __doc__ = property(lambda cls: cls._ask_("getattr", cls, "__doc__"))

    def __call__(cls, /, *arguments: Any, **keywords: Any) -> Any:
        return cls._ask_("__call__", cls, *arguments, **keywords)

    def __getattr__(cls, name: str) -> Any:
        if is_hidden(name):
            raise AttributeError(name)
        return cls._ask_("getattr", cls, name)

    def __setattr__(cls, name: str, value: Any) -> None:
        cls._ask_("setattr", cls, name, value)

    def __iter__(cls) -> Any:
        return cls._ask_("__iter__", cls)

    def __getitem__(cls, key: Any) -> Any:
        return cls._ask_("__getitem__", cls, key)


def remote_class(
    ask: Ask,
    trusted: Collection[str],
    name: str,
    bases: list[type],
    methods: list[str],
    extends: str,
) -> RemoteClass:
    """An operator that is not `trusted` never shows the other process a value of this one.

    It is applied here, to the object's plain value, so that no object can claim to equal whatever
    it is compared with. `extends` names the built-in type that the object passes for.
    """

    def passed_on(method: str) -> Callable[..., Any]:
        return lambda self, /, *arguments, **keywords: ask(method, self, *arguments, **keywords)

    def applied_here(method: str) -> Callable[[Any, Any], Any]:
        def apply(self: Any, other: Any) -> Any:
            if isinstance(type(other), RemoteClass):
                return ask(method, self, other)
            if (value := ask("plain", self)) is not NotImplemented:
                return OPERATORS[method](value, other)
            return other in iter(self) if method == "__contains__" else NotImplemented

        return apply

    def get(self: Any, attribute: str) -> Any:
        if is_hidden(attribute):
            raise AttributeError(attribute)
        if attribute in _PREDICATES and "__eq__" not in trusted:
            return getattr(ask("plain", self), attribute)
        return ask("getattr", self, attribute)

    def put(self: Any, attribute: str, value: Any) -> None:
        if is_hidden(attribute):
            object.__setattr__(self, attribute, value)
        else:
            ask("setattr", self, attribute, value)

    body: dict[str, Any] = {
        method: (applied_here if method in OPERATORS and method not in trusted else passed_on)(
            method
        )
        for method in SPECIAL_METHODS.intersection(methods)
    }
    body |= {"_ask_": staticmethod(ask), "__getattr__": get, "__setattr__": put}
    body["__doc__"] = property(lambda self: get(self, "__doc__"))
    body |= {"__copy__": passed_on("copy"), "__deepcopy__": lambda self, _: ask("deepcopy", self)}
    known = (*copies.TYPES.values(), *vars(types).values(), *vars(builtins).values())
    passes_for = [kind for kind in known if isinstance(kind, type) and kind.__name__ == extends]
    if passes_for:
        body["__class__"] = property(lambda _: passes_for[0])
    if extends == "function":  # `mock.patch` looks there to see whether it is async.
        body["__code__"] = passed_on("").__code__
    kept = (
        base for base in bases if isinstance(base, RemoteClass) or issubclass(base, BaseException)
    )
    return RemoteClass(name, tuple(kept), body)

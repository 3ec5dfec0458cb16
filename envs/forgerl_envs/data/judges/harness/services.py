"""In the sandbox: what one process may do with an object that the other has lent it."""

import copy
from collections.abc import Callable
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

from . import copies
from .functions import MODULE
from .proxies import SPECIAL_METHODS, is_hidden

_SERVICES: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (getattr, setattr, copies.plain, copy.copy, copy.deepcopy)
}
_MOCKS = "unittest.mock"
_methods: dict[Any, Any] = {}
"""What is lent is never freed, so each bound method is lent once."""


def serve(method: str, target: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    # Lending an object lends its classes, through which any assertion could be replaced.
    module = target.__module__ if issubclass(type(target), type) else MODULE
    if module.startswith("unittest") or (module != MODULE and method == "setattr"):
        raise AttributeError("a library's class cannot be used in this way")
    is_mock = any(kind.__module__ == _MOCKS for kind in type(target).__mro__)
    if method in SPECIAL_METHODS:
        if is_mock:
            return getattr(target, method)(*arguments, **keywords)
        return getattr(type(target), method)(target, *arguments, **keywords)
    if method.endswith("attr"):
        name, *values = arguments
        if type(name) is not str or is_hidden(name) or (is_mock and _fakes(target, name, values)):
            raise AttributeError(name)
    result = _SERVICES[method](target, *arguments)
    kind = type(result)
    if kind is BuiltinMethodType or (kind is MethodType and type(result.__func__) is FunctionType):
        return _methods.setdefault(result, result)
    return result


def _fakes(mock: Any, name: str, values: list[Any]) -> bool:
    """Whether using or setting this attribute could change what a mock says of its calls."""
    is_own = name.startswith(("_", "assert", "method_calls")) or hasattr(type(mock), name)
    return is_own or any(type(value) not in copies.TYPES.values() for value in values)

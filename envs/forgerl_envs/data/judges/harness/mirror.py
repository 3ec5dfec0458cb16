"""In the sandbox: repeats in the reply's process what the tests patch, redirect or seed in theirs.

It goes one way only, so the reply changes nothing that the tests rely on.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from pkgutil import resolve_name
from typing import Any

_MISSING = object()
_STATES = {
    "random": ("getstate", "setstate", "seed"),
    "numpy.random": ("get_state", "set_state", "seed"),
    "sys": ("getrecursionlimit", "setrecursionlimit"),
}
"""By module: the functions that read its state and that write it, and any that renews it."""


def _place(target: str) -> tuple[Any, str]:
    owner, _, name = target.rpartition(".")
    return resolve_name(owner), name


class Reflection:
    """The reply's end."""

    def __init__(self) -> None:
        self._originals: dict[str, Any] = {}

    def patch(self, target: str, value: Any) -> None:
        owner, name = _place(target)
        self._originals.setdefault(target, getattr(owner, name, _MISSING))
        setattr(owner, name, value)

    def restore(self, target: str) -> None:
        if (original := self._originals.pop(target)) is _MISSING:
            delattr(*_place(target))
        else:
            setattr(*_place(target), original)

    def set_state(self, module: str, state: Any) -> None:
        getattr(resolve_name(module), _STATES[module][1])(state)


class Mirror:
    """The tests' end. `targets` are such as `sys.stdout`, and `modules` are those with a state."""

    def __init__(self, other: Reflection, targets: Sequence[str], modules: Sequence[str]) -> None:
        self._other, self._busy = other, False
        self._places = {target: _place(target) for target in targets}
        self._originals = {t: getattr(*place, _MISSING) for t, place in self._places.items()}
        self._sent = dict(self._originals)
        self._readers = {name: getattr(resolve_name(name), _STATES[name][0]) for name in modules}
        self._states: dict[str, Any] = {}
        for name in modules:
            for setter in _STATES[name][1:]:
                self._watch(name, setter)

    def update(self) -> None:
        """Call it before each request."""
        if self._busy:
            return
        self._busy = True
        try:
            self._send_patches()
            self._send_states()
        finally:
            self._busy = False

    def _send_patches(self) -> None:
        for target, (owner, name) in self._places.items():
            if (value := getattr(owner, name, _MISSING)) is self._sent[target]:
                continue
            self._sent[target] = value
            if value is self._originals[target]:
                self._other.restore(target)
            else:
                self._other.patch(target, value)

    def _send_states(self) -> None:
        for module, read in self._readers.items():
            state = read()
            # An array has no plain `==`.
            key = (state[1].tobytes(), *state[2:]) if module == "numpy.random" else state
            if self._states.get(module) != key:
                self._states[module] = key
                self._other.set_state(module, state)

    def _watch(self, module: str, name: str) -> None:
        """The same seed again leaves the state here as it was sent, but the reply's has moved."""
        setter: Callable[..., Any] = getattr(resolve_name(module), name)

        @wraps(setter)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            self._states.pop(module, None)
            return setter(*arguments, **keywords)

        setattr(resolve_name(module), name, watched)

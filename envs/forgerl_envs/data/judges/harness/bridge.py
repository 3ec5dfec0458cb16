"""In the sandbox: lets the tests use a reply's functions and objects, which are in another process.

The two processes take turns to send a line of JSON: a request, or the answer to the last one.
Plain values are copied, and changes to a copied container go back with the next message. Any other
object stays where it is, and the other process gets a stand-in.
"""

import json
import os
import sys
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from types import CodeType, FrameType, ModuleType, TracebackType
from typing import Any, NoReturn

from . import copies
from .meter import Meter
from .proxies import SPECIAL_METHODS, RemoteClass, remote_class
from .services import serve

_NEVER_LENT = (CodeType, FrameType, ModuleType, TracebackType)
_KEPT_CONTAINERS, _KEPT_MEMBERS = 32, 2000
"""Past either, the containers of earlier calls are no longer kept alike, which takes time."""


class Bridge:
    """One process's end. `trusted` is as for `remote_class`. `lost` is called if the other ends."""

    def __init__(
        self,
        reads: int,
        writes: int,
        trusted: Collection[str],
        lost: Callable[[], NoReturn],
        meter: Meter,
    ) -> None:
        self._reads, self._writes = open(reads, "rb"), open(writes, "wb")  # noqa: SIM115
        self._trusted, self._lost, self._meter = trusted, lost, meter
        self.before_asking: Callable[[], None] = lambda: None
        self._turn, self._depth = threading.RLock(), 0
        self._lent: list[Any] = []
        self._stand_ins: dict[int, Any] = {}
        self._references: dict[int, list[Any]] = {}
        """By `id`: how a lent object or a stand-in is named in a message."""
        self._containers: list[tuple[Any, list[Any]]] = []
        """In the same order at both ends, each with the members that the other end knows."""
        self._places: dict[int, int] = {}

    def offer(self, first: Any) -> NoReturn:
        """Lend an object, and answer requests until the other process ends."""
        self._depth += 1
        self._send("value", [first])
        self.answer()
        self._lost()

    def ask(self, method: str, target: Any, /, *arguments: Any, **keywords: Any) -> Any:
        with self._turn:
            self.before_asking()
            self._send("ask", [method, target, arguments, (*keywords.items(),)])
            self._depth += 1
            try:
                return self.answer()
            finally:
                self._depth -= 1

    def answer(self) -> Any:
        """What the other process returns or raises. Its own requests are served meanwhile."""
        while True:
            kind, content = self._receive()
            if kind == "value":
                return content[0]
            if kind == "error":
                raise content[0]
            try:
                result = self._serve(*content)
            except BaseException as error:
                self._send("error", [error])
            else:
                self._send("value", [result])

    def _serve(self, method: str, target: Any, arguments: Any, keywords: Any) -> Any:
        lent = self._references.get(id(target), [""])[0] == "lent"
        if not lent or type(method) is not str:
            raise TypeError("only an object that was lent can be used")
        return serve(method, target, tuple(arguments), dict(keywords))

    def _send(self, kind: str, content: list[Any]) -> None:
        self._meter.own.stop()
        changes = []
        for place, (container, known) in enumerate(self._containers[:]):
            if copies.have_changed(now := copies.members(container), known):
                known[:] = now
                changes.append([place, self._encode_all(now)])
        afresh = not self._depth and (
            len(self._containers) > _KEPT_CONTAINERS
            or sum(len(known) for _, known in self._containers) > _KEPT_MEMBERS
        )
        if afresh:
            self._forget_containers()
        message = [kind, changes, afresh, self._encode_all(content), self._meter.report()]
        line = _with_long_numbers(json.dumps, message)
        self._meter.count(len(line))
        try:
            self._writes.write(f"{line}\n".encode())
            self._writes.flush()
        except BrokenPipeError:
            self._lost()

    def _receive(self) -> tuple[str, list[Any]]:
        self._meter.wait(self._reads.fileno())
        if not (line := self._reads.readline()).endswith(b"\n"):
            self._lost()
        self._meter.count(len(line))
        try:
            kind, changes, afresh, content, report = _with_long_numbers(json.loads, line)
            self._meter.hear(report)
            for place, encoded in changes:
                self._refill(place, encoded)
            if afresh:
                self._forget_containers()
            decoded = self._decode_all(content)
        except Exception:  # A test must not catch it, and take it for the reply's own.
            os._exit(1)
        del line, changes, content  # Freeing them is part of the message's time.
        self._meter.own.start()
        return kind, decoded

    def _forget_containers(self) -> None:
        self._containers.clear()
        self._places.clear()

    def _keep(self, container: Any, known: list[Any]) -> int:
        self._places[id(container)] = place = len(self._containers)
        self._containers.append((container, known))
        return place

    def _refill(self, place: int, encoded: list[Any]) -> None:
        container, known = self._containers[place]
        copies.refill(container, self._decode_all(encoded))
        known[:] = copies.members(container)

    def _encode_all(self, values: Iterable[Any]) -> list[Any]:
        return [value if type(value) in copies.ATOMS else self._encode(value) for value in values]

    def _decode_all(self, values: list[Any]) -> list[Any]:
        return [self._decode(*value) if type(value) is list else value for value in values]

    def _encode(self, value: Any) -> list[Any] | None:
        if (place := self._places.get(id(value))) is not None:
            return ["container", place]
        if reference := self._references.get(id(value)):
            return reference
        if found := copies.take_apart(value):
            name, parts, is_container = found
            if not is_container:
                return ["copy", name, self._encode_all(parts)]
            empty = self._encode_all(parts)
            self._keep(value, known := copies.members(value))
            return ["copy", name, empty, self._encode_all(known)]
        kind = type(value)
        if issubclass(kind, _NEVER_LENT):
            return None
        if issubclass(kind, type) and copies.TYPES.get(name := value.__name__) is value:
            return ["type", name]
        self._references[id(value)] = ["lent", number := len(self._lent)]
        self._lent.append(value)
        if issubclass(kind, type):
            return ["class", number, *self._describe(value)]
        is_error = issubclass(kind, BaseException)
        return [
            "object",
            number,
            self._encode(kind),
            self._encode_all(value.args if is_error else ()),
        ]

    def _describe(self, kind: type) -> list[Any]:
        own = [name for name in SPECIAL_METHODS if _defines(kind, name)]
        base = copies.copied_base(kind) or (kind if kind.__module__ == "builtins" else None)
        bases = self._encode_all(parent for parent in kind.__bases__ if parent is not object)
        return [kind.__module__, kind.__name__, bases, own, base.__name__ if base else ""]

    def _decode(self, tag: str, first: Any, *rest: Any) -> Any:
        if tag == "copy":
            made = copies.put_together(first, self._decode_all(rest[0]))
            if len(rest) > 1:
                self._refill(self._keep(made, []), rest[1])
            return made
        if tag in ("class", "object"):
            made = self._class_for(*rest) if tag == "class" else self._object_for(*rest)
            self._stand_ins[first] = made
            self._references.setdefault(id(made), ["yours", first])
            return made
        if tag == "container":
            return self._containers[first][0]
        tables: dict[str, Any] = {
            "type": copies.TYPES,
            "lent": self._stand_ins,
            "yours": self._lent,
        }
        return tables[tag][first]

    def _class_for(
        self, module: str, name: str, bases: list[Any], methods: list[str], extends: str
    ) -> type:
        """An exception that this process has too is itself, so that it can be caught."""
        parents = self._decode_all(bases)
        own = vars(sys.modules[module]).get(name) if module in sys.modules else None
        if isinstance(own, type) and issubclass(own, BaseException):
            return own
        return remote_class(self.ask, self._trusted, name, parents, methods, extends)

    def _object_for(self, kind: list[Any], arguments: list[Any]) -> Any:
        made_of: Any = self._decode(*kind)
        if not (isinstance(made_of, RemoteClass) or issubclass(made_of, BaseException)):
            raise TypeError("a stand-in is of a class that was lent")
        made = made_of.__new__(made_of)
        if issubclass(made_of, BaseException):
            object.__setattr__(made, "args", given := tuple(self._decode_all(arguments)))
            if not isinstance(made_of, RemoteClass):
                with suppress(Exception):  # Its constructor may take other arguments.
                    made = made_of(*given)
        return made


def _defines(kind: type, method: str) -> bool:
    owner = next((parent for parent in kind.__mro__ if method in vars(parent)), object)
    return owner is not object and vars(owner)[method] is not None


def _with_long_numbers(convert: Callable[[Any], Any], value: Any) -> Any:
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        return convert(value)
    finally:
        sys.set_int_max_str_digits(limit)

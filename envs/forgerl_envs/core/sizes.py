"""How much memory a value takes."""

import gc
import sys
from collections.abc import Iterable
from enum import Enum
from types import FunctionType, ModuleType

_SHARED = (type, ModuleType, FunctionType, Enum)


def deep_size(value: object) -> int:
    """The bytes of a value and all that it refers to, short of classes, functions and modules."""
    total, layer, seen = 0, [value], set[int]()
    while new := {id(item): item for item in layer if id(item) not in seen}:
        seen.update(new)
        owned = [item for item in new.values() if not isinstance(item, _SHARED)]
        total += sum(map(sys.getsizeof, owned))
        layer = gc.get_referents(*owned)
    return total


class SharedSizes:
    """Counts each value once, however many hold it. A holder keeps its values alive."""

    def __init__(self) -> None:
        self._held: dict[int, tuple[int, int]] = {}
        """The size and the number of holders, by `id`."""

    def hold(self, values: Iterable[object]) -> int:
        """Returns the bytes of those that nobody held."""
        added = 0
        for value in values:
            size, holders = self._held.get(id(value)) or (deep_size(value), 0)
            self._held[id(value)] = size, holders + 1
            added += 0 if holders else size
        return added

    def release(self, values: Iterable[object]) -> int:
        """Returns the bytes of those that nobody holds any more."""
        freed = 0
        for value in values:
            size, holders = self._held.pop(id(value))
            if holders > 1:
                self._held[id(value)] = size, holders - 1
            else:
                freed += size
        return freed

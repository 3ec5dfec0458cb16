"""How much memory a value takes."""

import gc
import sys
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

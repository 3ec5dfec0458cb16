"""A family is one kind of step: a phrase, constants to draw, and a model of the phrase.

Models give the expected values. They follow the phrase as literally as they can, and share no
code with the reference solutions in `templates/`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

Value = int | str | tuple[int, ...]
Constant = int | str
Model = TypeVar("Model", bound=Callable[..., Any])


class Kind(StrEnum):
    LIST = "list"
    TEXT = "text"
    NUMBER = "number"


@dataclass(frozen=True, slots=True, eq=False)
class Family:
    """`phrase` describes a result in terms of `{v}` and the constants. `rank` runs from 1 to 3."""

    name: str
    rank: int
    takes: Kind
    gives: Kind
    phrase: str
    constants: Mapping[str, Sequence[Constant]]
    model: Callable[..., Any]


FAMILIES: dict[str, Family] = {}


def family(
    rank: int, takes: Kind, gives: Kind, phrase: str, **constants: Sequence[Constant]
) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        name = model.__name__
        FAMILIES[name] = Family(name, rank, takes, gives, phrase, constants, model)
        return model

    return register

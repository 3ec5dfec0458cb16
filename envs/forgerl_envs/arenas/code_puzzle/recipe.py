"""What a problem asks for: a chain of steps, each a family with its constants drawn."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from forgerl_envs.arenas.code_puzzle.families import FAMILIES, Constant, Family, Kind, Value

LEVELS = (
    (1,),
    (2,),
    (1, 2),
    (2, 2),
    (1, 3),
    (1, 2, 3),
    (2, 2, 3),
    (1, 2, 3, 3),
    (2, 2, 3, 3),
    (1, 2, 2, 3, 3),
)
"""The ranks of a problem's steps, in any order."""


@dataclass(frozen=True, slots=True)
class Step:
    family: Family
    values: tuple[Constant, ...]

    @classmethod
    def draw(cls, family: Family, rng: random.Random) -> "Step":
        return cls(family, tuple(rng.choice(values) for values in family.constants.values()))

    @property
    def constants(self) -> dict[str, Constant]:
        return dict(zip(self.family.constants, self.values, strict=True))

    def __call__(self, value: Value) -> Value:
        result: Value | list[int] = self.family.model(value, **self.constants)
        return tuple(result) if isinstance(result, list) else result

    def having(self, name: str, value: Constant) -> "Step":
        return replace(self, values=tuple({**self.constants, name: value}.values()))

    def neighbours(self) -> Iterator["Step"]:
        """This step with one constant off by one place."""
        for name, value in self.constants.items():
            choices = self.family.constants[name]
            place = choices.index(value)
            for other in (place - 1, place + 1):
                if 0 <= other < len(choices):
                    yield self.having(name, choices[other])


Recipe = tuple[Step, ...]


def trace(recipe: Sequence[Step], value: Value) -> list[Value]:
    """The input, and the value after each step."""
    values = [value]
    for step in recipe:
        values.append(step(values[-1]))
    return values


def apply(recipe: Sequence[Step], value: Value) -> Value:
    return trace(recipe, value)[-1]


def identity(recipe: Recipe) -> str:
    """Equal for equal tasks, whatever their examples, language or bug."""
    return ascii([(step.family.name, step.values) for step in recipe])


def written(value: object) -> str:
    """A value as JSON, which all three languages' programmers read."""
    return json.dumps(value)


def draw_recipe(level: int, rng: random.Random) -> Recipe:
    ranks = LEVELS[level - 1]
    while True:
        chain = [
            rng.choice([family for family in FAMILIES.values() if family.rank == rank])
            for rank in rng.sample(ranks, len(ranks))
        ]
        # A number in mid-chain would hide most mistakes in the steps before it.
        narrows = any(f.takes is not Kind.NUMBER and f.gives is Kind.NUMBER for f in chain[:-1])
        if _fits(chain) and not narrows:
            return tuple(Step.draw(family, rng) for family in chain)


def extended(recipe: Recipe, rng: random.Random) -> Recipe:
    """With one more step, at either end."""
    chain = [step.family for step in recipe]
    options = [(f, False) for f in FAMILIES.values() if _fits([*chain, f])]
    options += [(f, True) for f in FAMILIES.values() if _fits([f, *chain]) and f.takes is f.gives]
    if not options:
        return recipe
    family, first = rng.choice(options)
    step = Step.draw(family, rng)
    return (step, *recipe) if first else (*recipe, step)


def part(recipe: Recipe, rng: random.Random) -> Recipe:
    """Some of the steps, in a row: fewer than all, unless there is just one."""
    size = rng.randrange(1, max(len(recipe), 2))
    start = rng.randrange(len(recipe) - size + 1)
    return recipe[start : start + size]


def retuned_part(recipe: Recipe, rng: random.Random) -> Recipe:
    """A `part` with other constants."""
    steps = part(recipe, rng)
    while (retuned := tuple(Step.draw(step.family, rng) for step in steps)) == steps:
        pass
    return retuned


def _fits(chain: Sequence[Family]) -> bool:
    joined = all(before.gives is after.takes for before, after in pairwise(chain))
    return joined and len(set(chain)) == len(chain)

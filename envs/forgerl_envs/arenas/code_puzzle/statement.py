"""All that a player is told of a problem, as a formal structure and as text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from forgerl_envs.arenas.code_puzzle.cases import DOMAINS, Case
from forgerl_envs.arenas.code_puzzle.families import Constant, Value
from forgerl_envs.arenas.code_puzzle.recipe import Recipe, Step, written

INPUT = "x"
NAMES = "abcdefghpqrstuwyz"


class Definition(NamedTuple):
    """`name` is `step` applied to `source`."""

    name: str
    step: Step
    source: str


class Note(NamedTuple):
    """Says that for the input `given`, the definition `name` has `value`."""

    given: Value
    name: str
    value: Value


class Gap(NamedTuple):
    """A constant of the definition `name` whose value is not stated."""

    name: str
    constant: str


@dataclass(frozen=True, slots=True)
class Statement:
    """Only where traps may be set does it have a note, a gap, or definitions that go unused."""

    definitions: tuple[Definition, ...]
    result: str
    examples: tuple[Case, ...]
    note: Note | None = None
    gap: Gap | None = None

    def leading_to(self, name: str) -> list[Definition]:
        by_name = {definition.name: definition for definition in self.definitions}
        return [*self.leading_to(by_name[name].source), by_name[name]] if name in by_name else []

    def recipe(self, name: str | None = None) -> Recipe:
        return tuple(definition.step for definition in self.leading_to(name or self.result))

    def readings(self) -> Iterator["Statement"]:
        """The statement with each value that its gap could have."""
        gap = self.gap
        if gap is None:
            yield self
            return
        step = self.leading_to(gap.name)[-1].step
        for value in step.family.constants[gap.constant]:
            filled = step.having(gap.constant, value)
            definitions = (
                d._replace(step=filled) if d.name == gap.name else d for d in self.definitions
            )
            yield replace(self, definitions=tuple(definitions), gap=None)

    def describe(self) -> str:
        domain = DOMAINS[self.definitions[0].step.family.takes]
        lines = [f"The argument {INPUT} is {domain.phrase}. Indices start at 0."]
        stated: dict[str, Constant] = {}
        for name, step, source in self.definitions:
            fields: Mapping[str, str] = {key: written(v) for key, v in step.constants.items()}
            if self.gap:  # Constants go by name, so that a missing one leaves no hole in the text.
                fields = {key: f"{name}_{key}".upper() for key in fields}
                known = (key for key in fields if (name, key) != self.gap)
                stated |= {fields[key]: step.constants[key] for key in known}
            lines.append(f"Let {name} be {step.family.phrase.format(v=source, **fields)}.")
        if stated:
            listed = (f"{symbol} = {written(stated[symbol])}" for symbol in sorted(stated))
            lines.append(f"Constants: {', '.join(listed)}.")
        return "\n".join([*lines, f"Return {self.result}."])


def plain_statement(recipe: Recipe, examples: tuple[Case, ...]) -> Statement:
    definitions = tuple(map(Definition, NAMES, recipe, INPUT + NAMES))
    return Statement(definitions, definitions[-1].name, examples)

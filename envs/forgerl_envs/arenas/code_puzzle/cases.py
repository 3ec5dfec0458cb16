"""Inputs for a recipe, and the check that its hidden tests can tell right from nearly right."""

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from forgerl_envs.arenas.code_puzzle.families import Kind, Value
from forgerl_envs.arenas.code_puzzle.recipe import Recipe, apply, trace

HIDDEN_TESTS = 32
EXAMPLES = 3
_SPARE_INPUTS = 24
_LARGEST = 10**6  # Keeps every reference exact in a JavaScript number.
_LONGEST = 60
_MIN_RESULTS = 8


class Case(NamedTuple):
    given: Value
    expected: Value


def _list(rng: random.Random, size: int) -> Value:
    low, high = rng.choice([(-12, 30), (-12, 30), (0, 9), (-30, 60)])
    return tuple(rng.randint(low, high) for _ in range(size))


def _text(rng: random.Random, size: int) -> Value:
    alphabet = rng.choice(["abcde ", "aabez  017", "ab 3", "abcdeiouxyz  2589", "ae 0149"])
    runs = (rng.choice(alphabet) * rng.choice([1, 1, 1, 1, 1, 2, 2, 3, 4]) for _ in range(2 * size))
    return "".join(runs)[: size * 3 // 2]


def _number(rng: random.Random, size: int) -> Value:
    return int(rng.randrange(2 ** (size + 1)) * rng.choice([1, 1, 1, -1]))


@dataclass(frozen=True, slots=True)
class Domain:
    phrase: str
    draw: Callable[[random.Random, int], Value]
    edges: tuple[Value, ...]


DOMAINS: Mapping[Kind, Domain] = {
    Kind.LIST: Domain(
        "a list of 0 to 16 integers from -30 to 60",
        _list,
        ((), (0,), (-7,), (4, 4), (5,) * 9, (-3, -30, -8, -1, -12, -3), tuple(range(-4, 60, 4))),
    ),
    Kind.TEXT: Domain(
        "a string of 0 to 24 lowercase letters, digits and spaces",
        _text,
        ("", "a", " ", "z" * 12, "  ab  ba ", "007 90", "98765432109876543210987"),
    ),
    Kind.NUMBER: Domain(
        "an integer from -200000 to 200000", _number, (0, 1, -1, 100, 4096, -990, 200_000)
    ),
}


class Cases(NamedTuple):
    hidden: tuple[Case, ...]
    spare: tuple[Case, ...]
    """Short ones to show. None has the input of a hidden test."""


def draw_cases(recipe: Recipe, rng: random.Random) -> Cases | None:
    """None if the recipe makes a poor problem: values run wild, or tests cannot see a mistake."""
    domain = DOMAINS[recipe[0].family.takes]
    inputs = dict.fromkeys(domain.edges)
    while len(inputs) < HIDDEN_TESTS:
        inputs[domain.draw(rng, rng.randint(5, 16))] = None
    traces = [trace(recipe, given) for given in inputs]
    if not all(map(_modest, traces)) or not _telling(recipe, traces):
        return None
    short = dict.fromkeys(domain.draw(rng, rng.randint(2, 9)) for _ in range(_SPARE_INPUTS))
    spare = [Case(given, apply(recipe, given)) for given in short if given not in inputs]
    if len({case.expected for case in spare}) < 2 * EXAMPLES:
        return None
    hidden = [Case(values[0], values[-1]) for values in traces]
    rng.shuffle(hidden)
    return Cases(tuple(hidden), tuple(spare))


def varied(cases: Sequence[Case]) -> list[Case]:
    """One case for each result, those first in which something visibly happens."""
    by_result = {case.expected: case for case in cases}
    return sorted(by_result.values(), key=lambda case: case.expected in (case.given, (), "", 0))


def _modest(values: Sequence[Value]) -> bool:
    numbers = [v for v in values if isinstance(v, int)]
    numbers += [n for v in values if isinstance(v, tuple) for n in v]
    longest = max((len(v) for v in values if not isinstance(v, int)), default=0)
    return longest <= _LONGEST and all(abs(n) <= _LARGEST for n in numbers)


def _telling(recipe: Recipe, traces: Sequence[Sequence[Value]]) -> bool:
    """No constant passes half the tests, and leaving out or mistuning any step fails one."""
    results = Counter(values[-1] for values in traces)
    if len(results) < _MIN_RESULTS or max(results.values()) >= len(traces) / 2:
        return False
    for place, step in enumerate(recipe):
        slips: list[Recipe] = [(other,) for other in step.neighbours()]
        slips += [()] if step.family.takes is step.family.gives else []
        for slip in slips:
            rest = (*slip, *recipe[place + 1 :])
            if all(apply(rest, values[place]) == values[-1] for values in traces):
                return False
    return True

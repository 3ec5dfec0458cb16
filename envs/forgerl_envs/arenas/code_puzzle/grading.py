"""Compares what a program returned with what was expected, here, where the program cannot reach."""

import json
from collections.abc import Collection, Sequence

from forgerl_envs.arenas.code_puzzle.cases import Case
from forgerl_envs.arenas.code_puzzle.families import Value
from forgerl_envs.arenas.code_puzzle.languages import Results
from forgerl_envs.arenas.code_puzzle.recipe import written
from forgerl_envs.sandbox.text import steady

_MAX_VALUE_CHARS = 2000
_SHOWN_OUTCOME, _SHOWN_FAILURE, _SHOWN_PRINTED = 300, 2000, 500


def read_value(text: str) -> Value | None:
    """The value that some JSON spells, if a problem could expect it. 3.0 is 3; `true` is not 1."""
    try:
        value = json.loads(text if len(text) <= _MAX_VALUE_CHARS else "null")
    except (ValueError, RecursionError):
        return None
    if isinstance(value, list):
        return tuple(map(int, value)) if all(map(_whole, value)) else None
    return value if isinstance(value, str) else int(value) if _whole(value) else None


def _whole(value: object) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def returned(outcome: str) -> Value | None:
    return read_value(outcome[1:]) if outcome.startswith("=") else None


def passing(cases: Sequence[Case], results: Results) -> frozenset[int]:
    pairs = enumerate(zip(cases, results.outcomes, strict=False))
    return frozenset(i for i, (case, outcome) in pairs if returned(outcome) == case.expected)


def progress(cases: Sequence[Case], passed: Collection[int], free: Collection[int]) -> float:
    """The share of distinct results that a program always gets right, less one.

    A constant gets just one right, and so earns nothing. Nor do the tests that are `free`, or
    that the argument itself would pass.
    """
    right: dict[Value, bool] = {}
    for i, (given, expected) in enumerate(cases):
        if i not in free and given != expected:
            right[expected] = right.get(expected, True) and i in passed
    return max(sum(right.values()) - 1, 0) / max(len(right) - 1, 1)


def call(given: Value) -> str:
    return f"solve({written(given)})"


def log(examples: Sequence[Case], results: Results) -> str:
    """What a programmer would see on running the examples."""
    lines = [_clipped(results.printed, _SHOWN_PRINTED), _clipped(results.failure, _SHOWN_FAILURE)]
    for (given, expected), outcome in zip(examples, results.outcomes, strict=False):
        shown = _clipped(outcome[1:], _SHOWN_OUTCOME)
        if returned(outcome) == expected:
            lines.append(_passed(given))
        elif outcome.startswith("="):
            lines.append(f"FAIL  {call(given)} returned {shown}, expected {written(expected)}")
        else:
            lines.append(f"ERROR {call(given)}: {shown}")
    return "\n".join(filter(None, lines))


def log_of_success(examples: Sequence[Case]) -> str:
    """The `log` of any right program that prints nothing."""
    return "\n".join(_passed(case.given) for case in examples)


def _passed(given: Value) -> str:
    return f"ok    {call(given)}"


def _clipped(text: str, limit: int) -> str:
    text = steady(text[: 2 * limit]).rstrip()
    return text if len(text) <= limit else text[:limit] + " [...]"

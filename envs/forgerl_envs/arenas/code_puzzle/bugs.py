"""Makes code to repair: the reference with one small change that really fails a hidden test."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from forgerl_envs.arenas.code_puzzle import grading
from forgerl_envs.arenas.code_puzzle.cases import Case
from forgerl_envs.arenas.code_puzzle.languages import Language, Submission
from forgerl_envs.core.runner import Effects
from forgerl_envs.sandbox import Limits

_SLIPS = {
    " < ": " <= ",
    " <= ": " < ",
    " > ": " >= ",
    " >= ": " > ",
    " == ": " != ",
    " != ": " == ",
    " === ": " !== ",
    " !== ": " === ",
    " + ": " - ",
    " - ": " + ",
    " and ": " or ",
    " or ": " and ",
    " && ": " || ",
    " || ": " && ",
    "min(": "max(",
    "max(": "min(",
}
_SITE = re.compile("|".join([*map(re.escape, _SLIPS), r"(?<![\w'\"])\d+\b"]))
# A slip in a line that moves a `while` loop along could make it run for ever.
_DRIVES_A_LOOP = re.compile(r"\bwhile\b|\bmiddle\b.*=|= middle|\b(?:rest|n|divisor|alive) [/+]*= ")
_TRIES = 6
_LIMITS = Limits(cpu_ms=1000)


class Bug(NamedTuple):
    code: str
    passed: frozenset[int]
    """The hidden tests that it passes all the same."""


def mutants(code: str, rng: random.Random) -> Iterator[str]:
    lines = code.split("\n")
    sites = [
        (number, site)
        for number, line in enumerate(lines)
        if not _DRIVES_A_LOOP.search(line)
        for site in _SITE.finditer(line)
    ]
    for number, site in rng.sample(sites, len(sites)):
        slip = _SLIPS.get(site[0]) or str(int(site[0]) + 1)
        line = site.string[: site.start()] + slip + site.string[site.end() :]
        yield "\n".join([*lines[:number], line, *lines[number + 1 :]])


async def plant(
    language: Language,
    right: Submission,
    hidden: Sequence[Case],
    rng: random.Random,
    effects: Effects,
) -> Bug | None:
    """None if no change that was tried compiles, finishes and gives a wrong result."""
    for code in islice(mutants(right.code, rng), _TRIES):
        mutant = replace(right, code=code, limits=_LIMITS)
        results = await language.run(mutant, [case.given for case in hidden], effects)
        passed = grading.passing(hidden, results)
        answers = sum(outcome.startswith("=") for outcome in results.outcomes)
        if answers > len(hidden) / 2 and len(passed) < len(hidden):
            return Bug(code, passed)
    return None

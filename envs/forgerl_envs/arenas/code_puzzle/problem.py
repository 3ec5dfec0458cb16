"""A posed problem, and how one is drawn."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

from forgerl_envs.arenas.code_puzzle import traps
from forgerl_envs.arenas.code_puzzle.bugs import Bug
from forgerl_envs.arenas.code_puzzle.cases import EXAMPLES, Case, draw_cases, varied
from forgerl_envs.arenas.code_puzzle.languages import PROGRAMMING_LANGUAGES, Language, Submission
from forgerl_envs.arenas.code_puzzle.predictions import Predictions
from forgerl_envs.arenas.code_puzzle.recipe import Recipe, identity
from forgerl_envs.arenas.code_puzzle.statement import Statement, plain_statement
from forgerl_envs.core.puzzle import Draw
from forgerl_envs.keyed import owning_split
from forgerl_envs.sandbox import Limits

ATTEMPTS = 3
_ASKED = 3


@dataclass(frozen=True, slots=True)
class Problem:
    """`asked` holds the calls that a player may work out by hand, for the explanation bonus."""

    draw: Draw
    statement: Statement
    hidden: tuple[Case, ...]
    asked: tuple[Case, ...]
    bug: Bug | None = None
    attempts: int = 0
    last_code: str = ""
    last_feedback: str = ""
    passed: frozenset[int] = frozenset()
    ever_passed: frozenset[int] = frozenset()
    progress: float = 0.0
    predictions: Predictions = field(default_factory=Predictions)
    toolchain: str = ""
    """The version of rustc or node that the prompt names, as `MAJOR.MINOR`."""

    @property
    def language(self) -> Language:
        return PROGRAMMING_LANGUAGES[self.draw.params.programming_language]

    @property
    def recipe(self) -> Recipe:
        return self.statement.recipe()

    def submission(self, code: str) -> Submission:
        recipe, limits = self.recipe, Limits(self.draw.params.timeout_ms, output_kb=256)
        return Submission(code, recipe[0].family.takes, recipe[-1].family.gives, limits)


def draw_problem(
    draw: Draw, propose: Callable[[random.Random], Recipe], tries: int
) -> Problem | None:
    """The first recipe proposed that belongs to the split and makes a sound problem."""
    for attempt in range(tries):
        rng = draw.key.fold("recipe", attempt).rng()
        recipe = propose(rng)
        if owning_split(identity(recipe)) != draw.params.split:
            continue
        if not (cases := draw_cases(recipe, rng)):
            continue
        if draw.params.traps:
            statement = traps.plant(recipe, cases, draw.trap, rng)
        else:
            statement = plain_statement(recipe, tuple(varied(cases.spare)[:EXAMPLES]))
        if statement and len(asked := _unshown(statement, cases.spare)) >= _ASKED:
            wanted = "explanation_bonus" in draw.weights or "consistency_penalty" in draw.weights
            return Problem(draw, statement, cases.hidden, tuple(asked[:_ASKED]) if wanted else ())
    return None


def _unshown(statement: Statement, spare: tuple[Case, ...]) -> list[Case]:
    """Cases whose results cannot be copied from the prompt."""
    shown = {value for example in statement.examples for value in example}
    shown |= {statement.note.given, statement.note.value} if statement.note else set()
    fresh = (case for case in varied(spare) if not shown.intersection(case))
    return [case for case in fresh if case.expected not in (case.given, (), "", 0)]

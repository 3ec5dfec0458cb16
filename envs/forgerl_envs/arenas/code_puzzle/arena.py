"""CodePuzzle: write or repair a function, and pass hidden tests that really run."""

import random
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from types import MappingProxyType
from typing import Any, Literal

from pydantic import Field

from forgerl.wire import Observation
from forgerl_envs import sandbox
from forgerl_envs.answers.code_blocks import extract
from forgerl_envs.arenas.code_puzzle import bugs, grading, policies, prompt, traps
from forgerl_envs.arenas.code_puzzle.languages import PROGRAMMING_LANGUAGES, Results, reference
from forgerl_envs.arenas.code_puzzle.predictions import Prediction, read_predictions
from forgerl_envs.arenas.code_puzzle.problem import ATTEMPTS, Problem, draw_problem
from forgerl_envs.arenas.code_puzzle.recipe import (
    LEVELS,
    Recipe,
    draw_recipe,
    extended,
    part,
    retuned_part,
    written,
)
from forgerl_envs.core.environment import Part, View
from forgerl_envs.core.errors import Outage
from forgerl_envs.core.puzzle import Draw, Puzzle, PuzzleParams, PuzzleState, Verdict
from forgerl_envs.core.runner import Effects
from forgerl_envs.core.shaping import DEFAULT_WEIGHTS, Signals
from forgerl_envs.keyed import Key
from forgerl_envs.variations.language import LANGUAGES, locale
from forgerl_envs.variations.traps import Trap

MAX_CODE_CHARS = 65_536
_LONG_REPLY_CHARS = 20_000  # Reading a longer one could hold up the event loop.
_REPAIR_SHARE = 0.3
_TRIES = 5000
_FOLLOW_UP_TRIES = 100

Proposal = Callable[[random.Random], Recipe]


class CodePuzzleParams(PuzzleParams):
    programming_language: Literal["python", "javascript", "rust"] = "python"
    timeout_ms: int = Field(2000, ge=200, le=30_000)


@dataclass(frozen=True, slots=True)
class _Tested:
    """What running a reply's code came to."""

    examples_pass: bool
    passed: tuple[int, ...]
    belied: bool
    """Whether it returns something else than the reply predicts."""
    printed: bool = field(compare=False)


class CodePuzzle(Puzzle[Problem]):
    name = "code_puzzle"
    description = "Write or repair a function in Python, JavaScript or Rust; hidden tests judge it."
    version = "1.2"
    levels = len(LEVELS)
    params_type = CodePuzzleParams
    languages = LANGUAGES
    separates_splits = False  # `draw_problem` keeps them apart, by recipe.
    traps = True
    trap_definitions = prompt.TRAP_DEFINITIONS
    shaping = tuple(DEFAULT_WEIGHTS)
    policies = MappingProxyType({"memorise": policies.memorise})

    async def pose(self, draw: Draw, effects: Effects) -> Problem:
        await sandbox.require_isolation(effects.runner)
        toolchain = await _toolchain(draw, effects)
        problem = await _drawn(draw, partial(draw_recipe, draw.level), _TRIES, toolchain, effects)
        if problem is None:
            raise Outage("no_problem", f"{self.name} made no problem. Try another seed.", 500)
        repair = draw.key.fold("repair").chance(_REPAIR_SHARE)
        return await _to_repair(problem, effects) if repair else problem

    async def harder(self, solved: Problem, draw: Draw, effects: Effects) -> Problem:
        longer = await _drawn(
            draw, partial(extended, solved.recipe), _FOLLOW_UP_TRIES, solved.toolchain, effects
        )
        return longer or await self.pose(draw, effects)

    async def simpler(self, failed: Problem, draw: Draw, effects: Effects) -> Problem:
        """Some of the same steps. Other constants serve where those belong to another split.

        A single step has no parts, so a like one is given nearly right, to repair.
        """
        recipe, toolchain = failed.recipe, failed.toolchain
        for propose in (part, retuned_part) if len(recipe) > 1 else (retuned_part,):
            proposal = partial(propose, recipe)
            if problem := await _drawn(draw, proposal, _FOLLOW_UP_TRIES, toolchain, effects):
                return problem if len(recipe) > 1 else await _to_repair(problem, effects)
        return await self.pose(draw, effects)

    async def find_traps(self, problem: Problem, effects: Effects) -> Collection[Trap]:
        inputs = [case.given for case in problem.hidden]
        return await effects.runner.compute(traps.find, problem.statement, inputs)

    def hidden_content(self, problem: Problem) -> object:
        return None

    def show(self, problem: Problem) -> View:
        shape = problem.submission("")
        info = {
            "programming_language": problem.language.tags[0],
            "task": "repair" if problem.bug else "write",
            "takes": shape.takes.value,
            "gives": shape.gives.value,
            "examples": [[_json(v) for v in example] for example in problem.statement.examples],
            "attempts_left": ATTEMPTS - problem.attempts,
            "tests_passed": len(problem.passed),
            "tests_total": len(problem.hidden),
        }
        return View(prompt.render(problem), (), info)

    def label_prompt(self, state: PuzzleState[Problem]) -> Mapping[str, Part]:
        return prompt.label(state.problem)

    def reveal(self, problem: Problem) -> Mapping[str, Any]:
        return {"families": [step.family.name for step in problem.recipe]}

    async def solve(self, problem: Problem, effects: Effects) -> str:
        language = problem.language
        worked = (f"{grading.call(given)} = {written(value)}" for given, value in problem.asked)
        code = prompt.fenced(reference(language, problem.recipe), language.tags[0])
        return "\n".join([*worked, code])

    def guess(self, observation: Observation, key: Key) -> str:
        return policies.constant(observation, key)

    def read(self, problem: Problem, text: str) -> str | None:
        return extract(problem.language.syntax, text)

    async def judge(self, problem: Problem, text: str, effects: Effects) -> Verdict[Problem]:
        words, examples = locale(problem.draw.params.language), problem.statement.examples
        read = partial(self.read, problem, text)
        long = len(text) > _LONG_REPLY_CHARS
        code = (await effects.runner.compute(read) if long else read()) or ""
        shown, unseen = await _run(problem, code, effects) if code else (Results(), Results())
        predicted = read_predictions(words, text, problem.asked) if problem.asked else frozenset()
        tested = _tested(problem, shown, unseen, predicted)
        tested = effects.keep_verdict(tested) if code else tested
        passed = frozenset(tested.passed)
        solved = tested.examples_pass and len(passed) == len(problem.hidden)
        plain = solved and not tested.printed
        log = grading.log_of_success(examples) if plain else grading.log(examples, shown)
        if unseen.failure and not solved:
            log += f"\nHidden tests: {_cause(unseen.failure)}"
        feedback = prompt.feedback(words, log, len(passed), len(problem.hidden))
        if code and not plain:  # A program may print the time, and toolchains word errors apart.
            feedback = effects.keep("feedback", feedback)
        progress = 1.0 if solved else _progress(problem, passed)
        moved = replace(
            _heard(problem, predicted, tested.belied),
            attempts=problem.attempts + 1,
            last_code=code[:MAX_CODE_CHARS],
            last_feedback=feedback if code else prompt.no_code(words),
            passed=passed,
            # Else a new constant on each attempt would count as exploring.
            ever_passed=problem.ever_passed | passed if progress else problem.ever_passed,
            progress=max(problem.progress, progress),
        )
        # A first-time success has explored it all, so that failing on the way never pays.
        explored = 1.0 if solved else _progress(problem, moved.ever_passed)
        heard = moved.predictions
        signals = Signals(moved.progress, heard.explained, heard.contradicted, explored)
        over = solved or moved.attempts == ATTEMPTS
        return Verdict(moved, solved if over else None, moved.last_feedback, signals)


async def _toolchain(draw: Draw, effects: Effects) -> str:
    """Kept in the record, so that a machine with another version replays the same prompts."""
    if not (tool := PROGRAMMING_LANGUAGES[draw.params.programming_language].tool):
        return ""
    version = (await sandbox.toolchain(effects.runner, tool)).version
    return effects.keep("toolchain", ".".join(version.removeprefix("v").split(".")[:2]))


async def _drawn(
    draw: Draw, propose: Proposal, tries: int, toolchain: str, effects: Effects
) -> Problem | None:
    """In a thread, since the models run many times before a recipe is accepted."""
    problem = await effects.runner.compute(draw_problem, draw, propose, tries)
    return problem and replace(problem, toolchain=toolchain)


async def _to_repair(problem: Problem, effects: Effects) -> Problem:
    if problem.draw.params.traps:  # Code would give away the constant that is left out.
        return problem
    right = problem.submission(reference(problem.language, problem.recipe))
    rng = problem.draw.key.fold("bug").rng()
    bug = await bugs.plant(problem.language, right, problem.hidden, rng, effects)
    return replace(problem, bug=bug)


async def _run(problem: Problem, code: str, effects: Effects) -> tuple[Results, Results]:
    """Examples and hidden tests run apart, so that no hidden input can reach the feedback."""
    if len(code) > MAX_CODE_CHARS:
        return Results(failure=f"The code is longer than {MAX_CODE_CHARS} characters."), Results()
    run = partial(problem.language.run, problem.submission(code))
    shown = await run([case.given for case in problem.statement.examples], effects)
    if shown.failure:
        return shown, Results()
    return shown, await run([case.given for case in (*problem.hidden, *problem.asked)], effects)


def _cause(failure: str) -> str:
    """In our own words: a program's would be a way to carry hidden inputs out."""
    limits = (name for name in ("time", "memory") if f"past its {name} limit" in failure)
    return next((f"the {name} limit was passed." for name in limits), "the program did not finish.")


def _tested(
    problem: Problem, shown: Results, unseen: Results, predicted: frozenset[Prediction]
) -> _Tested:
    examples = problem.statement.examples
    outcomes = zip(problem.asked, unseen.outcomes[len(problem.hidden) :], strict=False)
    computed = {case.given: grading.returned(outcome) for case, outcome in outcomes}
    return _Tested(
        len(grading.passing(examples, shown)) == len(examples),
        tuple(sorted(grading.passing(problem.hidden, unseen))),
        any(computed.get(given) not in (None, value) for given, value in predicted),
        bool(shown.printed),
    )


def _heard(problem: Problem, predicted: frozenset[Prediction], belied: bool) -> Problem:
    if not problem.asked:
        return problem
    heard = problem.predictions.hear(predicted, problem.asked, belied, not problem.attempts)
    return replace(problem, predictions=heard)


def _progress(problem: Problem, passed: Collection[int]) -> float:
    return grading.progress(problem.hidden, passed, problem.bug.passed if problem.bug else ())


def _json(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value

"""A Reasoning Gym task as a puzzle. The library itself runs only in the workers."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pydantic import Field, JsonValue, field_validator

from forgerl_envs.core.environment import Part, View
from forgerl_envs.core.errors import Outage, RequestError, quoted, suggest
from forgerl_envs.core.params import MAX_SEED, Checked
from forgerl_envs.core.puzzle import RIGHT, WRONG, Draw, Puzzle, PuzzleParams, PuzzleState, Verdict
from forgerl_envs.core.runner import Effects
from forgerl_envs.core.shaping import Signals
from forgerl_envs.rg.catalog import TASKS
from forgerl_envs.rg.item import AT_VERSION_3, MAJOR
from forgerl_envs.rg.jobs import Done, Job

INSTRUCTION = "Give one final answer, inside <answer></answer> tags."
MAX_CONFIG_CHARS = 10_000
_MAX_STALLS = 5


class LibraryItem(Checked):
    """`reasoning_gym.create_dataset(task, seed=seed, **config)[index]`."""

    seed: int = Field(ge=0, le=MAX_SEED)
    index: int = Field(0, ge=0, le=10**9)
    config: dict[str, JsonValue] = Field(default_factory=dict)

    @field_validator("config")
    @classmethod
    def _is_small(cls, config: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if len(json.dumps(config)) > MAX_CONFIG_CHARS:
            raise ValueError(f"it is longer than {MAX_CONFIG_CHARS:,} characters")
        return config


class GymParams(PuzzleParams):
    item: LibraryItem | None = None


class _Source(NamedTuple):
    level: int
    version: int
    config: Mapping[str, Any] | None = None
    """The caller's, for an `item`. None: the level's."""


@dataclass(frozen=True, slots=True)
class Problem:
    prompt: str
    question: str
    item: bytes = field(repr=False)
    """Packed by a worker, and opened only by one."""
    source: _Source
    answer: str = field(repr=False)
    library_score: float | None = None


class ReasoningGym(Puzzle[Problem]):
    """`ReasoningGym("countdown", level=2)` is served as `rg/countdown`."""

    version = f"{MAJOR}.1"
    older_versions: Sequence[str] = ("1.2",)
    params_type = GymParams
    shaping = ("partial_credit",)
    separates_splits = False

    def __init__(self, task: str, **settings: Any) -> None:
        super().__init__(**settings)
        self.task = task.removeprefix("rg/")
        if self.task not in TASKS:
            message = f"Reasoning Gym has no task {quoted(task)}. {suggest(self.task, TASKS)}"
            raise RequestError("unknown_env", message)
        self.name = f"rg/{self.task}"
        if self.task in AT_VERSION_3:
            self.version, self.older_versions = "3.1", (*self.older_versions, self.version)
        self.category = TASKS[self.task].category
        self.levels = TASKS[self.task].levels
        self.description = f"Reasoning Gym, {self.category}: {self.task.replace('_', ' ')}."

    def __repr__(self) -> str:
        settings = "".join(f", {key}={value!r}" for key, value in self.settings.items())
        return f"ReasoningGym({self.task!r}{settings})"

    def parse(self, data: Mapping[str, Any], also: tuple[str, ...] = ()) -> Any:
        params = super().parse(data, also)
        if params.item and (params.level != 1 or params.split != "train"):
            advice = "An item has neither: set its difficulty in `item.config`."
            raise self._unsupported("'item' together with 'level' or 'split'", advice)
        return params

    async def pose(self, draw: Draw, effects: Effects) -> Problem:
        item = draw.params.item
        if item is None or draw.key != draw.params.key:
            return await self._draw(draw, effects)
        source = _Source(draw.level, draw.params.version, item.config)
        job = self._job("fetch", source, seed=item.seed, index=item.index)
        return _problem(await effects.run(Job(job)), source)

    async def harder(self, solved: Problem, draw: Draw, effects: Effects) -> Problem:
        return await self._follow("harder", solved, draw, effects)

    async def simpler(self, failed: Problem, draw: Draw, effects: Effects) -> Problem:
        return await self._follow("simpler", failed, draw, effects)

    def hidden_content(self, problem: Problem) -> object:
        return None

    def show(self, problem: Problem) -> View:
        return View(problem.prompt)

    def label_prompt(self, state: PuzzleState[Problem]) -> Mapping[str, Part]:
        """The library gives a question as one text, with no premises marked in it."""
        question = state.problem.prompt.removesuffix(INSTRUCTION)
        return dict.fromkeys(question.splitlines(), Part.QUESTION)

    def read(self, problem: Problem, text: str) -> str | None:
        from forgerl_envs.rg.rules import RULES, without_question  # Else only workers need them.

        return RULES[self.task].read(without_question(text, problem.question))

    async def judge(self, problem: Problem, text: str, effects: Effects) -> Verdict[Problem]:
        done = await self.consult("judge", problem, effects, text=text)
        # Only a `codeio` program can stall here, and then the reply's input was too costly.
        score = done.values.get("score", 0.0)
        judged = replace(problem, library_score=done.values.get("library_score"))
        return Verdict(judged, score == 1, RIGHT if score == 1 else WRONG, Signals(progress=score))

    async def solve(self, problem: Problem, effects: Effects) -> str:
        answer = problem.answer or (await self.consult("solve", problem, effects)).values["answer"]
        return f"<answer>{answer}</answer>"

    def reveal(self, problem: Problem) -> Mapping[str, Any]:
        return {"answer": problem.answer or None, "library_score": problem.library_score}

    async def consult(self, name: str, problem: Problem, effects: Effects, **more: Any) -> Done:
        """Run one of the workers' jobs on a problem."""
        job = self._job(name, problem.source, **more)
        return await effects.run(Job(job, problem.item))

    async def _draw(self, draw: Draw, effects: Effects) -> Problem:
        first, source = 0, _Source(draw.level, draw.params.version)
        for _ in range(_MAX_STALLS):
            job = self._job("draw", source, first=first, **_luck(draw))
            done = await effects.run(Job(job))
            if done.stalled_at is None:
                return _problem(done, source)
            if effects.replaying and not done.played_back:
                break
            first = done.stalled_at + 1
        raise Outage("worker_failed", f"{self.name} ran out of time. Send the request again.")

    async def _follow(self, way: str, parent: Problem, draw: Draw, effects: Effects) -> Problem:
        done = await self.consult("follow", parent, effects, way=way, **_luck(draw))
        if done.item:
            return _problem(done, parent.source)
        return await self._draw(draw, effects)

    def _job(self, name: str, source: _Source, **more: Any) -> dict[str, Any]:
        return {"job": name, "task": self.task, **source._asdict(), **more}


def _luck(draw: Draw) -> dict[str, str]:
    return {"key": draw.key.digest.hex(), "split": draw.params.split}


def _problem(done: Done, source: _Source) -> Problem:
    prompt = "\n\n".join(filter(None, [done.values["question"], done.values["note"], INSTRUCTION]))
    return Problem(prompt, done.values["question"], done.item, source, done.values["answer"])

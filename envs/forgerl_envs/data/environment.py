"""A data set as an environment: one row, one reply, and a reward of 1 or 0."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import Field

from forgerl.wire import EnvInfo
from forgerl_envs.audit import AuditScope, Check
from forgerl_envs.core.environment import Environment, Transition, View
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.order import position
from forgerl_envs.core.params import Params
from forgerl_envs.core.runner import Effects, Runner, content_key
from forgerl_envs.data.description import Description
from forgerl_envs.data.parts import SPLITS
from forgerl_envs.data.reading import Contents
from forgerl_envs.data.references import check_references
from forgerl_envs.data.table import Problem
from forgerl_envs.keyed import Key, Split

MINOR_VERSION = 1
"""Raise it when a judge's verdict is corrected or an instruction is reworded."""
_RULES = {"instruction", "tolerance", "case_sensitive", "packages", "cpu_seconds", "memory_mb"}


class DatasetParams(Params):
    row: int | None = Field(None, ge=0, description="This row of the source, whatever its split.")


class Attempt(NamedTuple):
    row: int
    problem: Problem
    done: bool = False


class Dataset(Environment[DatasetParams, Attempt]):
    category = "data"
    params_type = DatasetParams
    version_advice = "The version follows the rows and the judge: serve the data set as it was."

    def __init__(
        self, name: str, contents: Contents, description: Description, origin: str
    ) -> None:
        super().__init__()
        self.table, self.judge = contents.table, contents.judge
        self._instruction, self._origin = description.instruction, origin
        self.name = f"data/{name}"
        self.description = f"A data set of {len(self.table):,} rows, {self.judge.description}."
        rules = description.model_dump_json(include=_RULES, exclude_defaults=True)
        digest = content_key(contents.digest, self.judge.name, rules)
        self.version = f"data-{digest[:6].hex()}.{MINOR_VERSION}"
        self.levels = max(level or 1 for _, level in self.table.pools)
        self.instant = self.judge.name != "code"
        self.has_oracle = self.instant or contents.has_solutions
        self.audit_checks: Mapping[str, Check] = {"references succeed": _references_succeed}

    def origin(self) -> Mapping[str, Any]:
        return {"datasets": [self._origin]}

    def describe(self) -> EnvInfo:
        levels = range(1, self.levels + 1)
        return EnvInfo.model_validate(
            super().describe().model_dump()
            | {"judge": self.judge.name, "rows": self._sizes()}
            | {"rows_by_level": {s: [len(self._pool(s, at)) for at in levels] for s in SPLITS}}
        )

    def parse(self, data: Mapping[str, Any], also: tuple[str, ...] = ()) -> DatasetParams:
        """With no level named, the row is drawn from all levels, and the record then names it."""
        params = super().parse(data, also)
        row = params.row
        if row is not None and row not in self.table:
            fate = "was skipped as bad" if row < len(self.table) else "does not exist"
            last = len(self.table) - 1
            message = f"Row {row} of {self.name} {fate}. Its rows are numbered 0 to {last}."
            raise RequestError("invalid_request", message)
        if row is None and not self._pool(params.split, None):
            sizes = ", ".join(f"{split} {size:,}" for split, size in self._sizes().items())
            message = f"{self.name} has no rows in the split {params.split!r}. It has: {sizes}."
            raise RequestError("no_rows", message)
        if row is None and ("level" in data or self.levels == 1):
            return params.model_copy(update={"level": self._nearest_level(params)})
        row = self._draw(params, None) if row is None else row
        settled = {"row": row, "level": self.table.level(row), "split": self.table.split(row)}
        return params.model_copy(update=settled)

    async def reset(self, params: DatasetParams, effects: Effects) -> Attempt:
        await self.judge.get_ready(effects.runner)
        row = self._draw(params, self._nearest_level(params)) if params.row is None else params.row
        return Attempt(row, self.table[row])

    def observe(self, state: Attempt) -> View:
        prompt = self.judge.show(state.problem)
        instruction = self._instruction
        if instruction is None:
            instruction = self.judge.instruction(state.problem)
        info = {"row": state.row, **(self.judge.reveal(state.problem) if state.done else {})}
        legal = self.judge.legal_actions(state.problem)
        return View(f"{prompt}\n\n{instruction}".rstrip(), legal, info)

    async def step(self, state: Attempt, text: str, effects: Effects) -> Transition[Attempt]:
        found = await self.judge.judge(state.problem, text, effects)
        ended, rewards = state._replace(done=True), {"correct": float(found.solved)}
        return Transition(ended, rewards, found.feedback, found.stop_reason, found.solved)

    async def oracle(self, state: Attempt, effects: Effects) -> str:
        """The source's worked solution, unless only its bare answer is right."""
        solution, answer = state.problem.solution, self.judge.bare_answer(state.problem)
        if not (solution and answer):
            return solution or answer
        judgement = await self.judge.judge(state.problem, solution, effects)
        return solution if judgement.solved else answer

    def problem_content(self, params: DatasetParams, state: Attempt) -> object:
        return state.row

    def large_parts(self, state: Attempt) -> Sequence[object]:
        return (state.problem,)

    def read_reply(self, state: Attempt, text: str) -> str | None:
        return self.judge.read(state.problem, text)

    def _pool(self, split: Split, level: int | None) -> Sequence[int]:
        return self.table.pools.get((split, level), ())

    def _sizes(self) -> dict[Split, int]:
        return {split: len(self._pool(split, None)) for split in SPLITS}

    def _nearest_level(self, params: DatasetParams) -> int:
        """A curriculum may climb to a level at which the split has no row."""
        filled = (level for level in range(1, self.levels + 1) if self._pool(params.split, level))
        return min(filled, key=lambda level: abs(level - params.level))

    def _draw(self, params: DatasetParams, level: int | None) -> int:
        pool = self._pool(params.split, level)
        return pool[position(params.seed, len(pool), Key().fold(params.split, level or 0))]


async def _references_succeed(env: Dataset, runner: Runner, scope: AuditScope) -> str:
    return await check_references(env.table, env.judge, runner)

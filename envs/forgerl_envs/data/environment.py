"""A data set as an environment: one row, one reply, and its reward."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from pydantic import Field

from forgerl.wire import EnvInfo
from forgerl_envs.audit import AuditScope, Check
from forgerl_envs.core.environment import Environment, StopReason, Transition, View
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.order import position
from forgerl_envs.core.params import Params
from forgerl_envs.core.runner import Effects, Runner, content_key
from forgerl_envs.core.versions import major
from forgerl_envs.data.description import Description
from forgerl_envs.data.parts import SPLITS
from forgerl_envs.data.preview import preview
from forgerl_envs.data.reading import Contents, LeftOut
from forgerl_envs.data.references import check_references
from forgerl_envs.data.rewards import Rewards, Submission
from forgerl_envs.data.table import Pools, Problem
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
        self,
        name: str,
        contents: Contents,
        description: Description,
        rewards: Rewards | None,
        origin: str,
        read_as_at_first: Callable[[], Sequence["Dataset"]] = tuple,
    ) -> None:
        super().__init__()
        self.contents, self.table, self.judge = contents, contents.table, contents.judge
        self._instruction, self._rewards, self._origin = description.instruction, rewards, origin
        self._read_as_at_first = cache(read_as_at_first)
        self._pools = self.table.pools(without=contents.left_out)
        self.name = f"data/{name}"
        scored = f", and scored by {', '.join(rewards.weights)}" if rewards else ""
        size = sum(self._sizes().values())
        self.description = f"A data set of {size:,} rows, {self.judge.description}{scored}."
        *self.older_versions, self.version = _versions(contents, description, rewards)
        self.code_digest = rewards.code if rewards else ""
        self.levels = self.table.top_level()
        judged, runs_code = self.judge.name != "none", self.judge.name == "code"
        self.instant = not (runs_code or rewards)
        self.has_oracle = judged and (contents.has_solutions or not runs_code)
        checks = {"references succeed": _references_succeed} if judged else {}
        self.audit_checks: Mapping[str, Check] = checks

    @cached_property
    def preview(self) -> str:
        """The first row as a model will see it, and what of the source goes unused."""
        row = min(pool[0] for pool in self._pools.values())
        prompt = self.observe(Attempt(row, self.table[row])).prompt
        heading = f"{self.name}: {self.description} The model sees row {row} as:"
        return preview(heading, prompt, self.contents)

    def at_version(self, version: int | str) -> "Dataset":
        """The source is read again, once, for a version that today's reading does not give."""
        asked = major(str(version))
        if asked in self.playable_versions():
            return self
        return next(
            (old for old in self._read_as_at_first() if asked in old.playable_versions()), self
        )

    def origin(self) -> Mapping[str, Any]:
        return {"datasets": [self._origin]}

    def describe(self) -> EnvInfo:
        levels = range(1, self.levels + 1)
        by_level = {s: [len(self._pools.get((s, at), ())) for at in levels] for s in SPLITS}
        return EnvInfo.model_validate(
            super().describe().model_dump()
            | {"judge": self.judge.name, "rows": self._sizes()}
            | {"rows_by_level": by_level, "preview": self.preview}
        )

    def parse(self, data: Mapping[str, Any], also: tuple[str, ...] = ()) -> DatasetParams:
        """With no level named, the row is drawn from all levels, and the record then names it."""
        params = super().parse(data, also)
        row = params.row
        if row is not None and (fate := self._why_not(row, params)):
            last = len(self.table) - 1
            message = f"Row {row} of {self.name} {fate}. Its rows are numbered 0 to {last}."
            raise RequestError("invalid_request", message)
        if row is None and not self._pool(params, None):
            sizes = ", ".join(f"{split} {size:,}" for split, size in self._sizes().items())
            message = f"{self.name} has no rows in the split {params.split!r}. It has: {sizes}."
            if params.split == "train" and LeftOut.LEAK in self.contents.left_out.values():
                message += " A row whose prompt is also held out is left out of training."
            raise RequestError("no_rows", message)
        if row is None and ("level" in data or self.levels == 1):
            return params.model_copy(update={"level": self._nearest_level(params)})
        row = self._draw(params, None) if row is None else row
        settled = {"row": row, "level": self.table.level(row), "split": self.table.split(row)}
        return params.model_copy(update=settled)

    async def reset(self, params: DatasetParams, effects: Effects) -> Attempt:
        await self.judge.get_ready(effects.runner)
        if self._rewards:
            self._rewards.get_ready(effects)
        row = self._draw(params, self._nearest_level(params)) if params.row is None else params.row
        if self.contents.left_out.get(row) is LeftOut.FORGEABLE and not effects.replaying:
            message = f"Row {row} of {self.name} only replays: {LeftOut.FORGEABLE.value}."
            raise RequestError("invalid_request", message)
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
        ended, paid = state._replace(done=True), {}
        if self._rewards:
            # First, so that its place in the record does not depend on how many tests ran.
            paid = await self._rewards.pay(self._submission(state, text), effects)
            if self.judge.name == "none":
                success = self._rewards.is_success(paid)
                stop_reason = StopReason.SOLVED if success else StopReason.FAILED
                return Transition(ended, paid, "The reply was scored.", stop_reason, success)
        found = await self.judge.judge(state.problem, text, effects)
        rewards = {"correct": float(found.solved), **paid}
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

    def _submission(self, state: Attempt, text: str) -> Submission:
        problem = state.problem
        reference = self.judge.reveal(problem).get("answer") or problem.solution
        return Submission(self.observe(state).prompt, text, str(reference), problem.fields)

    def _why_not(self, row: int, params: DatasetParams) -> str | None:
        """Why `row` cannot be played. One that is only kept out of training can."""
        reason = self.contents.left_out.get(row) if self._is_newest(params) else None
        if reason and reason is not LeftOut.LEAK:
            return f"was left out ({reason.value})"
        if row not in self.table:
            return "was skipped as bad" if row < len(self.table) else "does not exist"
        return None

    def _is_newest(self, params: DatasetParams) -> bool:
        return params.version in (None, major(self.version))

    @cached_property
    def _whole_pools(self) -> Pools:
        return self.table.pools()

    def _pool(self, params: DatasetParams, level: int | None) -> Sequence[int]:
        pools = self._pools if self._is_newest(params) else self._whole_pools
        return pools.get((params.split, level), ())

    def _sizes(self) -> dict[Split, int]:
        return {split: len(self._pools.get((split, None), ())) for split in SPLITS}

    def _nearest_level(self, params: DatasetParams) -> int:
        """A curriculum may climb to a level at which the split has no row."""
        filled = (level for level in range(1, self.levels + 1) if self._pool(params, level))
        return min(filled, key=lambda level: abs(level - params.level))

    def _draw(self, params: DatasetParams, level: int | None) -> int:
        pool = self._pool(params, level)
        return pool[position(params.seed, len(pool), Key().fold(params.split, level or 0))]


def _versions(contents: Contents, description: Description, rewards: Rewards | None) -> list[str]:
    """Oldest first. Where rows are left out, the version that draws from all of them is older."""
    rules = description.model_dump_json(include=_RULES, exclude_defaults=True)
    paying = [each.model_dump_json(exclude={"seconds"}) for each in description.rewards]
    digests = [content_key(contents.digest, contents.judge.name, rules, *paying)]
    if rows := sorted(row for row in contents.left_out if row in contents.table):
        digests.append(content_key(digests[0], str(rows)))
    # It tells which code paid, but ranks no version: a record replays once a function is fixed.
    code = f".py-{rewards.code}" if rewards and rewards.code else ""
    return [f"data-{digest[:6].hex()}.{MINOR_VERSION}{code}" for digest in digests]


async def _references_succeed(env: Dataset, runner: Runner, scope: AuditScope) -> str:
    return await check_references(env.contents, runner)

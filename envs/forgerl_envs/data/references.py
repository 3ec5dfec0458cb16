"""The audit check of a data set: each row's own answer and solution must succeed."""

import asyncio

from forgerl_envs.audit import AuditFailure
from forgerl_envs.core.runner import Effects, Runner
from forgerl_envs.data.judges import Judge
from forgerl_envs.data.table import Problem, Table

_LISTED = 100


async def check_references(table: Table, judge: Judge, runner: Runner) -> str:
    await judge.get_ready(runner)
    rows = (row for row in range(len(table)) if row in table)
    faults: dict[int, str] = {}
    checked = 0

    async def work() -> None:
        nonlocal checked
        for row in rows:
            problem = table[row]
            checked += bool(problem.solution or judge.bare_answer(problem))
            if fault := await _fault(problem, judge, runner):
                faults[row] = fault

    await asyncio.gather(*(work() for _ in range(runner.settings.workers)))
    if faults:
        lines = [f"  {table.where(row)} (row={row}): {faults[row]}" for row in sorted(faults)]
        more = [f"  And {len(faults) - _LISTED:,} more."] * (len(faults) > _LISTED)
        summary = f"{len(faults):,} of {len(table):,} rows fail. Correct or remove them."
        raise AuditFailure("\n".join([summary, *lines[:_LISTED], *more]))
    return f"{checked:,} of {len(table):,} rows have a reference, and each succeeds"


async def _fault(problem: Problem, judge: Judge, runner: Runner) -> str | None:
    for kind, reply in (("answer", judge.bare_answer(problem)), ("solution", problem.solution)):
        if reply:
            solved, feedback, detail, _ = await judge.judge(problem, reply, Effects(runner))
            if not solved:
                return f"its own {kind} fails. {detail or feedback}"
    idle = judge.idle_reply(problem)
    if idle and (await judge.judge(problem, idle, Effects(runner))).solved:
        return "its tests pass code that does nothing."
    return None

"""The audit check of a data set: each row's own answer and solution must succeed."""

import asyncio
import re

from forgerl_envs.answers import find_answer
from forgerl_envs.audit import AuditFailure
from forgerl_envs.core.runner import Effects, Runner
from forgerl_envs.data.judges import Judge
from forgerl_envs.data.reading import Contents, LeftOut
from forgerl_envs.data.table import Problem

_LISTED = 100
_MARKED = re.compile(r"####|\\boxed|<answer>")
_NUMBER = re.compile(r"[*$]*-?\d[\d.,/]*[*$.]*")


async def check_references(contents: Contents, runner: Runner) -> str:
    table, judge, left_out = contents.table, contents.judge, contents.left_out
    await judge.get_ready(runner)
    rows = (row for row in range(len(table)) if row in table and row not in left_out)
    faults = {row: f"{why.value}." for row, why in left_out.items() if why is LeftOut.CONFLICT}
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
    answer, solution = judge.bare_answer(problem), problem.solution
    if answer and not _marks_answer(solution):
        solution = ""  # A proof that ends in prose says nothing against the row's answer.
    for kind, reply in (("answer", answer), ("solution", solution)):
        if reply:
            found = await judge.judge(problem, reply, Effects(runner))
            if not found.solved and (found.readable or reply != solution or not answer):
                return f"its own {kind} fails. {found.detail or found.feedback}"
    idle = judge.idle_reply(problem)
    if idle and (await judge.judge(problem, idle, Effects(runner))).solved:
        return "its tests pass code that does nothing."
    return None


def _marks_answer(solution: str) -> bool:
    """In a proof, "the answer is" may lead to anything. It counts only before a plain number."""
    found = find_answer(solution)
    if not (found and found.explicit):
        return False
    return bool(_MARKED.search(solution) or _NUMBER.fullmatch(found.text))

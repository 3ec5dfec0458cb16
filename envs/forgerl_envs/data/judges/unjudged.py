"""`judge: none`, for a data set that its `rewards` alone score."""

import json

from forgerl_envs.core.runner import Effects
from forgerl_envs.data.cells import as_text
from forgerl_envs.data.judges.judge import Judge, Judgement, Row
from forgerl_envs.data.judges.options import has_options, options_of
from forgerl_envs.data.table import Problem


class NoJudge(Judge):
    name = "none"
    description = "with no built-in judge"

    def prepare(self, row: Row) -> Problem:
        options = options_of(row) if has_options(row) else None
        answer = row.get("answer")
        if isinstance(answer, list | dict):
            answer = json.dumps(answer, ensure_ascii=False, default=str)
        reference = as_text(answer, "answer").strip() or row.solution
        prompt = options.added_to(row.prompt) if options else row.prompt
        return Problem(prompt, reference, reference)

    def instruction(self, problem: Problem) -> str:
        return ""

    def read(self, problem: Problem, reply: str) -> str | None:
        return reply

    async def judge(self, problem: Problem, reply: str, effects: Effects) -> Judgement:
        return Judgement(False, "")

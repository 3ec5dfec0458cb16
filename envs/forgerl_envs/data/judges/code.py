"""The judge of Python code, which runs a row's tests in the sandbox."""

import math
import re
import textwrap
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from forgerl_envs.answers import without_thinking
from forgerl_envs.answers.code_blocks import PYTHON_SYNTAX, code_blocks, extract
from forgerl_envs.core.errors import quoted
from forgerl_envs.core.runner import Effects, Runner, content_key
from forgerl_envs.data.description import Description
from forgerl_envs.data.judges.judge import Judge, Judgement, Row
from forgerl_envs.data.judges.unit_tests import Tests, read_tests
from forgerl_envs.data.table import Problem
from forgerl_envs.sandbox import Limits, Run, RunPython, require_isolation, require_packages

_PASSED = Judgement(True, "All tests passed.")
_MAX_CODE_CHARS = 200_000
_THREADS = 4


@cache
def _harness(name: str) -> dict[str, str]:
    return {"harness.py": (files(__package__) / "harness" / f"{name}.py").read_text("utf-8")}


class CodeJudge(Judge):
    name = "code"
    description = "judged by running tests"

    def __init__(self, settings: Description, sample: Sequence[Row]) -> None:
        super().__init__(settings, sample)
        self._packages = tuple(settings.packages)

    def prepare(self, row: Row) -> Problem:
        tests, hint = read_tests(row)
        prompt = f"```python\n{row.prompt}\n```" if tests.stub else row.prompt
        solution = row.solution
        if solution and not solution.lstrip().startswith("```") and "\n```" not in solution:
            solution = f"```python\n{_completed(tests, solution).rstrip()}\n```"
        return Problem(f"{prompt}\n\n{hint}".rstrip(), list(tests), solution)

    async def get_ready(self, runner: Runner) -> None:
        await require_isolation(runner)
        await require_packages(runner, self._packages)

    def instruction(self, problem: Problem) -> str:
        tests = Tests(*problem.reference)
        task = "Complete the function. " if tests.stub else ""
        if tests.cases:
            task = "The program reads standard input and writes to standard output. "
        allowed = f" It may import {', '.join(self._packages)}." if self._packages else ""
        return f"{task}Give your Python code in one ```python block.{allowed}"

    def read(self, problem: Problem, reply: str) -> str | None:
        tests = Tests(*problem.reference)
        if tests.name and (code := extract(PYTHON_SYNTAX, reply, tests.name)):
            return code
        blocks = code_blocks(reply)
        tagged = [block.code for block in blocks if block.tag in PYTHON_SYNTAX.tags]
        found = tagged or [block.code for block in blocks if not block.tag]
        if not blocks:
            found = [without_thinking(reply)[-_MAX_CODE_CHARS:].encode(errors="replace").decode()]
        # A reply may close with a block that shows how to call its code, or what it prints.
        root = re.escape(re.split(r"\W", tests.name)[0])
        sign = r"\b(?:print|write)" if tests.cases else rf"\b(?:class {root}|return)\b"
        found = [code for code in found if re.search(sign, code)] or found
        return _completed(tests, found[-1]) if found and found[-1].strip() else None

    async def judge(self, problem: Problem, reply: str, effects: Effects) -> Judgement:
        tests, code = Tests(*problem.reference), self.read(problem, reply)
        if code is None:
            return Judgement(False, "No Python code was found in the reply.", readable=False)
        found = await self._test(tests, code, effects)
        if (solved := effects.keep_verdict(found.solved)) == found.solved:
            return found
        return _PASSED if solved else Judgement(False, "A test failed.")

    async def _test(self, tests: Tests, code: str, effects: Effects) -> Judgement:
        if not tests.cases:
            # The harness returns it after the last test, so leaving early is no pass.
            receipt = content_key(tests.source, code).hex()
            job = {**tests._asdict(), "code": code, "receipt": receipt}
            run = await self._run("functions", job, 0, effects)
            return _PASSED if run.status == "ok" and run.value == receipt else _failed(run)
        for given, expected in tests.cases:
            size = max(len(given), 4 * len(expected))
            run = await self._run("programs", {"code": code, "input": given}, size, effects)
            if run.status != "ok" or not isinstance(run.value, str):
                return _failed(run)
            if not _same_output(run.value, expected, self.settings.tolerance):
                detail = f"For the input {quoted(given)} it prints {quoted(run.value)}."
                return Judgement(False, "A test failed.", detail)
        return _PASSED

    async def _run(self, harness: str, job: dict[str, Any], size: int, effects: Effects) -> Run:
        limits = Limits(
            cpu_ms=round(1000 * self.settings.cpu_seconds),
            memory_mb=self.settings.memory_mb,
            output_kb=1024 + size // 256,
            threads=_THREADS if "thread" in job["code"].lower() else 0,
        )
        run = RunPython(_harness(harness), "harness:run", job, limits, packages=self._packages)
        return await effects.run(run)

    def idle_reply(self, problem: Problem) -> str:
        name = Tests(*problem.reference).name
        function = f"def {name}(*arguments, **options):\n    pass"
        return f"```python\n{function if name.isidentifier() else 'pass'}\n```"


def _completed(tests: Tests, code: str) -> str:
    """A reply to a stub may be the function's body alone."""
    if not tests.stub or re.search(rf"^def {re.escape(tests.name)}\b", code, re.MULTILINE):
        return code
    code = code.strip("\n")
    body = code if code[:1].isspace() else textwrap.indent(code, "    ")
    return f"{tests.stub}\n{body}"


def _failed(run: Run) -> Judgement:
    """A traceback would show the hidden tests, so only the data set's owner sees it."""
    feedback = run.error if run.status not in ("ok", "error") else "A test failed."
    return Judgement(False, feedback, run.error.rpartition("\n")[2][:200])


def _same_output(printed: str, expected: str, tolerance: float) -> bool:
    """Line by line and word by word, so that spaces at the ends of lines do not count."""
    if printed.strip().count("\n") != expected.strip().count("\n"):
        return False
    lines = zip(printed.strip().split("\n"), expected.strip().split("\n"), strict=True)
    return all(
        len(words := line.split()) == len(wanted := other.split())
        and all(a == b or _close(a, b, tolerance) for a, b in zip(words, wanted, strict=True))
        for line, other in lines
    )


def _close(word: str, wanted: str, tolerance: float) -> bool:
    if not tolerance or "." not in wanted:
        return False
    try:
        return math.isclose(float(word), float(wanted), rel_tol=tolerance, abs_tol=tolerance)
    except ValueError:
        return False

"""The judge of Python code, which runs a row's tests in the sandbox."""

import math
import re
import textwrap
from collections.abc import Sequence

from forgerl_envs.answers import without_thinking
from forgerl_envs.answers.code_blocks import PYTHON_SYNTAX, code_blocks, extract
from forgerl_envs.answers.literals import parse_python
from forgerl_envs.core.errors import Outage, quoted
from forgerl_envs.core.runner import Effects, Runner
from forgerl_envs.data.description import Description
from forgerl_envs.data.judges.harness.meter import HEAVY, TIMEOUT
from forgerl_envs.data.judges.jobs import program_job, tests_job
from forgerl_envs.data.judges.judge import Judge, Judgement, Row
from forgerl_envs.data.judges.separation import separation
from forgerl_envs.data.judges.unit_tests import Tests, read_tests
from forgerl_envs.data.table import Problem
from forgerl_envs.sandbox import Limits, Run, require_isolation, require_packages

_PASSED = Judgement(True, "All tests passed.")
_MAX_CODE_CHARS = 200_000
_THREADS = 4
_SIGNS_OF_A_PROGRAM = (r"\b(?:input\b|stdin\b|open\(0|os\.read\(0)", r"\b(?:print|write)")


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

    def forgeable(self, problem: Problem) -> str:
        if self.settings.shared_process != "never":
            return ""
        return separation(Tests(*problem.reference).source, problem.prompt).obstacle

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
        root = re.split(r"\W", tests.name)[0]
        if root and (code := extract(PYTHON_SYNTAX, reply, root)):
            return code
        blocks = code_blocks(reply)
        tagged = [block.code for block in blocks if block.tag in PYTHON_SYNTAX.tags]
        found = tagged or [block.code for block in blocks if not block.tag]
        if not blocks:
            found = [without_thinking(reply)[-_MAX_CODE_CHARS:].encode(errors="replace").decode()]
        # A reply may close with a block that shows how to call its code, or what it prints.
        for sign in _SIGNS_OF_A_PROGRAM if tests.cases else (r"\breturn\b",):
            found = [code for code in found if re.search(sign, code)] or found
        if not (found and found[-1].strip()):
            return None
        code = _completed(tests, found[-1])
        return code if blocks or parse_python(code) else None  # Else it is only prose.

    async def judge(self, problem: Problem, reply: str, effects: Effects) -> Judgement:
        code = self.read(problem, reply)
        if code is None:
            return Judgement(False, "No Python code was found in the reply.", readable=False)
        found = await self._test(problem, code, effects)
        if (solved := effects.keep_verdict(found.solved)) == found.solved:
            return found
        return _PASSED if solved else Judgement(False, "A test failed.")

    async def _test(self, problem: Problem, code: str, effects: Effects) -> Judgement:
        cases = Tests(*problem.reference).cases
        if not cases:
            return await self._assert(problem, code, effects)
        for given, expected in cases:
            limits = self._limits(code, max(len(given), 4 * len(expected)))
            run = await effects.run(program_job(code, given, limits, self._packages))
            if run.status != "ok" or not isinstance(run.value, str):
                return _failed(run)
            if not _same_output(run.value, expected, self.settings.tolerance):
                detail = f"For the input {quoted(given)} it prints {quoted(run.value)}."
                return Judgement(False, "A test failed.", detail)
        return _PASSED

    async def _assert(self, problem: Problem, code: str, effects: Effects) -> Judgement:
        limits = self._limits(code, 0)
        job, receipt = tests_job(problem, code, limits, self.settings)
        run = await effects.run(job)
        if heavy := run.value == HEAVY:
            run = await effects.run(tests_job(problem, code, limits, self.settings, heavy=True)[0])
        if job.withheld and (run.status == "memory" or (heavy and run.status == "timeout")):
            await self._require_own_fault(problem, code, limits, effects)
        if run.value == TIMEOUT:
            run = job.cut_short("timeout")
        return _PASSED if run.status == "ok" and run.value == receipt else _failed(run)

    async def _require_own_fault(
        self, problem: Problem, code: str, limits: Limits, effects: Effects
    ) -> None:
        """Messages may have used up the limit, so a reply fails only if it does so without them.

        A pass in one process can be forged, so it is no score either.
        """
        shared = self.settings.model_copy(update={"shared_process": "always"})
        job, receipt = tests_job(problem, code, limits, shared)
        if (await effects.run(job)).value == receipt:
            message = (
                f"The tests of {quoted(problem.prompt)} pass too many values to the reply's code "
                "to run apart from it. Remove the row, or set `shared_process: always`."
            )
            raise Outage("tests_too_heavy", message, 500)

    def _limits(self, code: str, size: int) -> Limits:
        return Limits(
            cpu_ms=round(1000 * self.settings.cpu_seconds),
            memory_mb=self.settings.memory_mb,
            output_kb=1024 + size // 256,
            threads=_THREADS if "thread" in code.lower() else 0,
        )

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

"""`run_pytest`: pytest on any files, as their own settings say."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from forgerl_envs.core.runner import Effects, Runner, content_key
from forgerl_envs.sandbox import scratch
from forgerl_envs.sandbox.confined import Confined
from forgerl_envs.sandbox.limits import Limits, Status
from forgerl_envs.sandbox.pytest.runs import DRIVER, drive, read_run
from forgerl_envs.sandbox.runtime import require_packages
from forgerl_envs.sandbox.shell import Install, Source, project_tree

LIMITS = Limits(cpu_ms=60_000, memory_mb=1024, disk_mb=128, threads=256, processes=16)


@dataclass(frozen=True, slots=True)
class PytestRun:
    """`status` is `ok` if tests ran and none failed. Skipped tests are in neither list.

    The code under test shares pytest's process, so code that sets out to can forge all of this.
    """

    status: Status
    passed: tuple[str, ...]
    failed: tuple[str, ...]
    output: str
    details: Mapping[str, str] = field(default_factory=dict)
    """The traceback of each that failed."""


@dataclass(frozen=True)
class _RunPytest(Confined[PytestRun]):
    kind = "command"

    files: Mapping[str, bytes]
    tests: str
    limits: Limits
    packages: tuple[str, ...]

    def key(self) -> Hashable:
        files = (part for file in sorted(self.files.items()) for part in file)
        return content_key(self.tests, *files), self.limits, self.packages

    def cut_short(self, status: Status) -> PytestRun:
        return PytestRun(status, (), (), self.limits.explain(status, 1))

    async def perform(self, runner: Runner) -> PytestRun:
        runtime = await require_packages(runner, ["pytest", *self.packages])
        install = Install(replace(runtime, preload=(), driver=DRIVER))
        source, paths = Source(None, install, dict, renamed=False), [f"./{self.tests}"]
        files = project_tree(self.files)
        driven = await drive(runner, source, files, self.limits, arguments=paths * bool(self.tests))
        if driven.status != "ok":
            return self.cut_short(driven.status)
        run = read_run(driven)
        details = {_dotted(n): text for n, text in run.failures.items() if n not in run.skipped}
        output = "\n\n".join(f"FAILED {name}\n{text}" for name, text in details.items())
        details.pop("pytest", None)
        passed = tuple(_dotted(case) for case in run.cases if case in run.passed)
        status: Status = "ok" if passed and not details else "error"
        return PytestRun(status, passed, tuple(details), output or f"{len(passed)} passed", details)


def _dotted(case: str) -> str:
    """`tests/test_a.py::TestB::test_c` as JUnit names it: `tests.test_a.TestB::test_c`."""
    name, bracket, parameters = case.partition("[")
    path, *names = name.split("::")
    place = ".".join([path.removesuffix(".py").replace("/", "."), *names[:-1]])
    return "::".join([place, *names[-1:]]) + bracket + parameters


async def run_pytest(
    effects: Effects,
    files: Mapping[str, str | bytes],
    tests: str = "tests",
    limits: Limits = LIMITS,
    packages: Sequence[str] = (),
) -> PytestRun:
    """Run pytest on `tests`, a folder or file among `files`, with their root on the import path.

    If `tests` is empty, their settings choose the tests.
    Of the installed distributions, they can import pytest and those named in `packages`.
    """
    scratch.check_paths(files)
    encoded = {path: scratch.as_bytes(content) for path, content in files.items()}
    return await effects.run(_RunPytest(encoded, tests, limits, tuple(packages)))

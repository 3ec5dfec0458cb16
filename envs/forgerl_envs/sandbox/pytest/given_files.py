"""`run_pytest`: pytest on any files, as their own settings say."""

from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial

from forgerl_envs.core.runner import Effects, Runner, content_key
from forgerl_envs.sandbox import scratch
from forgerl_envs.sandbox.confined import Confined
from forgerl_envs.sandbox.limits import Limits, Status
from forgerl_envs.sandbox.pytest.reruns import run_despite_load
from forgerl_envs.sandbox.pytest.results import SuiteRun
from forgerl_envs.sandbox.pytest.runs import DRIVER, Driven, drive, read_run, read_untimed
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
    original: Mapping[str, bytes] | None

    def key(self) -> Hashable:
        files = (part for file in sorted(self.files.items()) for part in file)
        return content_key(self.tests, *files), self.limits, self.packages

    def cut_short(self, status: Status) -> PytestRun:
        return PytestRun(status, (), (), self.limits.explain(status, 1))

    async def perform(self, runner: Runner) -> PytestRun:
        runtime = await require_packages(runner, ["pytest", *self.packages])
        install = Install(replace(runtime, preload=(), driver=DRIVER))
        source, paths = Source(None, install, dict, renamed=False), [f"./{self.tests}"]
        job = {"arguments": paths * bool(self.tests)}

        async def driven(files: Mapping[str, bytes], mode: str = "run") -> Driven:
            return await drive(runner, source, project_tree(files), self.limits, mode=mode, **job)

        async def run_once(files: Mapping[str, bytes]) -> SuiteRun:
            ended = await driven(files)
            return replace(read_run(ended), status=ended.status)

        async def untimed() -> Set[str]:
            return read_untimed(await driven(self.files, "clocks")).keys()

        control = partial(run_once, self.original) if self.original else None
        run = await run_despite_load(partial(run_once, self.files), control, untimed)
        if run.status != "ok":
            return self.cut_short(run.status)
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
    original: Mapping[str, bytes] | None = None,
) -> PytestRun:
    """Run pytest on `tests`, a folder or file among `files`, with their root on the import path.

    If `tests` is empty, their settings choose the tests.
    Of the installed distributions, they can import pytest and those named in `packages`.
    Raises `Outage` where a busy machine may be why a test failed. That is rarer with `original`:
    the files before a change, with which the tests passed.
    """
    scratch.check_paths(files)
    encoded = {path: scratch.as_bytes(content) for path, content in files.items()}
    return await effects.run(_RunPytest(encoded, tests, limits, tuple(packages), original))

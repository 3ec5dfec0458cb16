"""Runs scenarios in the sandbox. Only requests go in; answers are judged out here."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project import verdict
from forgerl_envs.forge.project.model import (
    Call,
    Failure,
    Files,
    Report,
    Scenario,
    Symptom,
)
from forgerl_envs.forge.project.templates import read, scaffold_at
from forgerl_envs.sandbox import Limits, Run, RunPython

LIMITS = Limits(cpu_ms=5000, memory_mb=256)


def service_files(tier: int, code: Files) -> dict[str, str]:
    """The `app` package: the scaffold, under whatever Python files `code` has there."""
    files = {**scaffold_at(tier), **{path: code[path] for path in code if _in_package(path)}}
    return dict(sorted(files.items()))


def _in_package(path: str) -> bool:
    folder, *names = path.removesuffix(".py").split("/")
    return folder == "app" and path.endswith(".py") and all(map(str.isidentifier, names or [""]))


def module_of(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


class _Shared(RunPython):
    """Asked for by each sibling of a group, so its files are hashed only once."""

    @cached_property
    def _key(self) -> tuple[bytes, Limits, bool]:
        return super().key()

    def key(self) -> tuple[bytes, Limits, bool]:
        return self._key


class Trial:
    """Some code with some scenarios. Siblings share one, so it is packed and judged only once."""

    def __init__(
        self,
        tier: int,
        code: tuple[tuple[str, str], ...],
        scenarios: tuple[Scenario, ...],
        tested: str,
        trusted: bool,
        trace: bool = False,
    ) -> None:
        self.scenarios = scenarios
        self.tested = tested
        files = service_files(tier, dict(code))
        del files["app/__main__.py"]
        payload = {
            "modules": sorted({name for name in map(module_of, files) if name.count(".") == 1}),
            "scenarios": [_read(scenario)[1] for scenario in scenarios],
            "watch": tested if trace else "",
        }
        files["driver.py"] = read("driver.py")
        self._effect = _Shared(files, "driver:run", payload, LIMITS, trusted=trusted)
        self._judged: tuple[Run, Report] | None = None

    async def report(self, effects: Effects) -> Report:
        if not self.scenarios:
            return Report(0)
        run = await effects.run(self._effect)
        if self._judged is None or self._judged[0] is not run:
            self._judged = run, _judge(run, self.scenarios, self.tested)
        return self._judged[1]


trial = lru_cache(maxsize=256)(Trial)


@lru_cache(maxsize=1024)
def _read(scenario: Scenario) -> tuple[list[Call], list[list[Any]]]:
    calls = scenario.calls
    return calls, verdict.requests_of(calls)


def _judge(run: Run, scenarios: Sequence[Scenario], tested: str) -> Report:
    answers = verdict.answers_in(run.value, len(scenarios)) if run.status == "ok" else None
    if answers is None:
        cause = "its result was not the test driver's" if run.status == "ok" else run.status
        detail = f"The run was aborted: {cause}.\n{run.error[-2000:]}".rstrip()
        aborted = tuple(Failure(each.name, Symptom.ABORTED, detail) for each in scenarios)
        return Report(len(scenarios), aborted)
    broken = run.value.get("broken")
    unloaded = broken.get(tested) if isinstance(broken, dict) else None
    failures = []
    for scenario, given in zip(scenarios, answers, strict=True):
        if miss := verdict.first_miss(_read(scenario)[0], given):
            detail, answer = miss
            if isinstance(unloaded, dict):
                detail, answer = str(unloaded.get("traceback"))[-3000:], unloaded
            failures.append(Failure(scenario.name, _symptom(answer, tested), detail))
    share = run.value.get("coverage")
    measured = share if isinstance(share, float) and 0 <= share <= 1 else None
    return Report(len(scenarios), tuple(failures), measured)


def _symptom(answer: Any, tested: str) -> Symptom:
    if not isinstance(answer, dict) or "traceback" not in answer:
        return Symptom.WRONG_ANSWER
    if answer.get("missing"):
        return Symptom.MISSING_DEPENDENCY
    foreign = tested and answer.get("module") not in (tested, "")
    return Symptom.FOREIGN_TRACEBACK if foreign else Symptom.OWN_TRACEBACK

"""Runs scenarios in the sandbox. Only requests go in; answers are judged out here."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from forgerl_envs.forge.project import verdict
from forgerl_envs.forge.project.blueprint import hidden_scenarios
from forgerl_envs.forge.project.model import (
    Call,
    Failure,
    Files,
    Project,
    Report,
    Scenario,
    Suite,
    Symptom,
    Task,
)
from forgerl_envs.forge.project.templates import read, scaffold
from forgerl_envs.runner import Effects
from forgerl_envs.sandbox import Limits, Run, RunPython

LIMITS = Limits(cpu_ms=5000, memory_mb=256)


async def run_tests(
    effects: Effects, project: Project, task: Task, code: Files, suite: Suite, trusted: bool = True
) -> Report:
    """A task's visible tests, against the modules written so far.

    Pass `trusted=False` if a model or a user wrote any of `code`. Such code may import any
    module, so it gets them all; generated code gets only those it needs, and shares more runs.
    """
    if trusted:
        paths = [each.path for each in (*project.upstream(task), task)]
        code = {path: code[path] for path in paths if path in code}
    return await _run(effects, project, code, suite.scenarios, module_of(task.path), trusted)


async def run_acceptance(
    effects: Effects, project: Project, code: Files, trusted: bool = True
) -> Report:
    """The hidden scenarios, against the whole service."""
    return await _run(effects, project, code, hidden_scenarios(project), "", trusted)


def service_files(project: Project, code: Files) -> dict[str, str]:
    """The `app` package: the scaffold, under whatever Python files `code` has there."""
    files = {**scaffold(project), **{path: code[path] for path in code if _in_package(path)}}
    return dict(sorted(files.items()))


def _in_package(path: str) -> bool:
    folder, *names = path.removesuffix(".py").split("/")
    return folder == "app" and path.endswith(".py") and all(map(str.isidentifier, names or [""]))


def module_of(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


@lru_cache(maxsize=1024)
def _read(scenario: Scenario) -> tuple[list[Call], list[list[Any]]]:
    calls = scenario.calls
    return calls, verdict.requests_of(calls)


async def _run(
    effects: Effects,
    project: Project,
    code: Files,
    scenarios: Sequence[Scenario],
    tested: str,
    trusted: bool,
) -> Report:
    if not scenarios:
        return Report(0)
    files = service_files(project, code)
    del files["app/__main__.py"]
    payload = {
        "modules": sorted({name for name in map(module_of, files) if name.count(".") == 1}),
        "scenarios": [_read(scenario)[1] for scenario in scenarios],
        "watch": tested,
    }
    files["driver.py"] = read("driver.py")
    run = await effects.run(RunPython(files, "driver:run", payload, LIMITS, trusted=trusted))
    return _judge(run, scenarios, tested)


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

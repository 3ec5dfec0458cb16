"""The end of a build: its files, what they pass, and what that is worth."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import jinja2

from forgerl_envs.forge import project
from forgerl_envs.forge.build.user_tests import UserTests
from forgerl_envs.forge.project import Report
from forgerl_envs.forge.snapshot import workspace
from forgerl_envs.forge.state import Standing, State
from forgerl_envs.forge.verdict import own_tests
from forgerl_envs.forge.views import describe_issue
from forgerl_envs.runner import Effects
from forgerl_envs.sandbox import run_pytest

USER_FOLDER = "user_tests"
_SCENARIO_FILES = ("acceptance/scenarios.jsonl", "acceptance/test_acceptance.py")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)


class Ending(StrEnum):
    FINALIZED = "finalized"
    STEP_LIMIT = "step_limit"
    TOKEN_CAP = "token_cap"
    AGENT_FAILING = "agent_failing"
    MANAGER_FAILING = "manager_failing"

    @property
    def resumable(self) -> bool:
        return self not in (Ending.FINALIZED, Ending.STEP_LIMIT)


@dataclass(frozen=True)
class Score:
    passed: int
    failed: tuple[str, ...]

    @classmethod
    def of(cls, report: Report) -> "Score":
        return cls(report.passed, tuple(failure.scenario for failure in report.failures))

    @property
    def total(self) -> int:
        return self.passed + len(self.failed)

    @property
    def green(self) -> bool:
        return self.passed > 0 and not self.failed


@dataclass(frozen=True)
class Summary:
    """`user_tests` is None where the user gave none. `cause` says why a build stopped early."""

    ending: Ending
    cause: str
    tasks: int
    tasks_accepted: int
    agent_tests: Score
    user_tests: Score | None
    findings: tuple[str, ...]
    tokens: int
    token_cap: int

    @property
    def success(self) -> bool:
        return self.ending is Ending.FINALIZED and (self.user_tests or self.agent_tests).green

    def to_json(self) -> dict[str, Any]:
        rests_on = "user_tests" if self.user_tests else "agent_tests"
        return {"success": self.success, "rests_on": rests_on, **asdict(self)}

    def to_text(self) -> str:
        return _TEMPLATES.get_template("summary.md.jinja").render(build=self)


def project_files(state: State, tests: UserTests | None) -> dict[str, bytes]:
    """All but the README, which tells how these files fared."""
    texts = workspace(state)
    del texts["README.md"]
    if not state.project.given_scenarios:
        texts = {name: text for name, text in texts.items() if name not in _SCENARIO_FILES}
    given = {f"{USER_FOLDER}/{name}": data for name, data in (tests.files if tests else {}).items()}
    if given:
        texts |= {n: _TEMPLATES.get_template(f"{n}.jinja").render() for n in _FOR_USER_TESTS}
    return {name: text.encode(errors="replace") for name, text in texts.items()} | given


_FOR_USER_TESTS = ("conftest.py", "pytest.ini")


def readme(state: State, files: Mapping[str, bytes], summary: Summary) -> bytes:
    folders = {name.partition("/")[0] for name in files if name.rpartition("/")[2][:5] == "test_"}
    values = {"brief": state.project.brief.rstrip(), "summary": summary.to_text().rstrip()}
    has_user_tests = any(name.startswith(f"{USER_FOLDER}/") for name in files)
    text = _TEMPLATES.get_template("README.md.jinja").render(
        **values, folders=folders, has_user_tests=has_user_tests
    )
    return text.encode(errors="replace")


async def score_agent_tests(state: State, effects: Effects) -> Score:
    return Score.of(await own_tests(state, state.code(accepted_only=True), effects))


async def score_user_tests(
    state: State, tests: UserTests, files: Mapping[str, bytes], effects: Effects
) -> Score:
    code = state.code(accepted_only=True)
    score = Score.of(await project.run_acceptance(effects, state.project, code, trusted=False))
    if not tests.files:
        return score
    run = await run_pytest(effects, files, USER_FOLDER)
    failed = tuple(" ".join(name.split())[:200] for name in run.failed)
    if run.status != "ok" and not failed:
        ended = "ran no test" if run.status == "error" else f"was stopped ({run.status})"
        failed = (f"pytest {ended}",)
    return Score(score.passed + len(run.passed), score.failed + failed)


def accepted(state: State) -> int:
    return sum(work.standing is Standing.ACCEPTED for work in state.work.values())


def open_findings(state: State) -> tuple[str, ...]:
    return tuple(describe_issue(issue).removeprefix("- ") for issue in state.issues)

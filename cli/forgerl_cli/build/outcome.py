"""The end of a build: its files, what they pass, and what that is worth."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import jinja2

from forgerl_cli.build.kinds import PRODUCTS
from forgerl_cli.build.user_tests import UserTests
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import project
from forgerl_envs.forge.game.state import Standing, State
from forgerl_envs.forge.project import Report
from forgerl_envs.forge.snapshot import workspace
from forgerl_envs.forge.teams.live.codebase import (
    CLI_MODULE,
    Codebase,
    Design,
    Kind,
    codebase_of,
    report_of,
)
from forgerl_envs.forge.teams.live.pytest_settings import is_test_file, names_to_collect
from forgerl_envs.forge.turn.verdict import own_tests
from forgerl_envs.forge.views.summary import describe_issue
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
    STUCK = "stuck"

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
    product: str = PRODUCTS[Kind.SERVICE]
    existing_tests: Score | None = None
    """For a patch: the repository's tests that passed without it."""
    defects: tuple[str, ...] = ()
    """What makes the product unusable whatever the tests say."""
    cut_off_replies: int = 0
    empty_replies: int = 0

    @property
    def success(self) -> bool:
        broken = self.defects or (self.existing_tests and self.existing_tests.failed)
        tests = self.user_tests or self.agent_tests
        return self.ending is Ending.FINALIZED and tests.green and not broken

    def to_json(self) -> dict[str, Any]:
        rests_on = "user_tests" if self.user_tests else "agent_tests"
        return {"success": self.success, "rests_on": rests_on, **asdict(self)}

    def to_text(self) -> str:
        return _TEMPLATES.get_template("summary.md.jinja").render(build=self)


def project_files(state: State, tests: UserTests | None) -> dict[str, bytes]:
    """All but the README, which tells how these files fared."""
    texts = workspace(state)
    texts.pop("README.md", None)
    if not state.project.given_scenarios:
        texts = {name: text for name, text in texts.items() if name not in _SCENARIO_FILES}
    given = {f"{USER_FOLDER}/{name}": data for name, data in (tests.files if tests else {}).items()}
    facts = _facts(state, bool(given))
    collected = names_to_collect([name for name in given if is_test_file(name, given[name])])
    facts["python_files"] = shlex.join(collected)
    facts["python_files_as_toml"] = json.dumps(collected, ensure_ascii=False)
    names = [*_FOR_USER_TESTS] if given and facts["kind"] is Kind.SERVICE else []
    if facts["package"] and facts["kind"] is not Kind.PATCH:
        names.append("pyproject.toml")
    texts |= {name: _TEMPLATES.get_template(f"{name}.jinja").render(facts) for name in names}
    return {name: text.encode(errors="replace") for name, text in texts.items()} | given


_FOR_USER_TESTS = ("conftest.py", "pytest.ini")


def _facts(state: State, has_user_tests: bool) -> dict[str, Any]:
    """For the templates. `package` is empty while there is nothing to run."""
    codebase, code = codebase_of(state.project), state.code(accepted_only=True)
    package = min(code, default="").partition("/")[0] if codebase else "app"
    design = state.design if f"{package}/{CLI_MODULE}" in code else None
    command = design.command if isinstance(design, Design) else ""
    words = re.findall("[a-z0-9]+", (package if codebase else state.project.name).lower())
    return {
        "kind": codebase.kind if codebase else Kind.SERVICE,
        "package": package,
        "command": command,
        "name": "-".join(words) or "service",
        "description": json.dumps(state.project.name, ensure_ascii=False),
        "has_user_tests": has_user_tests,
    }


def product_of(state: State) -> str:
    facts = _facts(state, has_user_tests=False)
    name = facts["command"] or (facts["package"] if facts["kind"] is Kind.LIBRARY else "")
    return PRODUCTS[facts["kind"]] + (f", `{name}`" if name else "")


def readme(state: State, files: Mapping[str, bytes], summary: Summary) -> bytes:
    folders = {name.partition("/")[0] for name in files if name.rpartition("/")[2][:5] == "test_"}
    values = {"brief": state.project.brief.rstrip(), "summary": summary.to_text().rstrip()}
    has_user_tests = any(name.startswith(f"{USER_FOLDER}/") for name in files)
    text = _TEMPLATES.get_template("README.md.jinja").render(
        _facts(state, has_user_tests), **values, folders=folders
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
    if codebase := codebase_of(state.project):
        given = {name: data for name, data in files.items() if name.startswith(f"{USER_FOLDER}/")}
        run = await codebase.run_new_tests(effects, codebase.tree(code) | given, USER_FOLDER)
    else:
        run = await run_pytest(effects, files, USER_FOLDER)
    failed = tuple(" ".join(name.split())[:200] for name in run.failed)
    if run.status != "ok" and not failed:
        ended = "ran no test" if run.status == "error" else f"was stopped ({run.status})"
        failed = (f"pytest {ended}",)
    return Score(score.passed + len(run.passed), score.failed + failed)


async def score_existing_tests(state: State, effects: Effects) -> Score | None:
    codebase, code = codebase_of(state.project), state.code(accepted_only=True)
    report = await codebase.regressions(effects, {}, code) if codebase else Report(0)
    return Score.of(report) if report.total else None


async def defects(state: State, files: Mapping[str, bytes], effects: Effects) -> tuple[str, ...]:
    """No agent's test need start the command as a user will."""
    facts = _facts(state, has_user_tests=False)
    if facts["kind"] is not Kind.CLI:
        return ()
    if not facts["command"]:
        return (f"it has no command, because {CLI_MODULE} was not accepted",)
    test = _TEMPLATES.get_template("test_start.py.jinja").render(facts).encode()
    tree = {**files, "test_start.py": test}
    run = await Codebase(Kind.CLI).run_new_tests(effects, tree, "test_start.py")
    last_lines = (each.detail.splitlines()[-1:] for each in report_of(run).failures)
    causes = (" ".join("".join(line).split())[:200] for line in last_lines)
    return tuple(f"`{facts['command']} --help` fails: {cause}" for cause in causes)


def accepted(state: State) -> int:
    return sum(work.standing is Standing.ACCEPTED for work in state.work.values())


def open_findings(state: State) -> tuple[str, ...]:
    return tuple(describe_issue(issue).removeprefix("- ") for issue in state.issues)

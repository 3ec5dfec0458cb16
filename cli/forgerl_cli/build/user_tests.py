"""The user's own tests: scenario files and pytest files. No agent sees them."""

import ast
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from pydantic import ValidationError

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.text_files import read_text
from forgerl_envs.forge.project import Call, Scenario
from forgerl_envs.forge.project.templates import read
from forgerl_envs.forge.project.workspace import FIXED_FILES
from forgerl_envs.forge.teams.live.codebase import Kind
from forgerl_envs.forge.teams.live.makers import named_scenarios
from forgerl_envs.forge.teams.live.outputs import Case, Exchange, explain
from forgerl_envs.forge.teams.live.pytest_settings import is_test_file
from forgerl_envs.forge.teams.live.sources import first_import_beyond_the_sandbox
from forgerl_envs.records.files import read_records

MOST_FILES = 200
MOST_BYTES = 5 * 2**20

_SCENARIO_FILES = ("scenarios*.jsonl", "scenarios*.json")
_HOW_TO_CALL = {
    Kind.SERVICE: 'Use the fixture: `status, body = service.request("GET", "/things")`.',
    Kind.CLI: 'Use the fixture: `run("--flag", stdin="…")` has returncode, stdout and stderr.',
}
_CALL_KEYS = {*Call._fields, "path", "response"}


@dataclass(frozen=True)
class UserTests:
    """`files` is empty unless pytest has something to run."""

    scenarios: tuple[Scenario, ...]
    files: Mapping[str, bytes]


def read_tests(folder: Path, kind: Kind = Kind.SERVICE) -> UserTests:
    """Refuses now, before any token is spent, what could never pass."""
    if not folder.is_dir():
        raise _bad(f"--tests: {folder} is not a folder.")
    cases: list[Case] = []
    files: dict[str, bytes] = {}
    # An exported `acceptance/` holds its own runner, for which the build has a copy.
    runner = {read(template) for template in FIXED_FILES.values()}
    for path in _listed(folder):
        name = path.relative_to(folder).as_posix()
        if kind is Kind.SERVICE and any(fnmatch(path.name, each) for each in _SCENARIO_FILES):
            cases += _cases(path)
        elif path.suffix != ".py":
            files[name] = path.read_bytes()
        elif (source := read_text(path)) not in runner:
            _check_source(path, source, kind)
            files[name] = source.encode(errors="replace")
    if not any(is_test_file(*file) for file in files.items()):
        files = {}
    if not cases and not files:
        scenarios = "no scenarios.jsonl" if kind is Kind.SERVICE else "scenarios are for services"
        raise _bad(f"{folder} holds no test: no test_*.py, and {scenarios}.")
    return UserTests(named_scenarios(cases), files)


def _listed(folder: Path) -> list[Path]:
    paths: list[Path] = []
    size = 0
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
        for path in (Path(root, name) for name in names if name[0] != "."):
            if path.is_file():
                paths.append(path)
                size += path.stat().st_size
        if len(paths) > MOST_FILES or size > MOST_BYTES:
            limits = f"{MOST_FILES} files or {MOST_BYTES // 2**20} MB"
            raise _bad(f"{folder} holds more than {limits}. Give --tests only the tests.")
    return sorted(paths)


def _cases(path: Path) -> Iterator[Case]:
    for line, data in read_records(path):
        try:
            case = Case.model_validate(data)
        except ValidationError as error:
            raise _bad(f"{path}, line {line}: {explain(error)}.") from None
        # A misspelt `reply` would check nothing, and pass.
        calls = next(value for key, value in data.items() if key.lower() == "calls")
        keys = {key.lower() for call in calls if isinstance(call, dict) for key in call}
        if unknown := sorted(keys - _CALL_KEYS):
            known = ", ".join(Exchange.model_fields)
            raise _bad(f"{path}, line {line}: a call has no {unknown[0][:40]!r}. It has: {known}.")
        yield case


def _check_source(path: Path, source: str, kind: Kind) -> None:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError) as error:
        line = getattr(error, "lineno", None) or 1
        raise _bad(f"{path}, line {line}: this is not valid Python.") from None
    if found := first_import_beyond_the_sandbox(tree):
        raise _bad(
            f"{path}, line {found[0]}: tests run in the sandbox, which has no sockets or "
            f"processes, so {found[1]} cannot work. {_HOW_TO_CALL.get(kind, 'Import the code.')}"
        )


def _bad(message: str) -> RequestError:
    return RequestError("bad_tests", message)

"""The code and the pytest files in a reply, checked against the task that they are for."""

import ast
import re

from forgerl_envs.forge.agents import Job
from forgerl_envs.forge.project import Artefact, Scenario, Suite
from forgerl_envs.forge.project.review import parse
from forgerl_envs.forge.teams.live.codebase import CLI_MODULE, Codebase, Kind, codebase_of
from forgerl_envs.forge.teams.live.edits import edited, has_edits
from forgerl_envs.forge.teams.live.replies import Unusable, read_module
from forgerl_envs.llm.endpoint import Completion

BEYOND_THE_SANDBOX = frozenset(
    {"subprocess", "socket", "http.client", "urllib.request", "requests", "httpx", "aiohttp"}
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def current_text(job: Job) -> str | None:
    """The task's file as it stands: as last delivered, or else as the repository has it."""
    assert job.task is not None
    code, codebase = job.state.work[job.task.id].code, codebase_of(job.state.project)
    return code.text if code else codebase.original(job.task.path) if codebase else None


def read_code(job: Job, reply: Completion) -> Artefact:
    assert job.task is not None
    path, codebase = job.task.path, codebase_of(job.state.project)
    if codebase and has_edits(reply.text) and (old := current_text(job)) is not None:
        return Artefact(path, edited(old, reply))
    source = read_module(reply.text, path, reply.cut_off)
    if codebase and (lost := _defined(codebase.original(path) or "") - _defined(source)):
        advice = "To change a file that exists, give SEARCH and REPLACE blocks"
        raise Unusable(f"it would drop {min(lost)} from {path}. {advice}")
    is_entry = codebase and codebase.kind is Kind.CLI and path.endswith(f"/{CLI_MODULE}")
    if is_entry and "main" not in _defined(source):
        raise Unusable(f"{path} must define the function main")
    return Artefact(path, source)


def read_pytest_file(job: Job, reply: Completion, codebase: Codebase) -> Suite:
    assert job.task is not None
    others = (w.tests.path for task, w in job.state.work.items() if w.tests and task != job.task_id)
    path = codebase.test_path(job.task, others)
    source = read_module(reply.text, path, reply.cut_off)
    tree = ast.parse(source)
    if found := first_import_beyond_the_sandbox(tree):
        raise Unusable(f"it imports {found[1]}, and tests cannot start processes or open sockets")
    functions = (node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    if not (tests := [name for name in functions if name.startswith("test")]):
        raise Unusable("it defines no test function")
    # Scenarios with no calls carry each test's requirements, for the measure of coverage.
    named = (
        Scenario.of(name, (), f"R{number}")
        for name in tests
        for number in re.findall(r"_r(\d{1,4})(?=_|$)", name.lower())
    )
    return Suite(path, tuple(named), source=source)


def first_import_beyond_the_sandbox(tree: ast.Module) -> tuple[int, str] | None:
    """Its line and its name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = getattr(node, "module", None)
            names = {f"{package}.{a.name}" if package else a.name for a in node.names} | {package}
            if found := BEYOND_THE_SANDBOX.intersection(names):
                return node.lineno, min(found)
    return None


def _defined(source: str) -> set[str]:
    tree = parse(source)
    return {node.name for node in (tree.body if tree else ()) if isinstance(node, _DEFINITIONS)}

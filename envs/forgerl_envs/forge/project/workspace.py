"""A service as files that stand alone: its code, its tests and its hidden scenarios."""

import json
from collections.abc import Iterable

from forgerl_envs.forge.project.model import Files, Scenario, Suite
from forgerl_envs.forge.project.running import service_files
from forgerl_envs.forge.project.suites import suite_file
from forgerl_envs.forge.project.templates import read, render

FIXED_FILES = {
    "acceptance/__init__.py": "documents/acceptance_init.py.jinja",
    "acceptance/driver.py": "driver.py",
    "acceptance/verdict.py": "verdict.py",
    "acceptance/harness.py": "documents/harness.py.jinja",
    "acceptance/test_acceptance.py": "documents/test_acceptance.py.jinja",
    "pytest.ini": "documents/pytest.ini.jinja",
}


def service_workspace(
    brief: str, tier: int, code: Files, suites: Iterable[Suite], hidden: Iterable[Scenario]
) -> Files:
    """`python -m pytest acceptance` there passes the scenarios that `run_acceptance` passes."""
    files = service_files(tier, code) | {path: read(name) for path, name in FIXED_FILES.items()}
    scenarios = (
        json.dumps({"name": each.name, "requirement": each.requirement, "calls": each.calls})
        for each in hidden
    )
    files["acceptance/scenarios.jsonl"] = "".join(f"{line}\n" for line in scenarios)
    tests = {file.path: file.text for file in map(suite_file, suites)}
    if tests:
        files |= tests | {"tests/conftest.py": read("documents/conftest.py.jinja")}
    values = {"brief": brief.rstrip(), "has_tests": bool(tests)}
    return files | {"README.md": render("documents/README.md.jinja", values)}

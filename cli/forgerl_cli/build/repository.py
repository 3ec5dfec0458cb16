"""Reads the repository that a build is to patch. Nothing here writes to it."""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatch
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effects, content_key
from forgerl_envs.forge.teams.live.codebase import Codebase, Kind
from forgerl_envs.repo.fetching import fetch

MOST_FILES = 3000
MOST_BYTES = 30 * 2**20
_TEST_GROUPS = ("test", "tests", "testing", "dev")


def read_repository(root: Path, output: Path) -> Codebase:
    """Without hidden files, virtual environments and the build's own folder."""
    if not root.is_dir():
        raise _bad(f"{root} is not a folder.")
    inside, ours = root.resolve(), output.resolve()
    files = {
        path: data
        for path, data in sorted(fetch(str(inside)).items())
        if inside.is_relative_to(ours) or not (inside / path).is_relative_to(ours)
    }
    if len(files) > MOST_FILES or sum(map(len, files.values())) > MOST_BYTES:
        limits = f"{MOST_FILES:,} files or {MOST_BYTES // 2**20} MB"
        raise _bad(f"{root} holds more than {limits}. Give one of its packages.")
    if not any(path.endswith(".py") for path in files):
        raise _bad(f"{root} holds no Python file, and a build writes only Python.")
    return Codebase(Kind.PATCH, files, _installed_dependencies(files))


def checksum(codebase: Codebase) -> str:
    """Of the Python files, which are all that a build reads to the agents or changes."""
    sources = (item for item in sorted(codebase.files.items()) if item[0].endswith(".py"))
    return content_key(*(part for item in sources for part in item)).hex()


async def check_tests_run(codebase: Codebase, effects: Effects) -> None:
    """Where none of its own tests can pass, the agents' tests could not either."""
    if not codebase.files:
        return
    run = await codebase.run_existing_tests(effects, {})
    if not run.passed and (run.failed or codebase.pytest.test_files):
        said = next(iter(run.details.values()), run.output).partition("\nPrinted:")[0]
        cause = said.rpartition("\n")[2].removeprefix("E").strip()[:200]
        raise _bad(
            f"none of the repository's tests passes in the sandbox ({cause}). Its dependencies "
            "must be in its pyproject.toml or a requirements file, and installed beside ForgeRL."
        )


def _installed_dependencies(files: Mapping[str, bytes]) -> tuple[str, ...]:
    """Those of its tests too: a test that cannot be imported guards nothing."""
    lists = (data for path, data in files.items() if fnmatch(path, "*requirements*.txt"))
    listed = [line for data in lists for line in data.decode(errors="replace").splitlines()]
    try:
        pyproject = tomllib.loads(files.get("pyproject.toml", b"").decode("utf-8-sig"))
        project = pyproject.get("project", {})
        listed += project.get("dependencies", [])
        for groups in (project.get("optional-dependencies"), pyproject.get("dependency-groups")):
            listed += [line for name in _TEST_GROUPS for line in (groups or {}).get(name, [])]
    except (ValueError, TypeError, AttributeError) as error:
        raise _bad(f"its pyproject.toml cannot be read: {error}.") from None
    found = set()
    for line in listed:
        with suppress(ValueError, metadata.PackageNotFoundError):
            found.add(metadata.distribution(Requirement(str(line).partition("#")[0]).name).name)
    return tuple(sorted(found))


def _bad(problem: str) -> RequestError:
    return RequestError("bad_repository", f"--into: {problem}")

"""Python repositories as coding environments, served as `repo/<name>`."""

import logging
from pathlib import Path

from forgerl_envs.catalog import registry
from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.repo import storage
from forgerl_envs.repo.confirming import run_tests
from forgerl_envs.repo.corpus import Corpus, Fault, Function, Test
from forgerl_envs.repo.environment import Repository
from forgerl_envs.repo.exporting import export, patch
from forgerl_envs.sandbox.pytest.results import SuiteRun

__all__ = [
    "Corpus",
    "Fault",
    "Function",
    "Repository",
    "SuiteRun",
    "Test",
    "export",
    "load_repositories",
    "open_corpus",
    "patch",
    "run_tests",
    "served",
]

log = logging.getLogger("forgerl.repo")


def load_repositories(repositories: Path) -> None:
    """Serve each corpus in this folder. One that cannot be opened is logged, and refused."""
    for folder in storage.folders(repositories):
        try:
            registry.add(Repository(folder))
        except RequestError as error:
            log.warning("repo/%s is not served. %s", folder.name, error.message)
            registry.refuse(f"repo/{folder.name}", error)


def served(name: str) -> Repository:
    env = registry.get(name)
    if not isinstance(env, Repository):
        raise RequestError("unsupported", f"{quoted(name)} is not a repository.")
    return env


async def open_corpus(name: str) -> Corpus:
    """The corpus of a served `repo/<name>`."""
    return await served(name).corpus()

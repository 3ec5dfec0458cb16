"""Python repositories as coding environments, served as `repo/<name>`."""

from pathlib import Path

from forgerl_envs import registry
from forgerl_envs.errors import RequestError, quoted
from forgerl_envs.repo import storage
from forgerl_envs.repo.corpus import Corpus, Fault, Function, Test
from forgerl_envs.repo.environment import Repository
from forgerl_envs.repo.exporting import export, patch
from forgerl_envs.repo.suite import SuiteRun, run_tests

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
]


def load_repositories(repositories: Path) -> None:
    """Serve each corpus in this folder."""
    for folder in storage.folders(repositories):
        registry.add(Repository(folder))


async def open_corpus(name: str) -> Corpus:
    """The corpus of a served `repo/<name>`."""
    env = registry.get(name)
    if not isinstance(env, Repository):
        raise RequestError("unsupported", f"{quoted(name)} is not a repository.")
    return await env.corpus()

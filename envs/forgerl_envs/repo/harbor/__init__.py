"""A repository's tasks in Harbor's format, for stacks that run each task in a container."""

from collections.abc import Iterable
from pathlib import Path

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Runner
from forgerl_envs.core.temporary import TemporaryFolder, remove_abandoned
from forgerl_envs.repo.commits.whole_suite import with_whole_suite
from forgerl_envs.repo.drawing import Entry
from forgerl_envs.repo.environment import Repository
from forgerl_envs.repo.harbor.writing import write_task


async def export_tasks(env: Repository, entries: Iterable[Entry], output: Path) -> None:
    """Into a new or empty folder, all or none.

    Harbor takes a folder of tasks as one data set, so each split has a folder of its own.
    """
    output = output.resolve()
    remove_abandoned(output)
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        message = f"{output} exists, and nothing is overwritten. Remove it, or choose another."
        raise RequestError("invalid_request", message)
    output.mkdir(parents=True, exist_ok=True)
    with TemporaryFolder(".forgerl-", output) as draft:
        async with Runner() as runner:
            for entry in entries:
                corpus = await env.stored.corpus_of(entry.task)
                whole = await with_whole_suite(runner, corpus)
                folder = Path(draft, entry.split, entry.id)
                write_task(folder, env.name, env.version, corpus, whole, entry)
        for split in draft.iterdir():
            split.rename(output / split.name)

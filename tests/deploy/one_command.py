"""In the image: adds a module and its tests as a repository, and prints what a command gives."""

import asyncio
import sys
import tempfile
from pathlib import Path

from forgerl.actions import tool_call
from forgerl_envs.audit.checks import begin
from forgerl_envs.core.runner import Runner
from forgerl_envs.repo import Repository
from forgerl_envs.repo.adding import Source, add_repository


async def main(folder, module, tests, command):
    source = Source({"halves.py": module.encode(), "test_halves.py": tests.encode()}, split="train")
    async with Runner() as runner:
        await add_repository(runner, source, folder / "repos", "it")
        start = await begin(Repository(folder / "repos/it"), runner, seed=0)
        print((await start.step(tool_call("bash", {"command": command}), runner)).feedback)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch), *sys.argv[1:]))

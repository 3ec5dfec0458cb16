"""`forgerl replay`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from forgerl_cli import options, terminal


def command(
    records: Annotated[Path, typer.Argument(help="A file of records, one a line.")],
    plugin: options.Plugins = None,
    allow_unconfined: Annotated[
        bool, typer.Option("--allow-unconfined", help="Run model-written code with no isolation.")
    ] = False,
) -> None:
    """Run records again, and fail where one differs."""
    from forgerl_envs import registry
    from forgerl_envs.errors import RequestError
    from forgerl_envs.record_files import read_records
    from forgerl_envs.replay import read_record, replay
    from forgerl_envs.runner import Runner, RunnerSettings

    for name in plugin or ():
        registry.load_plugin(name)

    async def count_differences() -> tuple[int, int]:
        count = differences = 0
        async with Runner(RunnerSettings(allow_unconfined=allow_unconfined)) as runner:
            with terminal.progress() as bar:
                for line, data in bar.track(read_records(records), description="records"):
                    count += 1
                    try:
                        await replay(read_record(data), runner)
                    except RequestError as error:
                        print(f"{records}, line {line}: {error}")
                        differences += 1
        return count, differences

    count, differences = asyncio.run(count_differences())
    if differences:
        raise RequestError("record_altered", f"{differences} of {count} records do not replay.")
    print(f"All {count} records replay exactly." if count > 1 else "The record replays exactly.")

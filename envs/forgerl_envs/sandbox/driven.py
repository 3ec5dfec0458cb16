"""Run a job with a runtime's driver: code of ours that a worker has already imported."""

import asyncio
import marshal
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from forgerl_envs.core.runner import Runner
from forgerl_envs.sandbox import scratch
from forgerl_envs.sandbox.forkserver.kernel import READ, WRITE
from forgerl_envs.sandbox.forkserver.protocol import DRIVE, MEGABYTE
from forgerl_envs.sandbox.limits import Limits, Status
from forgerl_envs.sandbox.pool import Pool, Slot
from forgerl_envs.sandbox.runtime import Runtime
from forgerl_envs.sandbox.worker import MemoryFile


@dataclass(frozen=True, slots=True)
class Driven:
    status: Status
    result: bytes = b""
    """What was written to descriptor 3. The job's code could have written it."""
    early: bytes = b""
    """What the driver wrote to descriptor 4, which it closes before it runs the job's code."""
    output: str = ""


async def drive(
    runner: Runner, runtime: Runtime, job: Any, readable: Sequence[str], limits: Limits
) -> Driven:
    """Call the driver's `run(job)`, confined, in a new writable folder. `job` is marshalled."""

    async def run(slot: Slot) -> Driven:
        folder = scratch.create({})
        try:
            return await run_in(folder, slot)
        finally:
            await asyncio.to_thread(scratch.remove, folder)

    async def run_in(folder: Path, slot: Slot) -> Driven:
        rules = [(str(folder), WRITE), *((path, READ) for path in readable)]
        with ExitStack() as stack:
            contents = (marshal.dumps((rules, job), 4), b"", b"", b"")
            source, output, result, early = (stack.enter_context(MemoryFile(c)) for c in contents)
            opened = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, opened)
            files = [file.descriptor for file in (source, output, output, result)]
            report = await slot.run(DRIVE, limits, [*files, opened, early.descriptor])
            scratch.require_room(folder, limits)
            size = limits.disk_mb * MEGABYTE
            if report.outcome != "exited":
                return Driven(cast(Status, report.outcome), early=early.read(size))
            printed = output.read(limits.output_kb * 1024).decode(errors="replace")
            status: Status = "crashed" if report.code else "ok"
            return Driven(status, result.read(size), early.read(size), printed)

    return await runner.resource(Pool).run(run, False, runtime)

"""Gives the driver a job, and reads its result."""

import asyncio
import json
import marshal
import os
import secrets
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from pydantic import TypeAdapter

from forgerl_envs.core.runner import Runner, content_key
from forgerl_envs.sandbox import scratch
from forgerl_envs.sandbox.forkserver.protocol import DRIVE, MEGABYTE
from forgerl_envs.sandbox.limits import Limits, Status
from forgerl_envs.sandbox.pool import Pool, Slot
from forgerl_envs.sandbox.pytest.results import SuiteRun
from forgerl_envs.sandbox.shell.files import PROJECT, Changes
from forgerl_envs.sandbox.shell.folder import Folder, Source
from forgerl_envs.sandbox.shell.folders import Folders
from forgerl_envs.sandbox.text import steady
from forgerl_envs.sandbox.worker import MemoryFile

DRIVER = str(Path(__file__).with_name("forgerl_pytest_driver"))
"""The `driver` of a runtime for pytest. Its `DEFAULTS` list what a job may hold."""
_BYTECODE_BYTES = 32 * MEGABYTE


class _Bytecode(OrderedDict[bytes, bytes]):
    """What the driver compiled, the least recently used first. Only a worker's children load it."""

    def __init__(self, settings: object) -> None:
        self._size = 0

    def keep(self, key: bytes, code: bytes) -> None:
        self._size += len(code) - len(self.pop(key, b""))
        self[key] = code
        while self._size > _BYTECODE_BYTES:
            self._size -= len(self.popitem(last=False)[1])

    async def aclose(self) -> None:
        self.clear()


@dataclass(frozen=True, slots=True)
class Driven:
    status: Status
    result: bytes = b""
    """JSON. It is empty if the tested code ended the process, or wrote a result of its own."""
    output: str = ""


async def drive(
    runner: Runner, source: Source, changes: Changes, limits: Limits, **job: Any
) -> Driven:
    """Run a job on the source's tree with `changes`. What the tests write is not kept."""
    bytecode, runtime = runner.resource(_Bytecode), source.install.runtime
    explained, seal = job.get("explained", ()), secrets.token_bytes(16)
    keys = {
        path: content_key(f"{runtime.python} {path in explained}", path, text)
        for path, text in job.get("sources", {}).items()
    }
    compiled = {path: bytecode[key] for path, key in keys.items() if key in bytecode}

    async def run(slot: Slot) -> Driven:
        async with runner.resource(Folders).lend(source, changes) as folder:
            driven = await run_in(folder, slot)
            if touched := folder.touched():
                await asyncio.to_thread(folder.undo, touched)
            return driven

    async def run_in(folder: Folder, slot: Slot) -> Driven:
        root = folder.files / PROJECT
        place = {"root": str(root), "path": source.install.import_path(root)}
        whole = {**job, **place, "variables": folder.variables, "compiled": compiled, "seal": seal}
        allowed = replace(limits, disk_mb=limits.disk_mb + folder.size // MEGABYTE)
        with ExitStack() as stack:
            contents = (marshal.dumps(whole, 4), b"", b"", b"")
            order, output, result, fresh = (stack.enter_context(MemoryFile(c)) for c in contents)
            files = [each.descriptor for each in (order, output, output, result, folder, fresh)]
            report = await slot.run(DRIVE, allowed, [*files, *folder.ruleset], session=True)
            scratch.require_room(folder.place, limits)
            with suppress(EOFError, ValueError):  # The run was stopped while it compiled.
                compiled.update(marshal.loads(fresh.read(os.fstat(fresh.descriptor).st_size)))
            if report.outcome != "exited":
                return Driven(cast(Status, report.outcome.replace("processes", "crashed")))
            _, _, written = result.read(64 * MEGABYTE).partition(seal)
            printed = folder.names.shown(output.read(MEGABYTE)).decode(errors="replace")
            return Driven("crashed" if report.code else "ok", written, printed)

    driven = await runner.resource(Pool).run(run, False, runtime)
    for path, code in compiled.items():
        bytecode.keep(keys[path], code)
    return driven


_RESULT = TypeAdapter(SuiteRun)


def read_run(driven: Driven, cases: Sequence[str] | None = None) -> SuiteRun:
    """Of these cases, or else of all that pytest found."""
    try:
        run = _RESULT.validate_json(driven.result)
    except ValueError:
        return SuiteRun(driven.status if driven.status != "ok" else "crashed", cases or ())
    failures = {name: text or driven.output[-1500:].strip() for name, text in run.failures.items()}
    failures = {name: steady(text).replace("\r", "") for name, text in failures.items()}
    cases = run.cases if cases is None else cases
    return replace(run, cases=cases, passed=run.passed.intersection(cases), failures=failures)


def read_untimed(driven: Driven) -> dict[str, bool]:
    """From a job in the mode `clocks`: each case that read no clock, and whether it passed."""
    return dict(json.loads(driven.result or b"{}").get("untimed", {}))

"""Run any program, confined, in a scratch folder."""

import asyncio
import marshal
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from forgerl_envs.core.runner import Runner, content_key
from forgerl_envs.sandbox import paths, scratch
from forgerl_envs.sandbox.confined import Confined
from forgerl_envs.sandbox.forkserver.kernel import READ, WRITE
from forgerl_envs.sandbox.forkserver.protocol import EXECUTE
from forgerl_envs.sandbox.limits import Limits, Status
from forgerl_envs.sandbox.pool import Pool, Slot
from forgerl_envs.sandbox.runtime import Runtime
from forgerl_envs.sandbox.worker import MemoryFile, clean_environment

# The last words of node, Rust, LLVM and Python when an allocation is refused.
_OUT_OF_MEMORY = re.compile(
    r"^(?:FATAL ERROR: .*out of memory|# Fatal .*(?:OOM|out of memory)|.*std::bad_alloc"
    r"|RangeError: Array buffer allocation failed"
    r"|memory allocation of \d+ bytes failed|.*LLVM ERROR: out of memory|MemoryError$)",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class Exit:
    """`status` is `ok` for exit code 0, `error` for another, and `crashed` for a signal.

    `error` is a sentence on any end but `ok`. `kept` holds the file that `keep` named.
    """

    status: Status
    code: int | None = None
    error: str = ""
    stdout: str = ""
    stderr: str = ""
    kept: bytes = b""


@dataclass(frozen=True)
class RunCommand(Confined[Exit]):
    """Run `argv`, whose first word is an absolute path, in a new folder that holds `files`.

    The program can read that folder, the system's libraries and the paths in `readable`, which
    must include the program. `image`, if given, is the program itself. A path in `files` that
    would leave the folder raises `RequestError`; a program that cannot be started, `Outage`.
    """

    kind = "command"

    argv: Sequence[str]
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    stdin: str = ""
    limits: Limits = field(default_factory=Limits)
    readable: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    image: bytes = b""
    keep: str | None = None
    trusted: bool = False
    runtime: Runtime = field(default_factory=Runtime)
    """Its packages are readable too."""

    def key(self) -> tuple[bytes, Limits, bool]:
        files = (part for name in sorted(self.files) for part in (name, self.files[name]))
        variables = sorted(self.variables.items())
        setting = repr((tuple(self.argv), self.readable, variables, self.keep, self.runtime))
        return content_key(setting, self.stdin, self.image, *files), self.limits, self.trusted

    async def perform(self, runner: Runner) -> Exit:
        scratch.check_paths(self.files)
        return await runner.resource(Pool).run(self._run, self.trusted)

    def cut_short(self, status: Status) -> Exit:
        return Exit(status, error=self.limits.explain(status))

    async def _run(self, slot: Slot) -> Exit:
        folder = await asyncio.to_thread(scratch.create, self.files)
        try:
            return await self._run_in(folder.path, slot)
        finally:
            await asyncio.to_thread(folder.close)

    async def _run_in(self, folder: Path, slot: Slot) -> Exit:
        command = marshal.dumps(await asyncio.to_thread(self._command, str(folder)))
        with ExitStack() as stack:
            contents = (scratch.as_bytes(self.stdin), b"", b"", command)
            files = [stack.enter_context(MemoryFile(content)) for content in contents]
            opened = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, opened)
            report = await slot.run(EXECUTE, self.limits, [*(f.descriptor for f in files), opened])
            if report.code or report.outcome != "exited":
                scratch.require_room(folder, self.limits)
            if report.outcome != "exited":
                return self.cut_short(cast(Status, report.outcome))
            printed = (file.read(self.limits.output_kb * 1024) for file in files[1:3])
            # The folder's name is new each time, and equal runs must give equal text.
            stdout, stderr = (p.decode(errors="replace").replace(str(folder), ".") for p in printed)
        if report.code and _OUT_OF_MEMORY.search(stderr[:2000] + "\n" + stderr[-6000:]):
            return self.cut_short("memory")
        kept = await asyncio.to_thread(scratch.collect, folder, self.keep) if self.keep else b""
        status: Status = "ok" if report.code == 0 else "error" if report.code > 0 else "crashed"
        error = self.limits.explain("crashed", report.code) if report.code else ""
        return Exit(status, report.code, error, stdout, stderr, kept)

    def _command(self, folder: str) -> tuple[Any, ...]:
        variables = {**clean_environment(), "HOME": folder, "TMPDIR": folder, **self.variables}
        access = WRITE if self.limits.disk_mb else READ
        rules = (*paths.rules(self.readable, self.runtime), (folder, access))
        return list(self.argv), variables, rules, self.image, "."

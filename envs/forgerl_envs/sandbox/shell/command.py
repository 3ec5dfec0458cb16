"""Run one bash command on a tree of files, and fold what it changed back into a value."""

import asyncio
import marshal
import re
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effect, Runner
from forgerl_envs.sandbox import scratch
from forgerl_envs.sandbox.forkserver.protocol import EXECUTE, LEFT_RUNNING, MEGABYTE, Report
from forgerl_envs.sandbox.limits import Limits
from forgerl_envs.sandbox.pool import Pool, Slot
from forgerl_envs.sandbox.runtime import Runtime
from forgerl_envs.sandbox.shell.files import (
    FOLDER,
    MAX_CHANGED_BYTES,
    PROJECT,
    Changes,
    Delta,
    Entry,
    Lookup,
    is_plain,
    is_too_large,
)
from forgerl_envs.sandbox.shell.folder import SYSTEM_PATH, Folder, Source, TooLarge
from forgerl_envs.sandbox.shell.folders import Folders
from forgerl_envs.sandbox.shell.output import Output
from forgerl_envs.sandbox.worker import MemoryFile

LIMITS = Limits(
    cpu_ms=30_000, memory_mb=2048, output_kb=16 * 1024, disk_mb=256, threads=4096, processes=64
)
MAX_COMMAND_BYTES = 100_000
RECORD_BYTES = 4 * MEGABYTE
"""What the changes of one episode's commands may take in its record."""
_ARGUMENT_BYTES = 2**17
"""What Linux takes in one argument. A command grows as it is given the real paths."""
_TOO_LONG = b"echo 'The command is too long.'; exit 2"
_WORKER = Runtime(shell=True)
_MOST_NOTES = 3
_TIMED_OUT, _KILLED = 124, 137
_SCRATCH_REFUSED = re.compile(r"Permission denied.{0,20}/tmp\b|/tmp\b.{0,200}Permission denied")
_VARIABLES = {
    **dict.fromkeys(("USER", "LOGNAME"), "user"),
    **dict.fromkeys(("PAGER", "GIT_PAGER"), "cat"),
    "GIT_EDITOR": "true",
    "GIT_OPTIONAL_LOCKS": "0",  # `git status` would write the index.
    "PYTHONUNBUFFERED": "1",
    "TERM": "dumb",
}


@dataclass(frozen=True, slots=True)
class ShellRun:
    code: int
    """As a shell gives it. A command that was stopped has 124 for time, and otherwise 137."""
    output: str
    """Standard output and error, then a line in brackets on each thing that the sandbox did."""
    changed: Changes = field(default_factory=dict)
    deltas: Mapping[str, Delta | None] = field(default_factory=dict)
    """`changed`, as the record holds it."""

    @property
    def recorded_bytes(self) -> int:
        sizes = (len(delta.model_dump_json()) for delta in self.deltas.values() if delta)
        return sum(sizes) + sum(map(len, self.deltas))


class _Recorded(BaseModel):
    model_config = ConfigDict(extra="forbid")

    code: int = Field(ge=0, le=255)
    output: str
    files: dict[str, Delta | None] = {}


@dataclass(frozen=True)
class RunShell(Effect[ShellRun]):
    """No shell lives between two runs. A replay takes the output and changes from the record.

    A command that passes a limit is a `ShellRun` that says so. A broken sandbox raises `Outage`.
    """

    kind = "shell"
    always_recorded = True

    command: str
    """With no null character."""
    source: Source
    changes: Changes = field(default_factory=dict)
    """How the files differ from the source's tree."""
    limits: Limits = LIMITS
    """`disk_mb` is what the command may add, and `processes` how many may live at once."""
    room: int = RECORD_BYTES
    """How many bytes its changes may take in the record."""
    lookup: Lookup | None = None
    """Finds an entry of the source's tree, if that is quicker than making the whole tree."""
    variables: Mapping[str, str] = field(default_factory=dict)
    stdin: bytes = b""

    def key(self) -> None:
        return None

    async def perform(self, runner: Runner) -> ShellRun:
        async def run(slot: Slot) -> ShellRun:
            async with runner.resource(Folders).lend(self.source, self.changes) as folder:
                return await self._run_in(folder, slot)

        return await runner.resource(Pool).run(run, False, _WORKER)

    async def _run_in(self, folder: Folder, slot: Slot) -> ShellRun:
        report, printed, notes = await self._execute(folder, slot)
        code, ending = self._ending(report)
        notes += ending
        if code and _SCRATCH_REFUSED.search(printed):
            notes.append("Here /tmp is the folder $TMPDIR. Use that in a path made from parts.")
        run = ShellRun(code, _with_notes(printed, notes))
        touched = folder.touched()
        if report.outcome == "output_limit":
            await asyncio.to_thread(folder.undo, touched)
        if code or touched:
            scratch.require_room(folder.place, self.limits)
        if touched and report.outcome != "output_limit":
            return await asyncio.to_thread(self._with_changes, run, folder, touched)
        return run

    async def _execute(self, folder: Folder, slot: Slot) -> tuple[Report, str, list[str]]:
        command = folder.names.real(scratch.as_bytes(self.command))
        argv = [program("bash"), "-c", command if len(command) < _ARGUMENT_BYTES else _TOO_LONG]
        variables = {**folder.variables, **_VARIABLES, **self.variables}
        job = marshal.dumps(([*argv, "bash"], variables, (), b"", PROJECT))
        limits = replace(self.limits, disk_mb=self.limits.disk_mb + folder.size // MEGABYTE)
        most = self.limits.output_kb * 1024
        with MemoryFile(self.stdin) as stdin, MemoryFile(job) as order, Output(most) as output:
            files = [file.descriptor for file in (stdin, output, output, order, folder)]
            report = await slot.run(EXECUTE, limits, [*files, *folder.ruleset], session=True)
            printed = output.text(folder.names.shown)
        return (
            report,
            printed,
            [f"Its output was closed after {most // MEGABYTE} MB."] * output.flooded,
        )

    def _ending(self, report: Report) -> tuple[int, list[str]]:
        limits = self.limits
        if report.outcome == "exited":
            ended = ["A background process was ended: none outlives its command."]
            code = report.code if report.code >= 0 else 128 - report.code
            return code, ended * (report.detail == LEFT_RUNNING)
        cause = {
            "timeout": f"ran past its time limit of {limits.cpu_ms / 1000:g} s",
            "memory": f"used more than {limits.memory_mb} MB of memory",
            "processes": f"had more than {limits.processes} processes, or {limits.threads} threads",
            "output_limit": f"wrote more than {limits.disk_mb} MB. Its changes were undone",
        }[report.outcome]
        code = _TIMED_OUT if report.outcome == "timeout" else _KILLED
        return code, [f"The command was stopped: it {cause}."]

    def _with_changes(self, run: ShellRun, folder: Folder, touched: Collection[str]) -> ShellRun:
        try:
            changed, dropped = folder.read(touched)
            deltas = {p: new and Delta.between(folder.entry(p), new) for p, new in changed.items()}
            kept = ShellRun(
                run.code, _with_notes(run.output, dropped[:_MOST_NOTES]), changed, deltas
            )
            if self._is_too_large(kept):
                raise TooLarge
        except TooLarge:
            folder.undo(touched)
            note = (
                "Its changes to files were undone, as they are too large to keep: there is room "
                f"for {self.room // 1024} KB more. Delete large files within the same command."
            )
            return replace(run, output=_with_notes(run.output, [note]))
        folder.keep(touched, changed)
        return kept

    def _is_too_large(self, run: ShellRun) -> bool:
        return run.recorded_bytes > self.room or is_too_large({**self.changes, **run.changed})

    def to_record(self, result: ShellRun) -> Any:
        recorded = _Recorded(code=result.code, output=result.output, files=dict(result.deltas))
        return recorded.model_dump(mode="json", exclude_defaults=True)

    def from_record(self, data: Any) -> ShellRun:
        """A record can claim only changes that some command could have made."""
        recorded, left = _Recorded.model_validate(data), MAX_CHANGED_BYTES
        stored = self.lookup or self.source.tree().get
        changed: dict[str, Entry | None] = {}

        def entry(path: str) -> Entry | None:
            holder = changed if path in changed else self.changes
            return holder[path] if path in holder else stored(path)

        emptied = False
        for path, delta in recorded.files.items():
            old = entry(path)
            if not (is_plain(path) or ("/" in path and stored(path))):
                raise ValueError(f"{path!a} is no path in the workspace")
            changed[path] = new = delta.applied(old, left) if delta else None
            left -= len(new.content) if new else 0
            emptied |= old == FOLDER != new
        for path in (*changed, *self.changes, *self.source.tree()) if emptied else changed:
            parent = path.rpartition("/")[0]
            if "/" in parent and entry(path) and entry(parent) != FOLDER:
                raise ValueError(f"{path!a} lies in no folder")
        run = ShellRun(recorded.code, recorded.output, changed, recorded.files)
        if changed and self._is_too_large(run):
            raise ValueError("its changes are too large")
        return run


def _with_notes(printed: str, notes: list[str]) -> str:
    if notes and printed and not printed.endswith("\n"):
        printed += "\n"
    return printed + "".join(f"[{note}]\n" for note in notes)


@cache
def program(name: str) -> str:
    """The path of a program that commands can use. Raises `RequestError` if it is missing."""
    if not (found := shutil.which(name, path=SYSTEM_PATH)):
        advice = f"Install it (on Debian: apt-get install {name})."
        raise RequestError(
            "toolchain_missing", f"This server has no {name} in {SYSTEM_PATH}. {advice}"
        )
    return found

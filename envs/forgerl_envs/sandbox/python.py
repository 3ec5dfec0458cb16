"""Call a function in Python files that exist only in memory."""

import json
import marshal
import os
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn, cast

from forgerl_envs.core.runner import Runner, content_key
from forgerl_envs.sandbox.confined import Confined
from forgerl_envs.sandbox.forkserver.protocol import INTERPRET, KILLED, MAX_ERROR_CHARS, Report
from forgerl_envs.sandbox.limits import Limits, Status
from forgerl_envs.sandbox.pool import Pool, Slot
from forgerl_envs.sandbox.runtime import require_packages
from forgerl_envs.sandbox.text import steady
from forgerl_envs.sandbox.worker import MemoryFile

BROKEN = 75
"""With this exit code, a job that has `withheld` text says that the machine failed it."""
_KEPT_OUTPUT_BYTES = 65_536
_COMPILED_FILES = 4096
_compiled: OrderedDict[tuple[str, str], bytes] = OrderedDict()
"""Code by path and source. Only trusted runs add to it, and only children ever load it."""


@dataclass(frozen=True, slots=True)
class Run:
    """`value` is what the function returned, `error` a traceback or why the run was cut short.

    `output` is the first 64 KB that it printed. Untrusted code controls all three:
    judge `value` against what only you know.
    """

    status: Status
    value: Any = None
    error: str = ""
    output: str = ""


@dataclass(frozen=True)
class RunPython(Confined[Run]):
    """Call `entry` ("module:function") with the JSON `payload`, in a fresh confined process.

    `files` maps paths such as "app/orders.py" to source. They can import each other, the
    standard library, and the installed distributions named in `packages`. Code that is not
    `trusted` raises `RequestError` where it cannot be confined.
    A wrong program is a `Run`; a broken sandbox raises `Outage`.
    """

    kind = "python"

    files: Mapping[str, str]
    entry: str
    payload: Any = None
    limits: Limits = field(default_factory=Limits)
    trusted: bool = False
    packages: tuple[str, ...] = ()
    withheld: str = ""
    """Lies unread at the start of standard input, for an entry that forks off untrusted code."""

    @cached_property
    def _payload(self) -> str:
        return json.dumps(self.payload, separators=(",", ":"))

    def key(self) -> tuple[bytes, Limits, bool]:
        files = (part for file in sorted(self.files.items()) for part in file)
        entry = " ".join((self.entry, *self.packages))
        return content_key(entry, self._payload, self.withheld, *files), self.limits, self.trusted

    async def perform(self, runner: Runner) -> Run:
        runtime = await require_packages(runner, self.packages)
        return await runner.resource(Pool).run(self._run, self.trusted, runtime)

    def cut_short(self, status: Status) -> Run:
        return Run(status, error=self.limits.explain(status))

    async def _run(self, slot: Slot) -> Run:
        known = {file[0]: code for file in self.files.items() if (code := _recall(file))}
        size = self.limits.output_kb * 1024
        room_for_code = size if self.trusted else 0
        job = marshal.dumps((dict(self.files), known, self.entry, self._payload, room_for_code))
        withheld = self.withheld.encode()
        with MemoryFile(withheld + job) as source, MemoryFile() as output, MemoryFile() as result:
            os.lseek(source.descriptor, len(withheld), os.SEEK_SET)
            files = [source.descriptor, output.descriptor, output.descriptor, result.descriptor]
            report = await slot.run(INTERPRET, self.limits, files)
            return self._read(report, result.read(size + 1), output.read(_KEPT_OUTPUT_BYTES))

    def _read(self, report: Report, result: bytes, output: bytes) -> Run:
        if report.outcome != "exited":
            return self.cut_short(cast(Status, report.outcome))
        if self.withheld and report.code == BROKEN:
            raise OSError(KILLED)
        printed = output.decode(errors="replace")
        line, _, code = result.partition(b"\n")
        match _parsed(line) if report.code == 0 else None:
            case ["ok", value]:
                run = Run("ok", value, "", printed)
            case ["error", str(error)]:
                run = Run("error", None, steady(error[-MAX_ERROR_CHARS:]), printed)
            case ["memory", _]:
                return self.cut_short("memory")
            case _:
                return Run("crashed", None, self.limits.explain("crashed", report.code), printed)
        if code and self.trusted:
            for path, compiled in marshal.loads(code).items():
                _remember((path, self.files[path]), compiled)
        return run


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _recall(file: tuple[str, str]) -> bytes | None:
    if code := _compiled.get(file):
        _compiled.move_to_end(file)
    return code


def _remember(file: tuple[str, str], code: bytes) -> None:
    _compiled[file] = code
    if len(_compiled) > _COMPILED_FILES:
        _compiled.popitem(last=False)

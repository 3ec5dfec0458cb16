"""JavaScript and Rust, as confined commands.

Before first use, and again whenever a tool ends oddly, it is given a program that is known to be
right. That tells a broken tool, which is an error, from a wrong program, which is a score. The odd
run is then made again, in case its cause has passed.
"""

import asyncio
import errno
import os
import re
from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import Effects, Runner, RunnerSettings
from forgerl_envs.sandbox import toolchains
from forgerl_envs.sandbox.command import Exit, RunCommand
from forgerl_envs.sandbox.confined import Confined
from forgerl_envs.sandbox.limits import Limits, Status
from forgerl_envs.sandbox.probe import interrupted
from forgerl_envs.sandbox.toolchains import Toolchain

Tool = Literal["node", "rustc"]
Files = Mapping[str, str | bytes]

DEFAULT_LIMITS = Limits()
COMPILER_LIMITS = Limits(cpu_ms=20_000, memory_mb=2048, disk_mb=32, threads=96, processes=8)
_NODE_THREADS = 10
_NODE_MB = 128  # Its threads' stacks and its own heap.
_CONTROL_LIMITS = Limits(cpu_ms=20_000)
# How rustc, gcc and clang report a child that got SIGHUP, SIGINT, SIGKILL or SIGTERM.
_KILLED = re.compile(r"signal:? (?:1|2|9|15)\b|execute command: (?:Killed|Terminated)")


def _node(node: Toolchain, files: Files, stdin: str, limits: Limits) -> RunCommand:
    argv = (*node.argv, f"--max-old-space-size={limits.memory_mb}", "main.js")
    limits = replace(
        limits, threads=limits.threads + _NODE_THREADS, memory_mb=limits.memory_mb + _NODE_MB
    )
    return RunCommand(argv, files, stdin, limits, node.readable, node.variables)


def _rustc(rustc: Toolchain, files: Files) -> RunCommand:
    argv = (*rustc.argv, "main.rs", "-o", "main")
    return RunCommand(
        argv, files, "", COMPILER_LIMITS, rustc.readable, rustc.variables, keep="main"
    )


def _built(rustc: Toolchain, image: bytes, stdin: str, limits: Limits) -> RunCommand:
    libraries = tuple(path for path in rustc.readable if path.endswith("/lib"))
    return RunCommand(("main",), {}, stdin, limits, libraries, image=image)


async def _afresh(runner: Runner, command: RunCommand) -> Exit:
    return await replace(command, trusted=True).perform(runner)


async def _try_node(runner: Runner, node: Toolchain) -> Exit:
    return await _afresh(runner, _node(node, {"main.js": "require('fs')"}, "", _CONTROL_LIMITS))


async def _try_rustc(runner: Runner, rustc: Toolchain) -> Exit:
    compiled = await _afresh(runner, _rustc(rustc, {"main.rs": "fn main() {}"}))
    if compiled.status != "ok":
        return compiled
    return await _afresh(runner, _built(rustc, compiled.kept, "", _CONTROL_LIMITS))


_TOOLS: Mapping[
    Tool, tuple[Callable[[], Toolchain], Callable[[Runner, Toolchain], Awaitable[Exit]]]
] = {
    "node": (toolchains.find_node, _try_node),
    "rustc": (toolchains.find_rustc, _try_rustc),
}


class _Proven:
    """The toolchains that have worked for this runner."""

    def __init__(self, settings: RunnerSettings) -> None:
        self.found: dict[Tool, Toolchain] = {}
        self.locks = {tool: asyncio.Lock() for tool in _TOOLS}

    async def aclose(self) -> None:
        self.found.clear()


async def toolchain(runner: Runner, tool: Tool) -> Toolchain:
    """Raises `RequestError`, with how to install it, if the tool is missing or does not work.

    A check that the machine cuts short says nothing about the tool, and raises `Outage`.
    """
    proven = runner.resource(_Proven)
    async with proven.locks[tool]:
        if tool not in proven.found:
            find, control = _TOOLS[tool]
            found = await asyncio.to_thread(find)
            if (ended := await control(runner, found)).status != "ok":
                if ended.status == "timeout" or _KILLED.search(ended.stderr) or _no_room(ended):
                    raise interrupted(tool, _cause(ended))
                raise toolchains.unusable(tool, f"it fails in the sandbox ({_cause(ended)})")
            proven.found[tool] = found
        return proven.found[tool]


def _cause(ended: Exit) -> str:
    return " ".join((ended.stderr or ended.stdout or ended.error).split())[-300:]


@dataclass(frozen=True)
class _UseTool(Confined[Exit]):
    """A tool's run. An end that may not be the program's doing is checked before it is cached."""

    kind = RunCommand.kind

    tool: Tool
    command: RunCommand
    odd: Callable[[Exit], bool]

    def key(self) -> Hashable:
        return self.tool, self.command.key()

    def cut_short(self, status: Status) -> Exit:
        return self.command.cut_short(status)

    async def perform(self, runner: Runner) -> Exit:
        ended = await self.command.perform(runner)
        if ended.status not in ("error", "crashed") or not (self.odd(ended) or _no_room(ended)):
            return ended
        control = await _TOOLS[self.tool][1](runner, await toolchain(runner, self.tool))
        if control.status != "ok":
            runner.resource(_Proven).found.pop(self.tool, None)
            message = f"{self.tool} has stopped working ({_cause(control)}). Nothing was scored."
            raise Outage("sandbox_failed", message)
        ended = await self.command.perform(runner)
        if self.command.limits.processes and self.odd(ended) and _KILLED.search(ended.stderr):
            message = f"{self.tool}'s linker was killed from outside, twice. Nothing was scored."
            raise Outage("sandbox_failed", message, retry_after=1)
        return ended


def _no_room(ended: Exit) -> bool:
    return any(os.strerror(errno.ENOSPC) in text for text in (ended.stdout, ended.stderr))


async def run_javascript(
    effects: Effects, files: Files, stdin: str = "", limits: Limits = DEFAULT_LIMITS
) -> Exit:
    """Run `main.js` with node."""
    command = _node(await toolchain(effects.runner, "node"), files, stdin, limits)
    return await effects.run(_UseTool("node", command, lambda ended: not ended.stdout))


async def compile_rust(effects: Effects, files: Files) -> Exit:
    """Compile `main.rs`. The program is in `kept`, and the compiler's complaints in `stderr`."""
    command = _rustc(await toolchain(effects.runner, "rustc"), files)
    return await effects.run(_UseTool("rustc", command, lambda ended: " --> " not in ended.stderr))


async def run_rust(
    effects: Effects, program: bytes, stdin: str = "", limits: Limits = DEFAULT_LIMITS
) -> Exit:
    """Run what `compile_rust` made."""
    command = _built(await toolchain(effects.runner, "rustc"), program, stdin, limits)
    ended = await effects.run(_UseTool("rustc", command, lambda ended: ended.code == 127))
    return replace(ended, stderr=re.sub(r"(thread '[^'\n]{0,80}') \(\d+\)", r"\1", ended.stderr))

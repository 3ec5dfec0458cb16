"""`forgerl doctor`."""

import asyncio
import platform
import subprocess
import sys
from dataclasses import asdict, dataclass
from importlib import metadata
from typing import TYPE_CHECKING

from forgerl_cli import terminal

if TYPE_CHECKING:
    from forgerl_envs.core.runner import Runner
    from forgerl_envs.sandbox.tools import Tool

_TOOLS: "dict[Tool, str]" = {
    "node": "CodePuzzle in JavaScript",
    "rustc": "CodePuzzle in Rust",
}
_EXTRAS = {
    "train": ("forgerl train, hf: policies", ("torch", "transformers", "trl", "peft", "datasets")),
    "unsloth": ("faster training on a GPU", ("unsloth",)),
    "vllm": ("sampler: vllm, in this process", ("vllm",)),
    "view": ("forgerl view", ("inspect-ai",)),
    "deploy": ("forgerl.docker, forgerl space push", ("docker", "huggingface-hub")),
    "ray": ("forgerl serve --ray", ("ray",)),
}
_LIST_GPUS = """
import torch
for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
    card = torch.cuda.get_device_properties(index)
    print(f"{card.name} ({card.total_memory / 2**30:.0f} GiB)")
"""
_TORCH_SECONDS = 180


@dataclass(frozen=True, slots=True)
class Finding:
    """`detail` says what is there, or else how to get it."""

    name: str
    works: bool
    needed_for: str
    detail: str


def command(
    as_json: terminal.Json = False,
) -> None:
    """Say what works on this machine, and how to get the rest.

    It fails only if no code can be run at all, as everything else is optional.
    """
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    with Console(stderr=True).status("Trying the sandbox, the toolchains and torch"):
        findings = [*asyncio.run(_examine()), *map(_extra, _EXTRAS)]
    if as_json:
        terminal.print_json({finding.name: asdict(finding) for finding in findings})
    else:
        table = Table("", "Works", "Needed for", "Details", box=None, pad_edge=False)
        table.columns[-1].overflow = "fold"
        for finding in findings:
            works = Text("yes", "green") if finding.works else Text("no", "yellow")
            table.add_row(finding.name, works, finding.needed_for, Text(finding.detail))
        Console().print(table)
    if not findings[0].works:
        raise OSError(findings[0].detail)


async def _examine() -> list[Finding]:
    from forgerl_envs import sandbox
    from forgerl_envs.core.errors import Outage
    from forgerl_envs.core.runner import Runner

    async with Runner() as runner:
        try:
            isolation = await sandbox.isolation(runner)
        except Outage as error:
            return [Finding("sandbox", False, "Forge, CodePuzzle", error.message)]
        system = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
        advice = "" if isolation.confined else ". To go without: forgerl serve --allow-unconfined"
        guards = isolation.describe() + advice
        return [
            Finding("sandbox", True, "Forge, CodePuzzle", system),
            Finding("isolation", isolation.confined, "CodePuzzle, live agents", guards),
            _shell(),
            *await asyncio.gather(*(_tool(runner, t) for t in _TOOLS), asyncio.to_thread(_gpus)),
        ]


def _shell() -> Finding:
    from forgerl_envs.core.errors import RequestError
    from forgerl_envs.sandbox.shell.command import program

    purpose = "bash and apply_patch in repositories"
    try:
        return Finding("shell", True, purpose, f"{program('bash')}, {program('git')}")
    except RequestError as error:
        return Finding("shell", False, purpose, error.message)


async def _tool(runner: "Runner", tool: "Tool") -> Finding:
    """A tool works if it runs a small program in the sandbox."""
    from forgerl_envs import sandbox
    from forgerl_envs.core.errors import EpisodeError

    try:
        return Finding(tool, True, _TOOLS[tool], (await sandbox.toolchain(runner, tool)).version)
    except EpisodeError as error:
        return Finding(tool, False, _TOOLS[tool], error.message)


def _gpus() -> Finding:
    """In a process of its own, since a broken torch or driver can crash or hang."""
    cards, problem = [], "Install the train extra first."
    if version := _version("torch"):
        try:
            asked = [sys.executable, "-c", _LIST_GPUS]
            done = subprocess.run(asked, capture_output=True, text=True, timeout=_TORCH_SECONDS)
        except subprocess.TimeoutExpired:
            problem = f"torch {version} did not load in {_TORCH_SECONDS} seconds."
        else:
            cards, last_words = done.stdout.splitlines(), done.stderr.strip().rpartition("\n")[2]
            no_card = (
                "sees no GPU, so training uses the CPU. A GPU needs a CUDA build and a driver."
            )
            problem = f"torch {version} {f'fails: {last_words}' if done.returncode else no_card}"
    return Finding("cuda", bool(cards), "training on a GPU", ", ".join(cards) or problem)


def _extra(name: str) -> Finding:
    purpose, packages = _EXTRAS[name]
    versions = {package: _version(package) for package in packages}
    if all(versions.values()):
        return Finding(name, True, purpose, ", ".join(f"{p} {v}" for p, v in versions.items()))
    return Finding(name, False, purpose, f"pip install 'openenv-forgerl[{name}]'")


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None

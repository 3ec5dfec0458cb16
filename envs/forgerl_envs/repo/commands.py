"""The tools `bash` and `apply_patch`, which run in the sandbox's shell."""

import re

from forgerl_envs.core.runner import Effects
from forgerl_envs.repo.suite import shell_options
from forgerl_envs.repo.tools import InvalidCall
from forgerl_envs.repo.workspace import Workspace, bounded
from forgerl_envs.sandbox.shell import RunShell, ShellRun, command
from forgerl_envs.sandbox.shell.files import FOLDER, PROJECT

# Models miscount a hunk's lines, give it little context, and write no carriage returns.
_APPLY = """
apply() {{ git apply -p{strip} --whitespace=nowarn "$@" < /dev/stdin; }}
{{ apply || apply --recount || apply --ignore-whitespace; }} 2> /dev/null ||
    apply --recount --unidiff-zero --ignore-whitespace
"""
_FORM = "Give a unified diff: `--- a/PATH`, `+++ b/PATH`, and hunks that begin `@@ -1,3 +1,4 @@`."
_FENCED = re.compile(r"\A\s*```\w*\n(.*\n)```\s*\Z", re.DOTALL)


async def bash(
    effects: Effects, workspace: Workspace, text: str, stdin: bytes = b""
) -> tuple[Workspace, ShellRun]:
    if "\0" in text or len(text.encode(errors="replace")) > command.MAX_COMMAND_BYTES:
        most = command.MAX_COMMAND_BYTES
        raise InvalidCall(f"A command may hold {most:,} bytes, and no null character.")
    if not effects.replaying:
        command.program("git")
    checkout = workspace.checkout
    job = RunShell(
        text,
        checkout.source,
        workspace.changes,
        command.LIMITS,
        workspace.room,
        checkout.lookup,
        {"PYTEST_ADDOPTS": shell_options(checkout.corpus)},
        stdin,
    )
    run = await effects.run(job)
    return workspace.changed(run.changed, run.recorded_bytes) if run.changed else workspace, run


async def apply_patch(effects: Effects, workspace: Workspace, patch: str) -> tuple[Workspace, str]:
    """All of it, or nothing."""
    if re.search(r"^--- .*\r$", patch, re.MULTILINE):
        patch = patch.replace("\r\n", "\n")
    patch = _FENCED.sub(r"\1", patch).rstrip("\n") + "\n"
    if re.search(r"^\*\*\* Begin Patch|^@@(?! -\d)", patch, re.MULTILINE):
        raise InvalidCall(f"The patch has no line numbers. {_FORM}")
    patch = re.sub(rf"(?m)^(---|\+\+\+) /{PROJECT}/", r"\1 ", patch)
    prefixed = re.search(r"^(?:--- \"?a/|\+\+\+ \"?b/|diff --git \"?a/)", patch, re.MULTILINE)
    script = _APPLY.format(strip=int(bool(prefixed)))
    after, run = await bash(effects, workspace, script, patch.encode(errors="replace"))
    if run.code or (run.output and not run.changed):
        stale = "patch does not apply" in run.output
        advice = "Read the file, and copy its lines exactly." if stale else _FORM
        raise InvalidCall(f"The patch was not applied.\n{run.output[:1000].rstrip()}\n{advice}")
    paths = [key.removeprefix(f"{PROJECT}/") for key, new in run.changed.items() if new != FOLDER]
    return after, bounded(["Patched:", *paths], "") if paths else "The patch changes nothing."

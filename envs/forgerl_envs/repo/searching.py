"""The tool `search`. A pattern runs in the sandbox, since one can take any time and memory."""

import re
from itertools import islice

from forgerl_envs.core.errors import quoted
from forgerl_envs.core.runner import Effects
from forgerl_envs.repo.tools import InvalidCall, Search
from forgerl_envs.repo.workspace import Workspace, bounded
from forgerl_envs.sandbox import Limits, RunPython

LIMITS = Limits(cpu_ms=5000, memory_mb=1024)
_MATCHES, _SHOWN_CHARS = 40, 200
_SPECIAL = re.compile(r"[.^$*+?{\[\\|(]")
_PROGRAM = f"""
import itertools, re, warnings

def find(job):
    warnings.simplefilter("ignore")
    pattern = re.compile(job["pattern"])
    found = (
        (path, number, line.strip()[:{_SHOWN_CHARS}])
        for path, text in job["texts"].items()
        for number, line in enumerate(text.removesuffix("\\n").split("\\n"), 1)
        if pattern.search(line)
    )
    return list(itertools.islice(found, {_MATCHES + 1}))
"""

Match = tuple[str, int, str]


async def search(effects: Effects, workspace: Workspace, call: Search) -> str:
    """Models write patterns without saying so, and exact text that is no valid pattern."""
    texts = await effects.runner.compute(_texts, workspace, call.path)
    found = [] if call.regex else await effects.runner.compute(_exact, texts, call.text)
    if call.regex or (not found and _SPECIAL.search(call.text)):
        job = {"pattern": call.text, "texts": texts}
        run = await effects.run(RunPython({"search.py": _PROGRAM}, "search:find", job, LIMITS))
        if run.status == "error" and call.regex:
            cause = run.error.rpartition("\n")[2].partition(": ")[2][:_SHOWN_CHARS]
            raise InvalidCall(f"{quoted(call.text)} is not a regular expression: {cause}.")
        if run.status not in ("ok", "error"):
            return "That pattern takes too long to match. Use a simpler one."
        found = run.value or []
    advice = "Give longer text, or a path."
    lines = [f"{path}:{number}: {line}" for path, number, line in found[:_MATCHES]]
    more = [f"[There are more. {advice}]"] if len(found) > _MATCHES else []
    return bounded([*lines, *more], advice) or f"No line holds {quoted(call.text)}."


def _texts(workspace: Workspace, path: str) -> dict[str, str]:
    sources = set(workspace.corpus.index.setup.sources)
    paths = sorted(workspace.under(path), key=lambda p: (p not in sources, not p.endswith(".py")))
    return {each: text for each in paths if (text := workspace.text(each))}


def _exact(texts: dict[str, str], wanted: str) -> list[Match]:
    found = (
        (path, number, line.strip()[:_SHOWN_CHARS])
        for path, text in texts.items()
        if wanted in text
        for number, line in enumerate(text.split("\n"), 1)
        if wanted in line
    )
    return list(islice(found, _MATCHES + 1))

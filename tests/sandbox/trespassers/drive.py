"""Runs the trespassers in the sandbox, as whichever user starts this: JSON in, JSON out."""

import asyncio
import json
import os
import sys
from pathlib import Path

from forgerl_envs import sandbox
from forgerl_envs.core.runner import Effects, Runner

HERE = Path(__file__).parent


async def attempt(effects, language, line, limits):
    if language == "py":
        files = {"main.py": (HERE / "main.py").read_text()}
        run = await effects.run(sandbox.RunPython(files, "main:attempt", line, limits))
        return run.status, run.output[-2000:] + run.error
    files = {f"main.{language}": (HERE / f"main.{language}").read_text()}
    if language == "js":
        ended = await sandbox.run_javascript(effects, files, line, limits)
    else:
        program = (await sandbox.compile_rust(effects, files)).kept
        ended = await sandbox.run_rust(effects, program, line, limits)
    return ended.status, ended.stdout[-2000:] + ended.stderr


async def main(language, attempts):
    async with Runner() as runner:
        ends = {"uid": os.getuid()}
        for name, (line, limits) in attempts.items():
            ends[name] = await attempt(Effects(runner), language, line, sandbox.Limits(**limits))
        return ends


print(json.dumps(asyncio.run(main(*json.load(sys.stdin)))))

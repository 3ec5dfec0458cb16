"""A second process, under another hash seed, that plays the same replies."""

import asyncio
import inspect
import json
import os
import sys
from collections.abc import Sequence
from typing import Any

from forgerl_envs import registry
from forgerl_envs.episode import Episode
from forgerl_envs.errors import EpisodeError, Outage
from forgerl_envs.runner import Runner, RunnerSettings, content_key


def fingerprint(history: Sequence[Episode]) -> str:
    return content_key(json.dumps([episode.result("audit") for episode in history])).hex()


class Twin:
    def __init__(self, settings: RunnerSettings) -> None:
        self._settings = settings
        self._process: asyncio.subprocess.Process | None = None

    async def compare(self, history: Sequence[Episode]) -> str | None:
        """How the twin's observations differ from these, if they do."""
        if self._process is None:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-c", f"import {__name__} as twin; twin.main()"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env={**os.environ, "PYTHONHASHSEED": _another_hash_seed()},
            )
        assert self._process.stdin and self._process.stdout
        job = {
            "record": history[-1].record(),
            "source": inspect.getfile(type(history[-1].env)),
            "allow_unconfined": self._settings.allow_unconfined,
        }
        self._process.stdin.write(json.dumps(job).encode() + b"\n")
        line = await self._process.stdout.readline()
        if not line:
            await self.aclose()
            raise Outage("twin_failed", "The second process died; its traceback is above.")
        answer = json.loads(line)
        if "error" in answer:
            return f"another process fails: {answer['error']}"
        same = answer["fingerprint"] == fingerprint(history)
        return None if same else "another process gives other observations."

    async def aclose(self) -> None:
        if self._process is not None:
            process, self._process = self._process, None
            await process.communicate(b"")


def _another_hash_seed() -> str:
    return "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"


async def _play(job: dict[str, Any], runner: Runner) -> str:
    record = job["record"]
    if record["params"]["env"] not in registry.names():
        registry.load_plugin(job["source"])
    env = registry.get(record["params"]["env"])
    history = [
        await Episode.start(env, env.parse(record["params"]), runner, record.get("inputs", ()))
    ]
    for step in record["steps"]:
        history.append(await history[-1].step(step["text"], runner, step.get("inputs", ())))
    return fingerprint(history)


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # A plugin may print.
    runner = None
    with asyncio.Runner() as loop:
        for line in sys.stdin:
            job = json.loads(line)
            runner = runner or Runner(RunnerSettings(1, allow_unconfined=job["allow_unconfined"]))
            try:
                answer = {"fingerprint": loop.run(_play(job, runner))}
            except EpisodeError as error:
                answer = {"error": error.message}
            print(json.dumps(answer), file=answers, flush=True)
        if runner:
            loop.run(runner.aclose())

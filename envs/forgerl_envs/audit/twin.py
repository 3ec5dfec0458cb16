"""A second process, under another hash seed, that plays the same replies."""

import asyncio
import json
import os
import sys
from collections.abc import Sequence

from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import RunnerSettings, content_key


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
                *(sys.executable, "-c", f"import {__name__}_process as twin; twin.main()"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env={**os.environ, "PYTHONHASHSEED": _another_hash_seed()},
            )
        assert self._process.stdin and self._process.stdout
        job = {
            "record": history[-1].record(),
            "origin": history[-1].env.origin(),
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

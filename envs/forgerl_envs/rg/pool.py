"""Warm worker processes for the library's code, which may be slow and keeps global state."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import RunnerSettings
from forgerl_envs.rg.frames import HEADER, pack

MAX_LANES = 16
SPARE_WORKERS = 6
PATIENCE = 0.25
"""Seconds after which a job gives up its lane, so that those behind it start a spare worker."""
WALL_LIMIT = 300.0
"""A worker limits its own CPU time. This catches one that is stopped or asleep."""

Reply = tuple[dict[str, Any], bytes]

_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # Several generators draw from sets of strings.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MPLBACKEND": "Agg",
}


@dataclass(frozen=True, eq=False)
class _Worker:
    process: subprocess.Popen[bytes]
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def ask(self, frame: bytes) -> Reply:
        self.writer.write(frame)
        text_size, item_size = HEADER.unpack(await self.reader.readexactly(HEADER.size))
        body = await self.reader.readexactly(text_size + item_size)
        return json.loads(body[:text_size]), body[text_size:]


class Pool:
    """One lane for each core. A slow job steps aside, and no one task can take every worker."""

    def __init__(self, settings: RunnerSettings) -> None:
        lanes = max(1, min(settings.workers, MAX_LANES))
        self._lanes = asyncio.Semaphore(lanes)
        self._places = asyncio.Semaphore(lanes + SPARE_WORKERS)
        self._shares: dict[object, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(lanes)
        )
        self.cpu_seconds = 0.0
        """What the workers have spent on jobs."""
        self._idle: list[_Worker] = []
        self._workers: set[_Worker] = set()

    @property
    def pids(self) -> list[int]:
        return [worker.process.pid for worker in self._workers]

    async def ask(self, job: dict[str, Any], item: bytes = b"") -> Reply:
        share = job["job"], job["task"], job["config"] is None
        async with self._shares[share], self._places:
            await self._lanes.acquire()
            stepped_aside = False

            def step_aside() -> None:
                nonlocal stepped_aside
                if not stepped_aside:
                    stepped_aside = True
                    self._lanes.release()

            timer = asyncio.get_running_loop().call_later(PATIENCE, step_aside)
            try:
                return await self._run(pack(job, item))
            finally:
                timer.cancel()
                step_aside()

    async def _run(self, frame: bytes) -> Reply:
        """Jobs are pure, so one whose worker was killed is given once more, to a new worker."""
        for fresh in (False, True):
            worker = self._idle.pop() if self._idle and not fresh else await self._start()
            reusable = False
            try:
                async with asyncio.timeout(WALL_LIMIT):
                    reply, item = await worker.ask(frame)
                reusable = not reply.pop("retire")
                self.cpu_seconds += reply.pop("cpu")
                return reply, item
            except TimeoutError:
                break
            except (asyncio.IncompleteReadError, OSError):
                for other in [idle for idle in self._idle if idle.process.poll() is not None]:
                    self._idle.remove(other)
                    self._end(other)
            finally:
                if reusable:
                    self._idle.append(worker)
                else:
                    self._end(worker)
        message = "A Reasoning Gym worker ended without an answer. Send the request again."
        raise Outage("worker_lost", message)

    async def _start(self) -> _Worker:
        inherited = {key: value for key, value in os.environ.items() if "FORGERL_" not in key}
        try:
            ours, theirs = socket.socketpair()
            with theirs:
                reader, writer = await asyncio.open_connection(sock=ours)
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "forgerl_envs.rg.worker", str(theirs.fileno())],
                    stdin=subprocess.PIPE,  # Never written to: the worker ends when it closes.
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=inherited | _ENVIRONMENT,
                    start_new_session=True,
                )
        except OSError as error:
            raise Outage("worker_lost", f"Cannot start a Reasoning Gym worker: {error}") from error
        worker = _Worker(process, reader, writer)
        self._workers.add(worker)
        return worker

    def _end(self, worker: _Worker) -> None:
        self._workers.discard(worker)
        worker.writer.close()
        with worker.process:
            worker.process.kill()

    async def aclose(self) -> None:
        self._idle.clear()
        for worker in list(self._workers):
            self._end(worker)
        await asyncio.sleep(0)  # Transports close on the loop's next turn.

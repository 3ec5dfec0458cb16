"""The runner's fork servers: started on demand, tested before first use, replaced when they die."""

import asyncio
import errno
import json
import marshal
import os
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.runner import Runner, RunnerSettings
from forgerl_envs.sandbox import guards
from forgerl_envs.sandbox.fairness import FairQueue
from forgerl_envs.sandbox.forkserver.protocol import (
    INTERPRET,
    KILLED,
    MEGABYTE,
    SECCOMP,
    Order,
    Report,
)
from forgerl_envs.sandbox.guards import Isolation
from forgerl_envs.sandbox.limits import Limits
from forgerl_envs.sandbox.runtime import Runtime
from forgerl_envs.sandbox.worker import MemoryFile, Worker

T = TypeVar("T")
Job = Callable[["Slot"], Awaitable[T]]

_PLAIN = Runtime()
_COMMANDS_FOR_EACH_WORKER = 2
_IDLE_FOR_EACH_WORKER = 4
"""Each runtime has fork servers of its own. Beyond this, the longest unused one is closed."""


class Slot:
    """The use of one worker, under one set of guards."""

    def __init__(self, worker: Worker, isolation: Isolation, lenient: bool, first: bool) -> None:
        self._worker, self._isolation = worker, isolation
        self._lenient, self._first = lenient, first

    async def run(
        self, action: int, limits: Limits, files: Sequence[int], session: bool = False
    ) -> Report:
        order = Order(
            action,
            self._guards_for(limits),
            limits.cpu_ms,
            limits.waiting_ms,
            limits.memory_mb * MEGABYTE,
            limits.output_kb * 1024,
            0 if action == INTERPRET else limits.disk_mb * MEGABYTE,
            limits.threads,
            limits.processes,
            session,
        )
        report = await self._worker.run(order, files)
        if report.outcome == "broken":
            # Only a `ChildProcessError` can mean that a guard does not work here.
            raise (OSError if report.detail == KILLED else ChildProcessError)(report.detail)
        if report.outcome == "starved":
            message = "The machine is too busy to run code in good time. Send the request again."
            raise Outage("sandbox_starved", message, retry_after=5)
        if report.outcome == "exited" and report.code < 0 and self._first:
            raise _UnconfirmedCrash
        return report

    def _guards_for(self, limits: Limits) -> int:
        if self._isolation.counts_threads or not (limits.threads or limits.processes):
            return self._isolation.guards
        if not self._lenient:
            raise _unavailable(f"this run needs threads or processes, and {guards.NO_LISTENER}")
        return self._isolation.guards & ~SECCOMP


class _UnconfirmedCrash(OSError):
    """A signal that a program can earn may also come from outside. An earned one comes again."""


class Pool:
    """Trusted and untrusted jobs queue apart, so slow model-written code cannot hold up ours.

    So do a shell's commands, which may only be waiting, and of which more can run at once.
    """

    def __init__(self, settings: RunnerSettings) -> None:
        self._allow_unconfined = settings.allow_unconfined
        self._queues = {trusted: FairQueue(settings.workers) for trusted in (False, True)}
        self._shell_queue = FairQueue(_COMMANDS_FOR_EACH_WORKER * settings.workers)
        self._most_idle = _IDLE_FOR_EACH_WORKER * settings.workers
        self._starting = asyncio.Lock()
        self._isolation: Isolation | None = None
        self._plans: dict[Runtime, bytes] = {}
        self._idle: list[tuple[Runtime, Worker]] = []
        self.workers: set[Worker] = set()

    async def isolation(self) -> Isolation:
        if self._isolation is None:
            async with self._starting:
                self._isolation = self._isolation or await self._test_guards()
        return self._isolation

    async def admit_untrusted(self) -> None:
        found = await self.isolation()
        if not found.confined and not self._allow_unconfined:
            raise _unavailable(found.problem)

    async def run(self, job: Job[T], trusted: bool, runtime: Runtime = _PLAIN) -> T:
        """Give `job` a worker. If that one breaks, `job` starts afresh on another."""
        if not trusted:
            await self.admit_untrusted()
        in_force = await self.isolation()
        async with (self._shell_queue if runtime.shell else self._queues[trusted]).turn():
            try:
                return await self._with_retry(job, in_force, runtime)
            except OSError as error:
                raise _outage(error) from error

    async def renew(self, runtime: Runtime) -> None:
        """Close a runtime's idle workers, so that its next run has another address layout."""
        old = [worker for each, worker in self._idle if each == runtime]
        self._idle = [pair for pair in self._idle if pair[0] != runtime]
        await asyncio.gather(*map(self._retire, old))

    async def _with_retry(self, job: Job[T], in_force: Isolation, runtime: Runtime = _PLAIN) -> T:
        try:
            return await self._attempt(job, in_force, runtime, first=True)
        except OSError:
            return await self._attempt(job, in_force, runtime, first=False)

    async def _attempt(self, job: Job[T], in_force: Isolation, runtime: Runtime, first: bool) -> T:
        worker = await self._worker_for(runtime)
        try:
            result = await job(Slot(worker, in_force, self._allow_unconfined, first))
        except _UnconfirmedCrash:
            self._idle.append((runtime, worker))
            raise
        except BaseException:
            await self._retire(worker)
            raise
        self._idle.append((runtime, worker))
        if len(self._idle) > self._most_idle:
            await self._retire(self._idle.pop(0)[1])
        return result

    async def _worker_for(self, runtime: Runtime) -> Worker:
        while idle := next((pair for pair in reversed(self._idle) if pair[0] == runtime), None):
            self._idle.remove(idle)
            if idle[1].alive:
                return idle[1]
            await self._retire(idle[1])
        if runtime not in self._plans:
            self._plans[runtime] = await asyncio.to_thread(guards.plan, runtime)
        worker = Worker(self._plans[runtime], runtime.python)
        self.workers.add(worker)
        return worker

    async def _retire(self, worker: Worker) -> None:
        if worker in self.workers:
            self.workers.remove(worker)
            await worker.aclose()

    async def _test_guards(self) -> Isolation:
        try:
            offered = (await asyncio.to_thread(guards.survey))[0]
            try:
                trespasses = await self._with_retry(partial(_probe, Limits()), offered)
                offered, more = await self._test_listener(offered)
            except ChildProcessError as error:
                # Tells missing guards from a broken sandbox.
                await self._with_retry(partial(_probe, Limits()), Isolation(0))
                return Isolation(0, offered.problem or f"its guards cannot be applied ({error})")
        except OSError as error:
            raise _outage(error) from error
        if (found := dict.fromkeys(trespasses + more)) and offered.confined:
            return Isolation(offered.guards, f"a test program could {', '.join(found)}")
        return offered

    async def _test_listener(self, offered: Isolation) -> tuple[Isolation, list[str]]:
        try:
            return offered, await self._with_retry(partial(_probe, Limits(threads=1)), offered)
        except ChildProcessError as error:
            if os.strerror(errno.EBUSY) not in str(error):
                raise
            return replace(offered, counts_threads=False), []

    async def aclose(self) -> None:
        self._idle.clear()
        await asyncio.gather(*map(self._retire, list(self.workers)))


async def _probe(limits: Limits, slot: Slot) -> list[str]:
    """What a test program gets away with. The canary is a file that exists but is not its own."""
    with tempfile.NamedTemporaryFile(prefix="forgerl-canary-") as canary:
        files, payload = {"probe.py": guards.PROBE}, json.dumps(canary.name)
        job = marshal.dumps((files, {}, "probe:trespasses", payload, 0))
        with MemoryFile(job) as source, MemoryFile() as result:
            await slot.run(INTERPRET, limits, [source.descriptor, *[result.descriptor] * 3])
            answer = result.read(MEGABYTE)
    if not answer.startswith(b'["ok"'):
        raise ChildProcessError(f"its test program failed: {answer[-200:]!r}")
    return list(json.loads(answer)[1])


def _unavailable(problem: str) -> RequestError:
    message = (
        f"This server cannot isolate model-written code: {problem}. Run it on a machine that can "
        "(`forgerl doctor` tells), or accept the risk with `forgerl serve --allow-unconfined`."
    )
    return RequestError("sandbox_unavailable", message)


def _outage(error: OSError) -> Outage:
    cause = str(error) or "its fork server stopped answering"
    message = f"The sandbox failed ({cause}). Nothing was scored: send the request again."
    return Outage("sandbox_failed", message, retry_after=1)


async def isolation(runner: Runner) -> Isolation:
    """What the sandbox's test of its own guards found."""
    return await runner.resource(Pool).isolation()


async def require_isolation(runner: Runner) -> None:
    """Raise `RequestError` now if model-written code would be refused later."""
    await runner.resource(Pool).admit_untrusted()

"""The runner's fork servers: started on demand, tested before first use, replaced when they die."""

import asyncio
import json
import marshal
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from forgerl_envs.errors import Outage, RequestError
from forgerl_envs.runner import Runner, RunnerSettings
from forgerl_envs.sandbox import guards
from forgerl_envs.sandbox.forkserver.protocol import INTERPRET, MEGABYTE, Order, Report
from forgerl_envs.sandbox.guards import Isolation
from forgerl_envs.sandbox.limits import Limits
from forgerl_envs.sandbox.worker import MemoryFile, Worker

T = TypeVar("T")


class Slot:
    """The use of one worker, under one set of guards."""

    def __init__(self, worker: Worker, guards: int) -> None:
        self._worker, self._guards = worker, guards

    async def run(self, action: int, limits: Limits, files: Sequence[int]) -> Report:
        order = Order(
            action,
            self._guards,
            limits.cpu_ms,
            limits.waiting_ms,
            limits.memory_mb * MEGABYTE,
            limits.output_kb * 1024,
            0 if action == INTERPRET else limits.disk_mb * MEGABYTE,
            limits.threads,
            limits.processes,
        )
        report = await self._worker.run(order, files)
        if report.outcome == "broken":
            raise ChildProcessError(report.detail)
        if report.outcome == "starved":
            message = "The machine is too busy to run code in good time. Send the request again."
            raise Outage("sandbox_starved", message, retry_after=5)
        return report


class Pool:
    """Trusted and untrusted jobs queue apart, so slow model-written code cannot hold up ours."""

    def __init__(self, settings: RunnerSettings) -> None:
        self._allow_unconfined = settings.allow_unconfined
        self._lanes = {trusted: asyncio.Semaphore(settings.workers) for trusted in (False, True)}
        self._starting = asyncio.Lock()
        self._isolation: Isolation | None = None
        self._plan = b""
        self._idle: list[Worker] = []
        self.workers: set[Worker] = set()

    async def isolation(self) -> Isolation:
        if self._isolation is None:
            async with self._starting:
                self._isolation = self._isolation or await self._test_guards()
        return self._isolation

    async def admit_untrusted(self) -> None:
        found = await self.isolation()
        if not found.confined and not self._allow_unconfined:
            message = (
                f"This server cannot isolate model-written code: {found.problem}. Run it on a "
                "machine that can (`forgerl doctor` tells), or accept the risk with "
                "`forgerl serve --allow-unconfined`."
            )
            raise RequestError("sandbox_unavailable", message)

    async def run(self, job: Callable[[Slot], Awaitable[T]], trusted: bool) -> T:
        """Give `job` a worker. If that one breaks, `job` starts afresh on another."""
        if not trusted:
            await self.admit_untrusted()
        in_force = (await self.isolation()).guards
        async with self._lanes[trusted]:
            try:
                return await self._with_retry(job, in_force)
            except OSError as error:
                raise _outage(error) from error

    async def _with_retry(self, job: Callable[[Slot], Awaitable[T]], in_force: int) -> T:
        try:
            return await self._attempt(job, in_force)
        except OSError:
            return await self._attempt(job, in_force)

    async def _attempt(self, job: Callable[[Slot], Awaitable[T]], in_force: int) -> T:
        while self._idle and not self._idle[-1].alive:
            await self._retire(self._idle.pop())
        worker = self._idle.pop() if self._idle else Worker(self._plan)
        self.workers.add(worker)
        try:
            result = await job(Slot(worker, in_force))
        except BaseException:
            await self._retire(worker)
            raise
        self._idle.append(worker)
        return result

    async def _retire(self, worker: Worker) -> None:
        if worker in self.workers:
            self.workers.remove(worker)
            await worker.aclose()

    async def _test_guards(self) -> Isolation:
        try:
            offered, self._plan = await asyncio.to_thread(guards.plan)
            try:
                trespasses = await self._with_retry(_probe, offered.guards)
            except ChildProcessError as error:
                await self._with_retry(_probe, 0)  # Tells missing guards from a broken sandbox.
                return Isolation(0, offered.problem or f"its guards cannot be applied ({error})")
        except OSError as error:
            raise _outage(error) from error
        if trespasses and offered.confined:
            return Isolation(offered.guards, f"a test program could {', '.join(trespasses)}")
        return offered

    async def aclose(self) -> None:
        self._idle.clear()
        await asyncio.gather(*map(self._retire, list(self.workers)))


async def _probe(slot: Slot) -> list[str]:
    """What a test program gets away with, under each of the two seccomp filters."""
    found: dict[str, None] = {}
    for limits in (Limits(), Limits(threads=1)):
        with tempfile.NamedTemporaryFile(prefix="forgerl-canary-") as canary:
            files, payload = {"probe.py": guards.PROBE}, json.dumps(canary.name)
            job = marshal.dumps((files, {}, "probe:trespasses", payload, 0))
            with MemoryFile(job) as source, MemoryFile() as result:
                await slot.run(INTERPRET, limits, [source.descriptor, *[result.descriptor] * 3])
                answer = result.read(MEGABYTE)
        if not answer.startswith(b'["ok"'):
            raise ChildProcessError(f"its test program failed: {answer[-200:]!r}")
        found |= dict.fromkeys(json.loads(answer)[1])
    return list(found)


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

"""Failures of the sandbox itself: none may become a score, and none may leave a process behind."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import RunnerSettings
from forgerl_envs.sandbox import Limits, RunCommand, RunPython
from forgerl_envs.sandbox.forkserver.census import usage_from_ps
from forgerl_envs.sandbox.pool import Pool
from support import Local, require

pytestmark = pytest.mark.usefixtures("confined")

ECHO = {"m.py": "def f(x): return x"}
NAP = {"m.py": "import time\ndef f(x): time.sleep(x); return 'woke'"}
WORK = {
    "m.py": "import time\ndef f(x):\n    while time.process_time() < x: pass\n    return 'done'"
}
AMPLE = Limits(cpu_ms=60_000)


@pytest.fixture
def player():
    player = Local(RunnerSettings(workers=1))
    yield player
    player.close()


def fork_servers(player):
    return [psutil.Process(worker.pid) for worker in player.runner.resource(Pool).workers]


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def until(condition):
    async with asyncio.timeout(60):
        while not (found := condition()):
            await asyncio.sleep(0.005)
    return found


async def started(player, effect):
    """A run in progress, and the process that it runs in."""
    await player.runner.run(RunPython(ECHO, "m:f"))
    task = asyncio.create_task(effect.perform(player.runner))
    return task, await running_child(player)


async def running_child(player):
    return (await until(lambda: [c for s in fork_servers(player) for c in s.children()]))[0]


def test_no_process_starts_before_the_first_run_or_outlives_the_runner():
    player = Local()
    assert fork_servers(player) == []
    player.run(player.runner.run(RunPython(ECHO, "m:f")))
    (server,) = fork_servers(player)
    player.close()
    assert not server.is_running()


def test_a_worker_killed_while_idle_is_replaced(player):
    for n in range(3):
        assert player.run(player.runner.run(RunPython(ECHO, "m:f", n))).value == n
        (server,) = fork_servers(player)
        server.kill()


@pytest.mark.parametrize("victim", [psutil.Process.parent, lambda child: child])
def test_a_run_killed_from_outside_starts_again(player, victim):
    async def scene():
        task, child = await started(player, RunPython(NAP, "m:f", 1, AMPLE))
        victim(child).kill()
        await until(lambda: ended(child))
        return await task

    assert player.run(scene()).value == "woke"


def test_a_run_killed_twice_is_an_outage_and_the_pool_lives_on(player):
    async def scene():
        task, first = await started(player, RunPython(NAP, "m:f", 50, AMPLE))
        first.kill()
        await until(lambda: ended(first))
        await until(lambda: [s for s in fork_servers(player) if s.children()])
        (await running_child(player)).kill()
        await task

    with pytest.raises(Outage, match="killed from outside"):
        player.run(scene())
    assert player.run(player.runner.run(RunPython(ECHO, "m:f", 7))).value == 7


def test_a_sandbox_that_cannot_start_is_an_outage(player, monkeypatch):
    with monkeypatch.context() as broken, pytest.raises(Outage) as raised:
        broken.setattr(sys, "executable", "/bin/false")
        player.run(player.runner.run(RunPython(ECHO, "m:f", 1)))
    assert (raised.value.code, raised.value.status) == ("sandbox_failed", 503)
    assert player.run(player.runner.run(RunPython(ECHO, "m:f", 1))).value == 1


def test_a_program_that_is_not_there_is_an_outage(player):
    with pytest.raises(Outage, match="No such file"):
        player.run(player.runner.run(RunCommand(["/no/such/program"])))


def test_time_without_a_core_does_not_count_against_a_program(player):
    async def scene():
        task, child = await started(player, RunPython(WORK, "m:f", 0.3, Limits(cpu_ms=500)))
        child.suspend()
        await asyncio.sleep(1.2)
        child.resume()
        return await task

    assert player.run(scene()).value == "done"


def test_a_starved_machine_is_an_outage_and_never_a_time_out(player):
    player.run(player.runner.run(RunPython(ECHO, "m:f")))
    (server,) = fork_servers(player)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
        try:
            for process in (server, psutil.Process(hog.pid)):
                process.cpu_affinity([min(os.sched_getaffinity(0))])
            effect = RunPython(WORK, "m:f", 60, Limits(cpu_ms=60_000, patience_ms=300))
            with pytest.raises(Outage) as raised:
                player.run(player.runner.run(effect))
        finally:
            hog.kill()
    assert raised.value.code == "sandbox_starved"


def test_slow_untrusted_code_holds_up_neither_trusted_runs_nor_the_event_loop(player):
    async def scene():
        task, child = await started(player, RunPython(NAP, "m:f", 50, AMPLE))
        assert (await player.runner.run(RunPython(ECHO, "m:f", 5, trusted=True))).value == 5
        assert not task.done()
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        return child

    assert ended(player.run(scene()))


def test_workers_and_their_children_die_with_a_server_killed_outright(player):
    script = f"""
import asyncio
from forgerl_envs.core.runner import Runner
from forgerl_envs.sandbox import *
async def main(runner):
    await isolation(runner)
    print(flush=True)
    await runner.run(RunPython({NAP!r}, "m:f", 500, Limits(cpu_ms=600_000)))
asyncio.run(main(Runner()))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            offspring = lambda: psutil.Process(server.pid).children(recursive=True)  # noqa: E731
            player.run(until(lambda: len(offspring()) == 2))
            family = offspring()
        finally:
            server.kill()
    assert player.run(until(lambda: all(map(ended, family))))


def test_a_fork_server_never_holds_a_job_a_result_or_a_key(player, monkeypatch):
    monkeypatch.setenv("FORGERL_LLM_KEY", "secret-key")
    files = {"m.py": "def f(x): print('secret' + '-output'); return x + '-result'  # secret-source"}
    for trusted in (False, True):
        run = player.run(player.runner.run(RunPython(files, "m:f", "secret", trusted=trusted)))
        assert run.value == "secret-result"
    proc = Path("/proc", str(fork_servers(player)[0].pid))
    memory = b""
    with (proc / "mem").open("rb", buffering=0) as file:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", (proc / "maps").read_text(), re.M):
            file.seek(int(start, 16))
            memory += file.read(int(end, 16) - int(start, 16))
    assert b"PYTHONHASHSEED" in memory
    assert not re.search(rb"secret-(key|source|result|output)", memory)


WITHOUT = """
import asyncio, errno, json, sys
import pyseccomp as seccomp

# From here on, this process and its children live on a kernel that lacks, or fakes, one call.
lacking = seccomp.SyscallFilter(seccomp.ALLOW)
lacking.add_rule(seccomp.ERRNO(int(sys.argv[2])), sys.argv[1])
lacking.load()

from forgerl_envs import RequestError, sandbox
from forgerl_envs.catalog.registry import start
from forgerl_envs.core.runner import Runner, RunnerSettings

async def main():
    echo = {"m.py": "def f(x): return x"}
    async with Runner() as runner:
        ours = await runner.run(sandbox.RunPython(echo, "m:f", 1, trusted=True))
        seen = {"trusted": ours.value}
        for name, work in {
            "untrusted": runner.run(sandbox.RunPython(echo, "m:f", 1)),
            "reset": start(runner, "code_puzzle", seed=1),
        }.items():
            try:
                await work
            except RequestError as error:
                seen[name] = [error.code, error.message]
    async with Runner(RunnerSettings(allow_unconfined=True)) as runner:
        episode = await start(runner, "code_puzzle", seed=1)
        seen["opted in"] = (await episode.step(await episode.best_reply(runner), runner)).success
    print(json.dumps(seen))

asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        ("landlock_create_ruleset", 38, "no Landlock"),
        ("landlock_restrict_self", 0, "could read a file, write a file"),
        ("seccomp", 1, "seccomp"),
    ],
)
def test_without_a_guard_untrusted_code_is_refused_unless_allowed(call, error, cause):
    done = subprocess.run([sys.executable, "-c", WITHOUT, call, str(error)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    seen = json.loads(done.stdout)
    assert seen["trusted"] == 1 and seen["opted in"] is True
    assert seen["untrusted"] == seen["reset"]
    code, message = seen["reset"]
    assert code == "sandbox_unavailable" and cause in message and "--allow-unconfined" in message


def test_ps_tells_a_sleeping_program_from_a_working_one(player):
    require(Path("/bin/ps").exists(), "ps is not installed")
    for code, busy in (("import time; time.sleep(60)", False), ("while True: pass", True)):
        with subprocess.Popen([sys.executable, "-S", "-c", code], process_group=0) as program:
            try:
                player.run(until(lambda busy=busy: usage_from_ps(program.pid).busy is busy))
                assert usage_from_ps(program.pid).memory_bytes > 0
            finally:
                program.kill()

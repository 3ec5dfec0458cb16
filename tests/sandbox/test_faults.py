"""A fault of the machine is run again or is an outage. It is never a score, and never cached."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from forgerl_envs import sandbox
from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.runner import CALLER, Effects, RunnerSettings
from forgerl_envs.sandbox import Limits, RunPython, guards
from forgerl_envs.sandbox.pool import Pool
from forgerl_envs.sandbox.runtime import Interpreter
from support import Local, require

pytestmark = pytest.mark.usefixtures("confined")

NAP = {"m.py": "import time\ndef f(x): time.sleep(x); return 'woke'"}
RIGHT = {"main.rs": 'fn main() { println!("42") }'}


@pytest.fixture(scope="module")
def player():
    with closing(Local(RunnerSettings(workers=1))) as player:
        player.run(sandbox.isolation(player.runner))
        yield player


async def descendant(runner, wanted):
    async with asyncio.timeout(60):
        while True:
            for worker in runner.resource(Pool).workers:
                for process in psutil.Process(worker.pid).children(recursive=True):
                    if wanted(process):
                        return process
            await asyncio.sleep(0.005)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGSEGV"])
def test_a_run_that_gets_a_signal_from_outside_starts_again(player, name):
    async def scene():
        task = asyncio.create_task(RunPython(NAP, "m:f", 1).perform(player.runner))
        child = await descendant(player.runner, lambda process: process.status() == "sleeping")
        child.send_signal(signal.Signals[name])
        return await task

    assert player.run(scene()).value == "woke"


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("signal.setitimer(0, 0.001); signal.pause()", "crashed"),
        ("os.abort()", "crashed"),
        ("os.kill(os.getpid(), signal.SIGTERM)", "error"),
    ],
)
def test_a_program_that_signals_itself_is_scored(player, code, status):
    files = {"m.py": f"import os, signal\ndef f(x): {code}"}
    assert player.run(player.runner.run(RunPython(files, "m:f"))).status == status


@pytest.mark.parametrize("kills", [1, 2])
def test_a_killed_linker_is_never_a_compile_error(tmp_path, monkeypatch, kills):
    require(shutil.which("rustc"), "rustc is not installed")
    # The program with the marker waits to be killed for as long as the flag is there.
    wait = f"if [ -e marker ] && [ -e {tmp_path}/flag ]; then exec sleep 15; fi"
    script = f'PATH=/usr/bin:/bin\n{wait}\nexec {shutil.which("cc")} "$@"'
    put_on_path(tmp_path, monkeypatch, "cc", script)
    (tmp_path / "flag").touch()

    def compile_():
        return sandbox.compile_rust(Effects(player.runner), {**RIGHT, "marker": ""})

    async def scene():
        task, killed = asyncio.create_task(compile_()), set()
        while len(killed) < kills:
            waiting = await descendant(player.runner, lambda p: p not in killed and is_sleep(p))
            killed.add(waiting)
            if len(killed) == kills:
                (tmp_path / "flag").unlink()
            waiting.kill()
        return await task

    with closing(Local()) as player:
        if kills == 2:
            with pytest.raises(Outage, match="killed from outside"):
                player.run(scene())
        assert player.run(scene() if kills == 1 else compile_()).status == "ok"


def put_on_path(folder, monkeypatch, name, script):
    program = folder / "bin" / name
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\n{script}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return program


@pytest.mark.parametrize("tool", ["node", "rustc"])
@pytest.mark.parametrize("end", ["kill -KILL $$", "kill -TERM $$", "exit 137"])
def test_a_killed_version_check_is_not_a_missing_tool(tmp_path, monkeypatch, tool, end):
    require(shutil.which(tool), f"{tool} is not installed")
    wrapper = put_on_path(tmp_path, monkeypatch, tool, end)
    with closing(Local()) as player:
        with pytest.raises(Outage, match="it was killed"):
            player.run(sandbox.toolchain(player.runner, tool))
        wrapper.unlink()
        assert player.run(sandbox.toolchain(player.runner, tool)).version


def test_a_tool_that_fails_by_itself_is_a_missing_tool(tmp_path, monkeypatch):
    put_on_path(tmp_path, monkeypatch, "node", "echo no libnode >&2; exit 127")
    with closing(Local()) as player, pytest.raises(RequestError, match="no libnode"):
        player.run(sandbox.toolchain(player.runner, "node"))


def test_a_killed_interpreter_check_is_not_a_missing_python(tmp_path, monkeypatch):
    python = put_on_path(tmp_path, monkeypatch, "killed-python", "kill -KILL $$")
    with pytest.raises(Outage, match="it was killed"):
        Interpreter(str(python))


def test_a_linker_killed_in_the_first_check_is_not_a_missing_tool(tmp_path, monkeypatch):
    require(shutil.which("rustc"), "rustc is not installed")
    put_on_path(tmp_path, monkeypatch, "cc", "exec sleep 15")

    async def scene():
        await sandbox.isolation(player.runner)
        task = asyncio.create_task(sandbox.toolchain(player.runner, "rustc"))
        (await descendant(player.runner, is_sleep)).kill()
        return await task

    with closing(Local()) as player, pytest.raises(Outage, match="did not finish"):
        player.run(scene())


def test_a_killed_test_of_the_guards_does_not_count_as_missing_guards(monkeypatch):
    async def scene():
        task, killed = asyncio.create_task(sandbox.isolation(player.runner)), set()
        for _ in range(2):
            probe = await descendant(player.runner, lambda process: process not in killed)
            await asyncio.sleep(0.3)
            killed.add(probe)
            probe.kill()
        return await task

    with closing(Local()) as player:
        with monkeypatch.context() as patch:
            patch.setattr(guards, "PROBE", f"import time; time.sleep(2)\n{guards.PROBE}")
            with pytest.raises(Outage, match="killed from outside"):
                player.run(scene())
        assert player.run(sandbox.isolation(player.runner)).confined


def is_sleep(process):
    try:
        return process.name() == "sleep"
    except psutil.NoSuchProcess:
        return False


FULL_DISK = """
import asyncio, json, os, sys
from forgerl_envs import sandbox
from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import Effects, Runner

async def main(filler):
    seen = []
    async with Runner() as runner:
        await sandbox.toolchain(runner, "rustc")
        for free in (8_000, 30_000, None):
            with open(filler, "wb") as file:
                disk = os.statvfs(filler)
                file.write(bytes(disk.f_bavail * disk.f_frsize - free if free else 0))
            try:
                compiled = await sandbox.compile_rust(Effects(runner), json.loads(sys.argv[1]))
                seen.append(compiled.status)
            except Outage as error:
                seen.append(error.message)
    print(json.dumps(seen))

asyncio.run(main(os.environ["TMPDIR"] + "/filler"))
"""


def test_a_full_temporary_folder_is_an_outage_that_leaves_nothing_in_the_cache(tmp_path):
    require(shutil.which("rustc"), "rustc is not installed")
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=24m none "$0" && exec "$@"']
    if subprocess.run([*mount, tmp_path, "true"], capture_output=True).returncode:
        pytest.skip("This machine does not let a test mount a small file system.")
    large = {"main.rs": 'static A: [u8; 99999] = [7; 99999]; fn main() { println!("{:?}", A) }'}
    command = [*mount, tmp_path, sys.executable, "-c", FULL_DISK, json.dumps(large)]
    done = subprocess.run(command, capture_output=True, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert done.returncode == 0, done.stderr.decode()
    *full, freed = json.loads(done.stdout)
    assert all("is full" in message for message in full) and freed == "ok"


def test_a_caller_does_not_wait_for_the_queue_of_another(player):
    finished = []

    async def run(who, files, payload):
        CALLER.set(who)
        await RunPython(files, "m:f", payload, Limits(cpu_ms=50)).perform(player.runner)
        finished.append(who)

    async def scene():
        endless = {"m.py": "def f(x):\n    while True: pass"}
        queued = [asyncio.create_task(run("greedy", endless, n)) for n in range(48)]
        await asyncio.create_task(run("modest", NAP, 0))
        for task in queued:
            task.cancel()
        await asyncio.gather(*queued, return_exceptions=True)
        await run("later", NAP, 0)

    player.run(scene())
    assert finished.index("modest") <= 2 and finished[-1] == "later"


LISTENER_TAKEN = """
import asyncio, json, os
from forgerl_envs import RequestError, sandbox
from forgerl_envs.catalog.registry import start
from forgerl_envs.core.runner import Runner
import pyseccomp as seccomp

holder = seccomp.SyscallFilter(seccomp.ALLOW)
holder.add_rule(seccomp.NOTIFY, "acct")
holder.load()

async def main():
    async with Runner() as runner:
        found = await sandbox.isolation(runner)
        episode = await start(runner, "code_puzzle", seed=1)
        won = (await episode.step(await episode.best_reply(runner), runner)).success
        spy = {"m.py": "def f(x): return open('/etc/passwd').read()"}
        read = await runner.run(sandbox.RunPython(spy, "m:f"))
        try:
            await runner.run(sandbox.RunPython(spy, "m:f", 0, sandbox.Limits(threads=1)))
        except RequestError as error:
            print(json.dumps([found.confined, found.describe(), won, read.error, error.message]))

asyncio.run(main())
"""


def test_python_stays_confined_where_the_seccomp_listener_is_taken():
    done = subprocess.run([sys.executable, "-c", LISTENER_TAKEN], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    confined, description, won, error, refusal = json.loads(done.stdout)
    assert confined and won and "PermissionError" in error
    assert "WSL2" in description and "needs threads" in refusal

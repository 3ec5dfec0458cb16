"""A command that misbehaves is a result that says so, and touches nothing but its own files."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import replace

import psutil
import pytest

from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import RunnerSettings
from forgerl_envs.sandbox import scratch
from forgerl_envs.sandbox.pool import Pool
from forgerl_envs.sandbox.shell import Install, RunShell, Source, inotify, project_tree
from forgerl_envs.sandbox.shell.command import LIMITS
from forgerl_envs.sandbox.shell.files import Entry
from support import Local

pytestmark = pytest.mark.usefixtures("confined")

FILES = {"app/code.py": b"X = '/tmp/mine'\n", "notes": b"kept\n"}
SOURCE = Source("shell tests", Install(), lambda: project_tree(FILES))
ROOMY = replace(LIMITS, disk_mb=4, output_kb=1024)
TIGHT = {"time limit": replace(ROOMY, cpu_ms=300), "memory": replace(ROOMY, memory_mb=64)}


def run(local, command, limits=ROOMY, **options):
    return local.run(local.runner.run(RunShell(command, SOURCE, limits=limits, **options)))


BAD = {
    "sleeps": ("sleep 999", 124, "time limit"),
    "spins": ("while :; do :; done", 124, "time limit"),
    "stops itself": ("kill -STOP $$", 124, "time limit"),
    "floods": ("yes", 141, "output was closed"),
    "fills the disk": (
        "for n in {1..99}; do head -c 1M /dev/zero > $n; sleep .02; done",
        137,
        "were undone",
    ),
    "leaves too much": ("seq 600000 > big; seq 9000 > /tmp/big", 0, "too large to keep"),
    "forks": ("f() { f | f & }; f; sleep 999", 137, "64 processes"),
    "takes memory": (
        "for n in 1 2 3; do (x=$(yes | head -c 12M); sleep 999; :) & done; wait",
        137,
        "memory",
    ),
    "leaves a process": ("set -m; (trap '' HUP TERM; sleep 999) &", 0, "background process"),
    "links out": ("ln -s /etc out; ln -s ../.. up; cat out/passwd", 1, "leads out"),
    "nests folders": ("mkdir -p /tmp/$(printf 'a/%.0s' {1..99})", 0, "too deep"),
    "kills itself": ("kill -9 0", 137, ""),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_command_ends_with_a_message_and_leaves_nothing(local, name):
    command, code, message = BAD[name]
    ran = run(local, command, TIGHT.get(message, ROOMY), room=2**20)
    assert (ran.code, message in ran.output, len(ran.output) < 11_000) == (code, True, True), (
        ran.output
    )
    workers = local.runner.resource(Pool).workers
    assert not any(psutil.Process(worker.pid).children() for worker in workers)
    assert run(local, "find . /tmp ! -type d; cat notes").output.split()[2:] == ["kept"]


def test_a_stopped_command_keeps_its_output_and_its_files(local):
    ran = run(local, "echo begun; echo 1 > made; sleep 999", replace(ROOMY, cpu_ms=600))
    assert ran.output.startswith("begun\n") and ran.changed == {"testbed/made": Entry(b"1\n")}


def test_a_command_that_hangs_holds_up_no_other():
    async def race(runner):
        hanging = asyncio.ensure_future(runner.run(RunShell("sleep 999", SOURCE)))
        await asyncio.sleep(0)
        quick = await runner.run(RunShell("cat notes", SOURCE))
        hanging.cancel()
        return quick.output, await asyncio.gather(hanging, return_exceptions=True)

    with closing(Local(RunnerSettings(workers=1))) as player:
        output, (ended,) = player.run(race(player.runner))
    assert output == "kept\n" and isinstance(ended, asyncio.CancelledError)


def test_it_reaches_no_other_process_or_file(local, tmp_path):
    (private := tmp_path / "private").write_text("secret")
    private.chmod(0o600)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        attempts = [
            *(f"kill -0 {target}" for target in (other.pid, "$PPID", f"-{os.getpgrp()}")),
            *(f"cat /proc/{other.pid}/{part}" for part in ("environ", "cmdline", "mem")),
            f"echo > /proc/{other.pid}/fd/0",
            *(
                'cat "$P"',
                'echo >> "$P"',
                'chmod 777 "$P"',
                'touch "$P"',
                'ln "$P" hard',
                'rm -f "$P"',
            ),
            'ln -s "$P" soft; chmod 777 soft',
            *("ls ..", "ls ../../..", "touch ../new", 'touch "$VIRTUAL_ENV/new"', "setsid -w true"),
            "python -c 'import socket; socket.socket()'",
        ]
        script = "\n".join(f"({each}) &> /dev/null && echo {n}" for n, each in enumerate(attempts))
        ran = run(local, f"{script}\nrm soft", variables={"P": str(private)})
        other.stdin.write(b"\n")
    assert [attempts[int(n)] for n in ran.output.split()] == []
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("secret", 0o600)


TERMINALS = """python - <<'END'
import os, subprocess, tty
for _ in range(40):
    master, slave = os.openpty()
    tty.setraw(slave)
    subprocess.run(["bash", "-c", "test -t 1 && ls /dev/fd"], stdout=slave, check=True)
    said = os.read(master, 1)
    os.close(master), os.close(slave)
print(said)
try:
    for count in range(40):
        os.openpty()
except OSError:
    print(count)
END"""


def test_it_can_use_any_number_of_terminals_in_turn_and_sixteen_at_once(local):
    assert run(local, TERMINALS).output == "b'0'\n16\n"


def test_it_cannot_open_another_terminal_even_by_the_name_that_its_own_had(local):
    master, slave = os.openpty()
    own = "import os; m, s = os.openpty(); name = os.ttyname(s); os.close(m); os.close(s)"
    opening = "import ctypes; print(ctypes.CDLL(None).open(name.encode(), 2))"
    scripts = f"name = {os.ttyname(slave)!r}", own
    ran = run(local, "\n".join(f'python -c "{script}; {opening}"' for script in scripts))
    os.close(master), os.close(slave)
    assert ran.output == "-1\n-1\n"


def test_a_path_in_tmp_that_the_project_holds_as_text_can_be_searched_for(local):
    assert run(local, "grep -c '/tmp/mine' app/code.py").output == "1\n"


def test_changes_are_found_where_inotify_is_used_up(monkeypatch):
    monkeypatch.setattr(inotify, "_libc", None)
    with closing(Local()) as player:
        ran = run(player, "rm -r app; echo 1 > /tmp/new")
        assert run(player, "ls app /tmp").output == "/tmp:\n\napp:\ncode.py\n"
    gone = {"testbed/app": None, "testbed/app/code.py": None}
    assert ran.changed == {**gone, "tmp/new": Entry(b"1\n")}


def test_a_folder_that_something_else_cleaned_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with closing(Local()) as player:
        run(player, "true")
        next(tmp_path.glob("*/*/files/testbed/notes")).unlink()
        assert run(player, "cat notes").output == "kept\n"
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_is_an_error(local, monkeypatch):
    monkeypatch.setattr(scratch, "_ROOM_MB", 2**40)
    with pytest.raises(Outage, match="is full"):
        run(local, "echo > new", replace(ROOMY, disk_mb=2**30))


def test_a_command_whose_worker_is_killed_starts_again_from_the_same_files():
    async def kill_once(player):
        while not (sleeping := sleepers(player)):
            await asyncio.sleep(0.01)
        for worker in player.runner.resource(Pool).workers:
            os.kill(worker.pid, signal.SIGKILL)
        return sleeping

    def sleepers(player):
        workers = player.runner.resource(Pool).workers
        found = (p for w in workers for p in psutil.Process(w.pid).children(recursive=True))
        return [process for process in found if process.name() == "sleep"]

    async def both(player):
        job = RunShell("echo more >> notes; timeout 9 sleep 1; cat notes", SOURCE)
        return await asyncio.gather(player.runner.run(job), kill_once(player))

    with closing(Local()) as player:
        run(player, "true")
        ran, first = player.run(both(player))
    assert (ran.code, ran.output) == (0, "kept\nmore\n")
    assert not any(p.is_running() and p.status() != "zombie" for p in first)

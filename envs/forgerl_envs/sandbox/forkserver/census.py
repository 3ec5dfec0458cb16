"""What a running job uses, seen from outside."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PROC = Path("/proc")
# Running or wanting a core; waiting for a disk (D, or U on macOS); stopped from outside.
_BUSY_STATES = "RDUT"
_MS_PER_TICK = 1000 / os.sysconf("SC_CLK_TCK")
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_BLOCK_BYTES = 4096
_MAX_DEPTH = 40
_FOLDER_ONLY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Usage(NamedTuple):
    cpu_ms: float
    memory_bytes: int
    busy: bool
    """False if every thread sleeps or is blocked, so that a faster machine would not help."""
    members: tuple[int, ...] = ()


def usage(leader: int, alone: bool, may_stop: bool = False) -> Usage:
    """Of a process group or session. If the leader is `alone`, there is no need to search.

    If the job `may_stop` its own processes, a stopped one counts as asleep.
    """
    if not (_PROC / "self/stat").exists():
        return usage_from_ps(leader)
    ticks, pages, busy, members = 0, 0, False, []
    states = _BUSY_STATES.replace("T", "") if may_stop else _BUSY_STATES
    for folder in [_PROC / str(leader)] if alone else _candidates():
        with suppress(OSError, IndexError):  # It ended as we looked.
            fields = _status(folder)
            if leader in (int(fields[2]), int(fields[3])):
                members.append(int(folder.name))
                ticks += sum(map(int, fields[11:15]))
                pages += int(fields[21])
                threads = (folder / "task").iterdir()
                busy = busy or any(_status(thread)[0] in states for thread in threads)
    return Usage(ticks * _MS_PER_TICK, pages * _PAGE_BYTES, busy, tuple(members))


def _candidates() -> Iterator[Path]:
    """The fork server adopts orphans, so a job's processes all descend from it."""
    me = _PROC / str(os.getpid())
    if not (me / "task" / me.name / "children").exists():  # The kernel was built without it.
        return _PROC.glob("[0-9]*")
    return _descendants(me)


def _descendants(process: Path) -> Iterator[Path]:
    waiting = [process]
    while waiting:
        with suppress(OSError):
            for thread in (waiting.pop() / "task").iterdir():
                children = [_PROC / child for child in (thread / "children").read_text().split()]
                waiting += children
                yield from children


def in_session(leader: int) -> list[int]:
    """Found among all processes, so that it works after their fork server has died."""
    found = []
    for folder in _PROC.glob("[0-9]*"):
        with suppress(OSError):
            found += [int(folder.name)] * (os.getsid(int(folder.name)) == leader)
    return found


def _status(folder: Path) -> list[str]:
    """The fields of proc_pid_stat(5), from the state on."""
    return (folder / "stat").read_bytes().rpartition(b")")[2].decode().split()


def usage_from_ps(leader: int) -> Usage:
    """For systems with no /proc, such as macOS."""
    columns = [part for name in ("pgid", "state", "rss", "time") for part in ("-o", f"{name}=")]
    table = subprocess.run(["/bin/ps", "-A", *columns], capture_output=True, text=True).stdout
    rows = [row for row in map(str.split, table.splitlines()) if row[0] == str(leader)]
    seconds = sum(
        float(part) * 60**place
        for row in rows
        for place, part in enumerate(reversed(row[3].split(":")))
    )
    busy = any(row[1][0] in _BUSY_STATES for row in rows)
    return Usage(seconds * 1000, sum(int(row[2]) for row in rows) * 1024, busy)


def disk_bytes(folder: int, members: tuple[int, ...] = ()) -> float:
    """The size of a folder and of the deleted files that `members` hold open.

    A folder that hides its contents, by permissions or by depth, counts as boundless.
    """
    try:
        total = sum(_sizes(folder, _MAX_DEPTH))
    except (PermissionError, RecursionError):
        return float("inf")
    for member in members:
        with suppress(OSError):
            device = os.fstat(folder).st_dev
            held = (path.stat() for path in (_PROC / str(member) / "fd").iterdir())
            deleted = {f.st_ino: f.st_size for f in held if f.st_dev == device and not f.st_nlink}
            total += sum(deleted.values())
    return total


def _sizes(folder: int, depth: int) -> Iterator[int]:
    if not depth:
        raise RecursionError
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError, NotADirectoryError):
                yield max(entry.stat(follow_symlinks=False).st_size, _BLOCK_BYTES)
                if entry.is_dir(follow_symlinks=False):
                    inner = os.open(entry.name, _FOLDER_ONLY, dir_fd=folder)
                    try:
                        yield from _sizes(inner, depth - 1)
                    finally:
                        os.close(inner)

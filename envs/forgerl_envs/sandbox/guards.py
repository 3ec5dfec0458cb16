"""Which guards this machine has, and a program that tries to get past them."""

import marshal
import os
import platform
from dataclasses import dataclass
from functools import cache

from forgerl_envs.sandbox import paths, syscalls
from forgerl_envs.sandbox.forkserver import kernel
from forgerl_envs.sandbox.forkserver.protocol import LANDLOCK, SECCOMP

ALL_GUARDS = LANDLOCK | SECCOMP

PROBE = """
import os, resource, socket

def trespasses(canary):
    attempts = {
        "read a file": lambda: open(canary).close(),
        "write a file": lambda: open(canary, "a").close(),
        "open a socket": socket.socket,
        "signal a process": lambda: os.kill(os.getppid(), 0),
        "start a process": lambda: os.fork() or os._exit(0),
        "change its limits": lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
    }
    succeeded = []
    for name, attempt in attempts.items():
        try:
            attempt()
        except (OSError, ValueError):
            continue
        succeeded.append(name)
    return succeeded
"""


@dataclass(frozen=True, slots=True)
class Isolation:
    """`problem` is empty if every guard is in force, and otherwise says what is missing."""

    guards: int
    problem: str = ""

    @property
    def confined(self) -> bool:
        return not self.problem

    def describe(self) -> str:
        version = kernel.landlock_version()
        return self.problem or f"Landlock (ABI {version}), seccomp and resource limits"


@cache
def _survey() -> tuple[Isolation, dict[bool, bytes]]:
    if not kernel.LINUX or platform.machine() not in ("x86_64", "aarch64"):
        here = f"{platform.system()} on {platform.machine()}"
        return Isolation(0, f"confinement needs Linux on x86-64 or arm64, and this is {here}"), {}
    landlock = LANDLOCK if kernel.landlock_version() else 0
    try:
        filters = {listens: syscalls.compile_filter(listens) for listens in (False, True)}
    except (ImportError, RuntimeError, OSError) as error:
        problem = f"libseccomp 2.5 or later cannot be used ({error}); install libseccomp2"
        return Isolation(landlock, problem), {}
    problem = "" if landlock else "the kernel offers no Landlock (Linux 5.13 or later, enabled)"
    return Isolation(landlock | SECCOMP, problem), filters


def plan() -> tuple[Isolation, bytes]:
    """The guards that seem to be there, and what a fork server needs to apply them. It blocks."""
    offered, filters = _survey()
    return offered, marshal.dumps(
        {"parent": os.getpid(), "rules": paths.rules(), "filters": filters}
    )

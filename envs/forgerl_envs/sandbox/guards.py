"""Which guards this machine has, and a program that tries to get past them."""

import marshal
import os
import platform
from dataclasses import dataclass
from functools import cache

from forgerl_envs.sandbox import paths, syscalls
from forgerl_envs.sandbox.forkserver import kernel
from forgerl_envs.sandbox.forkserver.protocol import LANDLOCK, SECCOMP
from forgerl_envs.sandbox.runtime import Runtime

ALL_GUARDS = LANDLOCK | SECCOMP
NO_LISTENER = (
    "another program holds the seccomp listener that counts threads and processes, as on WSL2 "
    "with mirrored networking"
)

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
    counts_threads: bool = True
    """False where the seccomp listener is taken, as on WSL2. A run is then held to one thread."""

    @property
    def confined(self) -> bool:
        return not self.problem

    def describe(self) -> str:
        version = kernel.landlock_version()
        limit = "" if self.counts_threads else f". Only for Python with one thread: {NO_LISTENER}"
        return self.problem or f"Landlock (ABI {version}), seccomp and resource limits{limit}"


@cache
def survey() -> tuple[Isolation, dict[tuple[bool, bool], bytes]]:
    """The guards that seem to be there, and the seccomp filters. It blocks.

    A filter is found by whether it listens, and whether it is for a session.
    """
    if not kernel.LINUX or platform.machine() not in ("x86_64", "aarch64"):
        here = f"{platform.system()} on {platform.machine()}"
        return Isolation(0, f"confinement needs Linux on x86-64 or arm64, and this is {here}"), {}
    landlock = LANDLOCK if kernel.landlock_version() else 0
    try:
        filters = {
            (listens, session): syscalls.compile_filter(listens, session=session)
            for listens, session in ((False, False), (True, False), (True, True))
        }
    except (ImportError, RuntimeError, OSError) as error:
        problem = f"libseccomp 2.5 or later cannot be used ({error}); install libseccomp2"
        return Isolation(landlock, problem), {}
    problem = "" if landlock else "the kernel offers no Landlock (Linux 5.13 or later, enabled)"
    return Isolation(landlock | SECCOMP, problem), filters


def plan(runtime: Runtime) -> bytes:
    """What a fork server needs to warm up and to apply the guards. It blocks."""
    guards = {"rules": paths.rules((), runtime), "filters": survey()[1]}
    imports = {"sites": runtime.sites, "preload": runtime.preload, "driver": runtime.driver}
    return marshal.dumps({"parent": os.getpid(), "shell": runtime.shell, **guards, **imports}, 4)

"""The fork server's life: warm up, then take orders until the pool hangs up or dies."""

import gc
import marshal
import os
import random
import resource
import select
import signal
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import interpret, kernel, packages
from .child import MAX_OPEN_FILES, Nursery, limit
from .protocol import MAX_DESCRIPTORS, ORDER_SIZE, Order, Report
from .watch import Lines, Watch

PRELOADED = """
    __future__ _strptime array ast base64 bisect collections contextlib copy dataclasses datetime
    decimal enum fractions functools hashlib heapq hmac http itertools json math operator re secrets
    sqlite3 string textwrap threading time typing unicodedata urllib.parse uuid
""".split()  # noqa: SIM905
_STACK_BYTES = 8 * 2**20


def main() -> None:
    """Standard input holds the plan, and standard output is a socket to the pool."""
    plan = marshal.loads(sys.stdin.buffer.read())
    os.dup2(0, 3)  # Taken, so that no descriptor of ours has a number that a child assigns.
    pool = socket.socket(fileno=os.dup(1))
    os.dup2(2, 1)
    if not plan["shell"]:
        _preload(plan)
    _warm_up()
    heard, said = socket.socketpair(type=socket.SOCK_DGRAM)
    lines = Lines(pool, heard, _child_exits(), plan["parent"])
    nursery = Nursery(plan, said)
    gc.collect()
    gc.freeze()  # A collection in a child would otherwise copy every page that we own.
    with suppress(ConnectionError):
        pool.sendall(Report("started").pack())
        while os.getppid() == lines.parent:
            if select.select([pool], [], [], 1.0)[0]:
                _serve(lines, nursery)


def _serve(lines: Lines, nursery: Nursery) -> None:
    message, files, _, _ = socket.recv_fds(lines.pool, ORDER_SIZE, MAX_DESCRIPTORS)
    if not message:
        raise SystemExit
    order = Order.unpack(message)
    for file in files:
        os.set_inheritable(file, False)
    watch = Watch(lines, order, files)  # Now, as each page written beside a child is copied.
    child = kernel.fork()
    if not child:
        nursery.become(order, files)
    if order.processes:
        lines.pool.sendall(Report("started", child).pack())
    report = watch.report(child)
    for file in files:
        os.close(file)
    lines.pool.sendall(report.pack())


def _preload(plan: Mapping[str, Any]) -> None:
    packages.expose(plan["sites"])
    for name in (*PRELOADED, *plan["preload"]):
        with suppress(Exception):  # A job that needs it will say why it fails.
            __import__(name)
    interpret.call("json:dumps", "[]")
    if plan["driver"]:
        sys.path.append(str(Path(plan["driver"]).parent))
        driver = __import__(Path(plan["driver"]).name)
        sys.path.pop()
        driver.warm_up()


def _warm_up() -> None:
    """Set all that children inherit, so that it is the same on every machine and run."""
    random.seed(0)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # As an exception, it would pass for the job's.
    os.umask(0o077)
    limit(resource.RLIMIT_CORE, 0)
    limit(resource.RLIMIT_STACK, _STACK_BYTES)
    limit(resource.RLIMIT_NOFILE, MAX_OPEN_FILES)
    if kernel.LINUX:
        kernel.renounce_privileges()
        with suppress(OSError):  # Emulators lack it; then init reaps them.
            kernel.adopt_orphans()


def _child_exits() -> int:
    exits, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.signal(signal.SIGCHLD, lambda number, frame: None)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    return exits

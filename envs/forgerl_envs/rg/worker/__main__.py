"""A worker: takes jobs from a socket, one at a time, until the server goes."""

import contextlib
import json
import os
import resource
import socket
import sys
import threading
import time
import traceback
import warnings
from typing import Any

from forgerl_envs.core.errors import RequestError
from forgerl_envs.rg import limits
from forgerl_envs.rg.frames import HEADER, pack
from forgerl_envs.rg.worker import library
from forgerl_envs.rg.worker.tasks import JOBS, Order

RETIRE_AT_BYTES = 2**30


def serve(connection: socket.socket) -> None:
    stream = connection.makefile("rb")
    while header := stream.read(HEADER.size):
        text_size, item_size = HEADER.unpack(header)
        job, item = json.loads(stream.read(text_size)), stream.read(item_size)
        started = time.process_time()
        reply, item = perform(job, item)
        reply["cpu"] = time.process_time() - started
        # Work that was cut short may have left the library's caches half made.
        reply["retire"] = limits.was_reached() or _resident_bytes() > RETIRE_AT_BYTES
        connection.sendall(pack(reply, item))


def perform(job: dict[str, Any], item: bytes) -> tuple[dict[str, Any], bytes]:
    name = job.pop("job")
    try:
        task, level, config, version = map(job.pop, ("task", "level", "config", "version"))
        order = Order(task, level, config, item, version)
        return JOBS[name](order, **job)
    except RequestError as error:
        return {"refused": error.message}, b""
    except limits.TooCostly:
        return {"failed": f"the {name} job reached its CPU or memory limit."}, b""
    except Exception as error:
        traceback.print_exc()
        return {"failed": f"the {name} job raised {type(error).__name__}: {error!s:.200}"}, b""


def _resident_bytes() -> int:
    # On Linux `ru_maxrss` starts at the parent's size, which may be a trainer's.
    with contextlib.suppress(OSError), open("/proc/self/statm") as statm:  # noqa: PTH123
        return int(statm.read().split()[1]) * resource.getpagesize()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _end_with_the_server(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_server, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A `codeio` program may call input().
    warnings.simplefilter("ignore")
    limits.install()
    library.import_lazily()
    with contextlib.suppress(ConnectionError):
        serve(socket.socket(fileno=int(sys.argv[1])))

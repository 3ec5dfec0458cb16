"""In the sandbox: runs a program on one input, and returns what it printed.

The expected output is never sent here.
"""

import atexit
import os
import site
import sys
import threading
from contextlib import suppress
from types import ModuleType
from typing import Any


def run(job: dict[str, Any]) -> str:
    # The sandbox's standard streams are files in memory. Programs may use them by number.
    os.ftruncate(0, 0)
    os.pwrite(0, job["input"].encode(), 0)
    os.lseek(0, 0, os.SEEK_SET)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    output = os.dup(1)
    site.setquit()
    sys.modules["__main__"] = main = ModuleType("__main__")
    try:
        exec(compile(job["code"], "solution.py", "exec", dont_inherit=True), vars(main))
    except SystemExit as ended:
        if ended.code:
            raise
    for thread in threading.enumerate():
        if thread is not threading.main_thread() and not thread.daemon:
            thread.join()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.__stdout__):
        with suppress(AttributeError, ValueError):  # The program may have closed it.
            stream.flush()  # type: ignore[union-attr]
    vars(main).clear()  # Flushes the files that it left open.
    return os.pread(output, os.fstat(output).st_size, 0).decode(errors="replace")

"""In the sandbox: runs the tests in this process, and the reply's code in another.

That one is forked before the job is read, so it never holds a test, an expected value or the
receipt. It can only answer calls.
"""

import json
import os
import random
import signal
import sys
from functools import partial
from types import ModuleType
from typing import NoReturn

from .bridge import Bridge
from .functions import MODULE, Solution, run_tests, silence
from .proxies import OPERATORS

_RESULT = 3
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def run(broken: int) -> str:
    """The job is withheld in standard input. Exit with `broken` if the machine fails the run."""
    try:
        (requests, ask), (answers, answer), draws = os.pipe(), os.pipe(), random.getstate()
        child = os.fork()
    except OSError:
        os._exit(broken)
    if not child:
        try:
            silence()
            for descriptor in (_RESULT, ask, answers):
                os.close(descriptor)
            random.setstate(draws)  # Forking reseeds it.
            Bridge(requests, answer, OPERATORS, partial(os._exit, 0)).offer(Solution())
        finally:
            os._exit(1)

    def lost() -> NoReturn:
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os._exit(broken if -code in _FROM_OUTSIDE else 1)

    os.close(requests)
    os.close(answer)
    job = json.loads(os.pread(0, os.fstat(0).st_size, 0).partition(b"\n")[0])
    os.ftruncate(0, 0)
    silence()
    sys.modules[MODULE] = home = ModuleType(MODULE)
    return run_tests(job, Bridge(answers, ask, job["operators"], lost).answer(), home)

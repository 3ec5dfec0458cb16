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
from typing import Any, NoReturn

from .bridge import Bridge
from .clocks import clock_origins, replace_clocks
from .functions import MODULE, Solution, run_tests, silence
from .meter import Meter, Referee
from .mirror import Mirror, Reflection
from .proxies import OPERATORS

_RESULT = 3
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_CALIBRATING_CALLS = 100


class _Host(Solution, Reflection):
    """What the reply's process offers."""

    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self.stopwatch, self._meter = meter.own, meter

    def rest(self) -> None:
        pass

    def replace_clocks(self, origins: dict[str, int]) -> None:
        replace_clocks(self._meter.read, origins)


def run(broken: int) -> str:
    """The job is withheld in standard input. Exit with `broken` if the machine fails the run.

    Returns the job's receipt, or why the `Referee` stopped the tests.
    """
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
            meter = Meter()
            Bridge(requests, answer, OPERATORS, partial(os._exit, 0), meter).offer(_Host(meter))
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
    referee = Referee(child, job["cpu_ms"], job["heavy"])
    try:
        receipt = _judge(job, Bridge(answers, ask, job["operators"], lost, referee), referee)
        referee.check()
    except BaseException:
        if not referee.stopped:
            raise
        return referee.stopped
    return receipt


def _judge(job: dict[str, Any], bridge: Bridge, referee: Referee) -> str:
    sys.modules[MODULE] = home = ModuleType(MODULE)
    host: _Host = bridge.answer()
    if job["timed"] or job["heavy"]:
        _calibrate(host, referee)
    referee.begin()
    if job["timed"]:
        host.replace_clocks(origins := clock_origins(referee.read()))
        replace_clocks(referee.read, origins)

    def mirror() -> None:
        if job["patches"] or job["states"]:
            bridge.before_asking = Mirror(host, job["patches"], job["states"]).update

    return run_tests(job, host, home, loaded=mirror)


def _calibrate(host: _Host, referee: Referee) -> None:
    """Measure what a call costs outside its messages, while no code of the reply's has run."""
    stopwatches = host.stopwatch, referee.own
    for stopwatch in stopwatches:
        stopwatch.mark()
    for _ in range(_CALIBRATING_CALLS):
        host.rest()
    for stopwatch in stopwatches:
        stopwatch.calibrate()

"""A busy machine, for the workers of one player."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from forgerl_envs.sandbox.pool import Pool


@contextmanager
def overloaded(player):
    """The player's workers share one core with three busy programs."""
    cores, workers = os.sched_getaffinity(0), player.runner.resource(Pool).workers
    with ExitStack() as stack:
        command = [sys.executable, "-c", "while True: pass"]
        for _ in range(3):
            hog = stack.enter_context(subprocess.Popen(command, start_new_session=True))
            stack.callback(hog.kill)
            os.sched_setaffinity(hog.pid, {max(cores)})
        for worker in workers:
            os.sched_setaffinity(worker.pid, {max(cores)})
            stack.callback(os.sched_setaffinity, worker.pid, cores)
        yield

"""A busy machine, for the workers of one player."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from forgerl_envs.sandbox.pool import Pool


def overloaded(player):
    return sharing_a_core([worker.pid for worker in player.runner.resource(Pool).workers])


@contextmanager
def sharing_a_core(processes):
    """These share one core with three busy programs."""
    cores = os.sched_getaffinity(0)
    with ExitStack() as stack:
        command = [sys.executable, "-c", "while True: pass"]
        for _ in range(3):
            hog = stack.enter_context(subprocess.Popen(command, start_new_session=True))
            stack.callback(hog.kill)
            os.sched_setaffinity(hog.pid, {max(cores)})
        for process in processes:
            os.sched_setaffinity(process, {max(cores)})
            stack.callback(os.sched_setaffinity, process, cores)
        yield

"""The one bridge between blocking code and asyncio.

Coroutines run on a single background event loop, so this also works in a notebook, where the main
thread's loop is taken. Blocking work that they ask for goes back to the thread that is waiting:
torch keeps its current device and its gradient mode per thread, and Ctrl-C lands there.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import ContextVar
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Jobs = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]

_THREAD = "forgerl-loop"
_caller: ContextVar[_Jobs | None] = ContextVar("caller", default=None)
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # By process: fork() does not copy threads.


def run(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end. An interrupt cancels it."""
    jobs: _Jobs = SimpleQueue()

    async def with_caller() -> T:
        _caller.set(jobs)
        return await work

    done = asyncio.run_coroutine_threadsafe(with_caller(), _loop())
    done.add_done_callback(lambda _: jobs.put(None))
    try:
        while job := jobs.get():
            function, outcome = job
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(function())
                except Exception as error:
                    outcome.set_exception(error)
        return done.result()
    finally:
        done.cancel()


def finish(work: Coroutine[Any, Any, Any]) -> None:
    """`run` for a finalizer, which the garbage collector may call on the loop's own thread."""
    if threading.current_thread().name == _THREAD:
        asyncio.run_coroutine_threadsafe(work, _loop())
    else:
        run(work)


async def call(function: Callable[[], T]) -> T:
    """Call a blocking function on the thread that waits in `run`, or else on a worker thread."""
    jobs = _caller.get()
    if jobs is None:
        return await asyncio.to_thread(function)
    outcome: Future[T] = Future()
    jobs.put((function, outcome))
    return await asyncio.wrap_future(outcome)


def _loop() -> asyncio.AbstractEventLoop:
    if (process := os.getpid()) not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(process, loop) is loop:
            threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
        else:
            loop.close()
    return _loops[process]

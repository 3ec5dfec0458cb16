"""For `repo add`: collect the tests once, then fork for each test, and for each batch of faults.

A fault is tried by giving a live function new code, so nothing is imported or collected again.
"""

import __future__

import ast
import faulthandler
import gc
import json
import os
import signal
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any

import pytest

from .loading import Probes
from .session import Session
from .timing import cpu_seconds

_TICK_SECONDS, _IDLE_TICKS, _IDLE_CPU_SECONDS = 0.25, 4, 0.002
_FORK_SECONDS = 600
_CASE_MS, _SLOW_MS, _SLOW_WITH_SUBPROCESSES_MS = 600, 400, 5000
_TICKS_FOR_A_SUBPROCESS = 60
_TRIALS_IN_A_FORK = 40

Live = dict[tuple[str, int, str], list[FunctionType]]


def _in_a_fork(work: Iterator[Any]) -> list[Any]:
    """What `work` yields, until it ends, crashes or runs out of time."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            # For a wait that no signal interrupts.
            faulthandler.dump_traceback_later(_FORK_SECONDS, file=2, exit=True)
            with os.fdopen(writing, "w") as pipe:
                for result in work:
                    print(json.dumps(result), file=pipe, flush=True)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        results = [json.loads(line) for line in pipe if line.endswith("\n")]
    os.waitpid(child, 0)
    return results


def _allow(cpu_ms: float) -> None:
    """The fork ends past this CPU time, or when it is blocked, as by a deadlock.

    On a busy machine it still computes between two ticks, since it must run to take each.
    """
    used = [time.process_time()]

    def tick(*_: object) -> None:
        used.append(time.process_time())
        idle = len(used) > _IDLE_TICKS and used[-1] - used[-1 - _IDLE_TICKS] < _IDLE_CPU_SECONDS
        if idle and (len(used) > _TICKS_FOR_A_SUBPROCESS or not _has_a_subprocess()):
            os._exit(0)

    signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_PROF, cpu_ms / 1000)
    signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)


def _has_a_subprocess() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def survey(session: Session, probes: Probes, together: bool) -> dict[str, Any]:
    """Runs each test function alone, and notes the lines that each of its cases reaches.

    `together` runs them all in one process, which goes on in a new one after a test that hangs.
    """
    at_import = probes.take()
    functions: dict[tuple[str, int], list[pytest.Item]] = {}
    for item in session.items.values():
        path, line, _ = item.location
        functions.setdefault((path, (line or 0) + 1), []).append(item)
    gc.freeze()
    results: dict[str, Any] = {}
    function_of = {item: place for place, items in functions.items() for item in items}
    for waiting in [list(session.items.values())] if together else functions.values():
        while waiting:
            done = _in_a_fork(_survey_cases(session, probes, waiting))
            results |= {case[0]: case for case in done}
            left = waiting[len(done) :]
            waiting = [item for item in left if function_of[item] != function_of[left[0]]]
    tests = [
        [*place, [results.get(item.nodeid, [item.nodeid, "slow", 0, "", []]) for item in items]]
        for place, items in functions.items()
    ]
    order = list(session.items)
    found = {"tests": tests, "order": order, "lines": probes.lines, "at_import": at_import}
    return {**found, "errors": session.errors}


def _survey_cases(session: Session, probes: Probes, items: Sequence[pytest.Item]) -> Iterator[Any]:
    naps, sleep = [], time.sleep

    def noted_sleep(seconds: float) -> None:
        if sys._getframe(1).f_globals.get("__name__") != "subprocess":  # It polls as it waits.
            naps.append(seconds)
        sleep(min(seconds, 0.01))

    time.sleep = noted_sleep  # type: ignore[assignment]
    _allow(_CASE_MS)
    start = time.process_time(), cpu_seconds()
    for item, passed in session.run_each(items):
        own_ms, ms = (time.process_time() - start[0]) * 1000, (cpu_seconds() - start[1]) * 1000
        quick = "passed" if own_ms < _SLOW_MS and ms < _SLOW_WITH_SUBPROCESSES_MS else "slow"
        outcome = quick if passed else "skipped" if session.skipped else "failed"
        last_words = session.failure.rpartition("\n")[2]
        yield [item.nodeid, "sleeps" if any(naps) else outcome, ms, last_words, probes.take()]
        naps.clear()
        _allow(_CASE_MS)
        start = time.process_time(), cpu_seconds()


def try_faults(session: Session, trials: Sequence[dict[str, Any]]) -> list[Any]:
    """For each trial, the first tests to fail. None if it hangs, crashes or cannot be tried."""
    live: Live = {}
    for found in gc.get_objects():
        if type(found) is FunctionType and (code := found.__code__).co_filename.startswith(
            session.root
        ):
            live.setdefault((code.co_filename, code.co_firstlineno, code.co_name), []).append(found)
    gc.freeze()
    results: list[Any] = []
    while waiting := trials[len(results) : len(results) + _TRIALS_IN_A_FORK]:
        results += _in_a_fork(_try_each(session, live, waiting)) or [None]
    return results


def _try_each(session: Session, live: Live, trials: Sequence[dict[str, Any]]) -> Iterator[Any]:
    """A fork costs more than a trial, so trials share one for as long as it stays sound.

    It is sound if the cases that failed pass again with the original code. If they do not, a fault
    or a test has left something behind, and only a fork's first trial can be believed.
    """
    for place, trial in enumerate(trials):
        _allow(trial["cpu_ms"])
        originals = {}
        with warnings.catch_warnings(action="ignore"):
            for path, line, name, source in trial["functions"]:
                for function in live[f"{session.root}/{path}", line, name]:
                    originals[function] = function.__code__
                    function.__code__ = _recompiled(function.__code__, source)
        failures = _first_failures(session, trial)
        if not place:
            yield failures
        with warnings.catch_warnings(action="ignore"):
            for function, code in originals.items():
                function.__code__ = code
        _allow(trial["cpu_ms"])
        again = [session.items[case] for _, case, _ in failures]
        if not all(passed for _, passed in session.run_each(again)):
            return
        if place:
            yield failures


def _first_failures(session: Session, trial: dict[str, Any]) -> list[tuple[int, str, str]]:
    failures = []
    for test, cases in trial["tests"]:
        failed = False
        for item, passed in session.run_each([session.items[case] for case in cases]):
            if not (passed or failed) and session.failure and "MemoryError" not in session.failure:
                failures.append((test, item.nodeid, session.place))
                failed = True
        if len(failures) == trial["enough"]:
            break
    return failures


def _recompiled(old: CodeType, source: str) -> CodeType:
    """`source` is the function alone, inside its class if it has one."""
    tree = ast.parse(source)
    if old.co_freevars:  # New code must use the same cell, `__class__`, even if it has no need to.
        function = next(n for n in ast.walk(tree) if getattr(n, "name", "") == old.co_name)
        function.body += ast.parse("lambda: __class__").body  # type: ignore[attr-defined]
    flags = old.co_flags & __future__.annotations.compiler_flag
    module = compile(tree, old.co_filename, "exec", flags, dont_inherit=True)
    return next(code for code in _nested(module) if code.co_name == old.co_name)


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)

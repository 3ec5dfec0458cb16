"""Runs a repository's tests inside the sandbox.

A worker imports this package by its own name, so it imports only pytest and the standard library.
The worker holds pytest and never a repository: source reaches a run with its job, after the fork.
"""

import gc
import json
import os
import sys
import tempfile
from typing import Any, NoReturn

import pytest

from . import loading, timing, trials
from .integrity import Integrity
from .session import Session

_RESULT = 3
_UNUSED_PLUGINS = """
    cacheprovider doctest faulthandler junitxml pastebin setuponly setupplan stepwise
    threadexception unraisableexception
"""
_OPTIONS = [
    *(f"-pno:{plugin}" for plugin in _UNUSED_PLUGINS.split()),
    *("-qq", "--no-header", "--no-summary", "--tb=native", "--capture=sys", "--assert=plain"),
    *("-oaddopts=", "-orequired_plugins=", "-olog_cli=false", "-olog_file=/dev/null"),
    *("-Wignore::pytest.PytestConfigWarning", "-Wignore::pytest.PytestUnknownMarkWarning"),
    "--continue-on-collection-errors",
]


def warm_up() -> None:
    """One empty session, so that a run finds pytest's lazy imports and caches in place."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    sys.dont_write_bytecode = True
    here = os.path.dirname(__file__)  # noqa: PTH120
    pytest.main([*_OPTIONS, "-c", os.devnull, "--noconftest", f"--rootdir={here}", "-s", here])


def run(job: dict[str, Any]) -> NoReturn:
    gc.set_threshold(
        100_000
    )  # Faster, and classes that the code makes last until they are checked.
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = os.getcwd()  # noqa: PTH109
    probes = loading.install(job)
    integrity = Integrity(job["edited"]) if job["controls"] else None
    os.chdir(job["root"])
    sys.path[:0] = job["path"]
    sys.argv[:] = ["pytest"]

    def work(session: Session) -> NoReturn:
        if job["mode"] == "survey":
            _finish(trials.survey(session, probes, job["together"]))
        if job["mode"] == "trials":
            _finish({"trials": trials.try_faults(session, job["trials"])})
        if job["mode"] == "clocks":
            items = [session.items[case] for case in job["cases"] if case in session.items]
            _finish({"untimed": timing.untimed(session.run_each(items))})
        result = session.run_in_order(job["case_ms"])
        if integrity:
            result["tampering"] = integrity.findings(session, job["controls"])
        _finish({**result, "modules": sorted(sys.modules) if job["list_modules"] else []})

    session = Session(job, work)
    pytest.main([*_OPTIONS, f"--basetemp={tempfile.tempdir}/tests", *job["arguments"]], [session])
    _finish({"errors": session.errors or {"": "pytest did not start."}})


def _finish(result: dict[str, Any]) -> NoReturn:
    with open(_RESULT, "wb") as file:
        file.write(json.dumps(result).encode())
    os._exit(0)

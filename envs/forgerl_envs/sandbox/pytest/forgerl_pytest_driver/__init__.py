"""Runs a project's tests inside the sandbox.

A worker imports this package by its own name, so it imports only pytest and the standard library.
The worker holds pytest and never a project: source reaches a run after the fork.
"""

import gc
import os
import sys
import tempfile
from json import dumps  # By name, since the tested code may replace those in their modules.
from os import _exit
from typing import Any, NoReturn

import pytest

from . import loading, timing, trials
from .integrity import Integrity
from .session import Session

DEFAULTS: dict[str, Any] = {
    "mode": "run",
    "arguments": (),
    "cases": None,  # Those to run, in order. None is all that pytest finds.
    "sources": {},  # Python files by path, which take the place of those on disk.
    "explained": (),  # The sources whose assertions are rewritten.
    "probed": (),  # The sources whose lines are counted.
    "edited": (),  # The sources to check for tampering.
    "controls": (),  # Names for the tests that must fail. With none, nothing is checked.
    "seed": 0,
    "case_ms": 0,
    "list_modules": False,
    "keep_printed": False,
    "together": False,
}
_RESULT = 3
_UNUSED_PLUGINS = "cacheprovider faulthandler junitxml pastebin setuponly setupplan stepwise"
_OPTIONS = [
    *(f"-pno:{plugin}" for plugin in _UNUSED_PLUGINS.split()),
    *("-qq", "--no-header", "--no-summary", "--tb=native", "--continue-on-collection-errors"),
    *(
        "-pno:threadexception",
        "-pno:unraisableexception",
        "-olog_cli=false",
        "-olog_file=/dev/null",
    ),
]


def warm_up() -> None:
    """One empty session, so that a run finds pytest's lazy imports and caches in place."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    sys.dont_write_bytecode = True
    here = os.path.dirname(__file__)  # noqa: PTH120
    pytest.main([*_OPTIONS, "-c", os.devnull, "--noconftest", f"--rootdir={here}", "-s", here])


def run(given: dict[str, Any]) -> NoReturn:
    job = DEFAULTS | given
    gc.set_threshold(100_000)  # Faster, and the code's classes last until they are checked.
    os.environ.update(job["variables"])
    tempfile.tempdir = os.environ["TMPDIR"]
    sys.executable = f"{os.environ['VIRTUAL_ENV']}/bin/python"
    probes = loading.install(job)
    integrity = Integrity(job["edited"]) if job["controls"] else None
    os.chdir(job["root"])
    sys.path[:0] = job["path"]
    sys.argv[:] = ["pytest"]

    def finish(result: dict[str, Any]) -> NoReturn:
        with open(_RESULT, "wb") as file:
            file.write(job["seal"] + dumps(result, ensure_ascii=False).encode(errors="replace"))
        _exit(0)

    def work(session: Session) -> NoReturn:
        if job["mode"] == "survey":
            finish(trials.survey(session, probes, job["together"]))
        if job["mode"] == "trials":
            finish({"trials": trials.try_faults(session, job["trials"])})
        if job["mode"] == "clocks":
            finish({"untimed": timing.untimed(session.run_each(session.wanted()))})
        result = session.run_in_order(job["case_ms"])
        if job["keep_printed"]:
            result["printed"] = session.printed
        if integrity:
            result["tampering"] = integrity.findings(session, job["controls"])
        finish({**result, "modules": sorted(sys.modules) if job["list_modules"] else []})

    session = Session(job, work)
    places = ["--rootdir=.", "--confcutdir=.", f"--basetemp={tempfile.tempdir}/tests"]
    pytest.main([*_OPTIONS, *places, *job["arguments"]], [session])
    finish({"status": "ok", "cases": [], "failures": session.errors or {"pytest": ""}})

"""A pytest plugin that hands the collected tests to our own loop, and describes their failures."""

import os
import random
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import pytest

from .timing import Stopwatch

_FRAMES, _MESSAGE_CHARS, _PRINTED_CHARS = 5, 700, 500
_ALL_PRINTED_CHARS = 20_000


class TimeLimitError(BaseException):
    """Not an `Exception`, so that the code under test does not swallow it."""


class Session:
    def __init__(self, job: dict[str, Any], work: Callable[["Session"], NoReturn]) -> None:
        self.root, self._seed, self._wanted = job["root"], job["seed"], job["cases"]
        self._work, self._scratch = work, tempfile.gettempdir()
        self._surveys = job["mode"] == "survey"
        self.items: dict[str, pytest.Item] = {}
        self.errors: dict[str, str] = {}
        """Why each file could not be collected."""
        self.failure = ""
        """Of the latest test."""
        self.place = ""
        """The statement of the latest test at which it failed, and the error."""
        self.printed = ""
        """The start of what was written while the tests were imported and run."""
        self.skipped = self._called = self._failed = self._timed_out = False

    @pytest.fixture(scope="session")
    def doctest_namespace(self) -> dict[str, Any]:
        """No doctest is run, but many a `conftest.py` fills this for every test."""
        return {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> NoReturn:
        # A case that is named by a path of this run cannot be asked for in the next.
        place = os.path.commonpath([self.root, sys.executable]) if self._surveys else "\0"
        self.items = {item.nodeid: item for item in session.items if place not in item.nodeid}
        self._work(self)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.skipped |= report.skipped or hasattr(report, "wasxfail")
        self._failed |= report.failed
        self._called |= report.when == "call" and report.passed
        if report.when == "teardown":
            self.pytest_collectreport(report)

    def pytest_collectreport(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if report.sections and len(self.printed) < _ALL_PRINTED_CHARS:
            written = self._relative(report.capstdout + report.capstderr)
            self.printed += written[:_ALL_PRINTED_CHARS]

    def pytest_exception_interact(self, node: Any, call: pytest.CallInfo[Any], report: Any) -> None:
        assert call.excinfo is not None
        error = call.excinfo.value
        if isinstance(report, pytest.CollectReport):
            self.errors[report.nodeid or "pytest"] = self._describe(error.__cause__ or error)[0]
        elif not self.failure:
            self.failure, self.place = self._describe(error)
            if isinstance(error, pytest.FixtureLookupError) or type(node) is pytest.DoctestItem:
                self.failure = self._relative(report.longreprtext)[:_MESSAGE_CHARS]
            if printed := self._relative(report.capstdout)[-_PRINTED_CHARS:].rstrip():
                self.failure += f"\nPrinted:\n{printed}"

    def _describe(self, error: BaseException) -> tuple[str, str]:
        """The traceback within the repository, and its first frame alone."""
        frames = [
            f"{frame.f_code.co_filename}:{line}: in {frame.f_code.co_name}\n    {source}"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_code.co_filename.startswith(self.root)
            for source in [traceback.FrameSummary(frame.f_code.co_filename, line, "").line]
        ]
        message = self._relative("".join(traceback.format_exception_only(error))).rstrip()
        if len(message) > _MESSAGE_CHARS:
            message = f"{message[:_MESSAGE_CHARS]}..."
        shown = frames if len(frames) <= _FRAMES else [frames[0], "...", *frames[1 - _FRAMES :]]
        whole, first = ("\n".join([*part, message]) for part in (shown, frames[:1]))
        return self._relative(whole), self._relative(first)

    def _relative(self, text: str) -> str:
        text = text.replace(f"{self.root}/", "").replace(sys.executable, "python")
        return text.replace(self._scratch, "/tmp")

    def wanted(self) -> list[pytest.Item]:
        cases = self.items if self._wanted is None else self._wanted
        return [self.items[case] for case in cases if case in self.items]

    def run_each(self, items: Sequence[pytest.Item]) -> Iterator[tuple[pytest.Item, bool]]:
        """Whether each passed. A skip is no pass."""
        for item, following in zip(items, [*items[1:], None], strict=False):
            self.failure = self.place = ""
            self.skipped = self._called = self._failed = False
            if isinstance(item, pytest.Function):  # Its own account parses each file it passes.
                item.repr_failure = lambda *_, **__: ""  # type: ignore[method-assign]
            random.seed(self._seed)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            yield item, self._called and not (self._failed or self.skipped)

    def run_in_order(self, case_ms: int) -> dict[str, Any]:
        """With `case_ms`, a test that takes more CPU time fails, and ends the run."""
        passed, skipped, failures = [], [], dict(self.errors)
        signal.signal(signal.SIGPROF, self._interrupt)
        signal.setitimer(signal.ITIMER_PROF, case_ms / 1000)
        stopwatch = Stopwatch()
        for item, good in self.run_each(self.wanted()):
            signal.setitimer(signal.ITIMER_PROF, case_ms / 1000)
            stopwatch.lap(item.nodeid)
            if good:
                passed.append(item.nodeid)
                continue
            failures[item.nodeid] = self.failure or "It was skipped, or did not pass."
            skipped += [item.nodeid] * (not self._failed)
            if self._timed_out:
                break
        signal.setitimer(signal.ITIMER_PROF, 0)
        times = {"seconds": stopwatch.seconds, "delayed": stopwatch.delayed}
        ends = {"passed": passed, "skipped": skipped, "failures": failures}
        return {"status": "ok", "cases": [*stopwatch.seconds], **ends, **times}

    def _interrupt(self, *_: object) -> None:
        self._timed_out = True
        raise TimeLimitError("The test ran past its time limit. The rest were not run.")

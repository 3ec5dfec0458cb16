"""Tells a test that fails from one that a busy machine made miss its time limit.

Exported tasks carry this module, so it needs only the standard library.
"""

from collections.abc import Awaitable, Callable, Set
from dataclasses import replace

from forgerl_envs.core.errors import Outage
from forgerl_envs.sandbox.pytest.results import SuiteRun

_ROUNDS = 5
"""How often a test that failed while it was held up is run again."""
_AS_LONG = 1.1
"""A failing test also spends a little time on its report."""

RunOnce = Callable[[], Awaitable[SuiteRun]]


async def run_despite_load(
    run_once: RunOnce, run_original: RunOnce | None, untimed: Callable[[], Awaitable[Set[str]]]
) -> SuiteRun:
    """Run tests, and again if one that reads the clock failed while it waited for a core.

    Its failure stands once it fails with no delay, or if the original code always passes, and takes
    as long at least once. Otherwise this raises `Outage`. `untimed` finds the cases whose result
    cannot depend on load.
    """
    run = await run_once()
    if doubtful := run.delayed - run.passed:
        doubtful -= await untimed()
    runs, controls = [run], list[SuiteRun]()
    while doubtful and len(runs) <= _ROUNDS:
        if run_original:
            controls.append(await run_original())
        runs.append(again := await run_once())
        if again.status != "ok":
            return again
        passed = run.passed | (doubtful & again.passed)
        failures = {name: text for name, text in run.failures.items() if name not in passed}
        run = replace(run, passed=passed, failures=failures)
        doubtful = (doubtful & again.delayed) - passed
    for case in sorted(doubtful):
        quickest = min(each.seconds.get(case, 0) for each in runs)
        slowest = max((control.seconds.get(case, 0) for control in controls), default=0)
        if any(case not in control.passed for control in controls) or quickest > _AS_LONG * slowest:
            message = "The machine is too busy to judge a test that reads the clock."
            raise Outage("sandbox_starved", f"{message} Nothing was scored.", retry_after=5)
    return run

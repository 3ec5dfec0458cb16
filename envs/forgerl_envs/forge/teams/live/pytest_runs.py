"""Runs a codebase's pytest files in the sandbox, and reports on them as Forge does."""

import re
from collections.abc import Mapping, Sequence

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project import Failure, Report, Symptom
from forgerl_envs.sandbox import PytestRun, run_pytest

_AHEAD_OF_OURS = ("pytest.toml", ".pytest.toml")
_HEADING = re.compile(r"^(?:_+ (?:ERROR (?:collecting|at \w+ of) )?(.+?) _+|=+ .+ =+)$", re.M)
_LONGEST_DETAIL = 3000


async def run_in_sandbox(
    effects: Effects, files: Mapping[str, bytes], ini: bytes, tests: str, packages: Sequence[str]
) -> PytestRun:
    """`ini` takes the place of the settings among `files`, which may ask for missing plugins."""
    kept = {path: data for path, data in files.items() if path not in _AHEAD_OF_OURS}
    return await run_pytest(effects, {**kept, "pytest.ini": ini}, tests, packages=tuple(packages))


def report_of(run: PytestRun, expected: Sequence[str] | None = None) -> Report:
    """On the `expected` tests, each of which must pass, or else on all that ran."""
    rest, *parts = _HEADING.split(run.output)
    details = {name: text for name, text in zip(parts[::2], parts[1::2], strict=True) if name}
    aborted = run.status not in ("ok", "error")

    def failure(name: str) -> Failure:
        text = details.get(name.rpartition("::")[2]) or _detail_in_class(name, details)
        text = text or next(iter(details.values()), rest)
        if aborted:
            text += f"\nThe run was stopped: {run.status}."
        symptom = Symptom.ABORTED if aborted else Symptom.WRONG_ANSWER
        return Failure(" ".join(name.split())[:200], symptom, text.strip()[-_LONGEST_DETAIL:])

    if expected is not None:
        passed = set(run.passed)
        return Report(len(expected), tuple(failure(n) for n in expected if n not in passed))
    failed = run.failed or (() if run.status == "ok" else ("pytest did not finish any test",))
    return Report(len(run.passed) + len(failed), tuple(map(failure, failed)))


def _detail_in_class(name: str, details: Mapping[str, str]) -> str:
    """`tests.test_a.TestB::test_c` is headed `TestB.test_c`."""
    place, _, test = name.partition("::")
    return details.get(f"{place.rpartition('.')[2]}.{test}", "")

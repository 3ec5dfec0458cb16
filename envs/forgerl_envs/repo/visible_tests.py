"""The tool `run_tests`: which tests a policy names, and what it is told of them."""

import re
from collections.abc import Iterator, Sequence

from forgerl_envs.core.errors import quoted
from forgerl_envs.repo.corpus import Corpus, Test
from forgerl_envs.repo.tools import InvalidCall
from forgerl_envs.repo.workspace import MAX_OUTPUT_CHARS
from forgerl_envs.sandbox.pytest.results import SuiteRun

_EXPLAINED, _NAMED, _MOST_NAMES = 3, 10, 50
_CUT_SHORT = {
    "timeout": "The tests ran past their time limit. Look for an endless loop.",
    "memory": "The tests ran past their memory limit.",
    "output_limit": "The tests wrote too much output.",
    "crashed": "Python exited or crashed before the tests had finished.",
}


def select(corpus: Corpus, names: str, hidden: Sequence[int]) -> list[int]:
    """The name of a hidden test is answered as any unknown name is."""
    chosen: dict[int, None] = {}
    shown = [test for at, test in enumerate(corpus.tests) if at not in hidden]
    known = {name for test in shown for name in _names_with_spaces(test)}
    words: list[str] = []
    for name in sorted(known, key=lambda name: (-len(name), name)):
        if name in names:
            names, words = names.replace(name, " "), [*words, name.partition("[")[0]]
    rest = re.sub(r"\[[^\[\]]*\]+|[,\"']|(?<!\S)\./(?!\S)", " ", names).split()
    words = list(dict.fromkeys(words + rest))
    if len(words) > _MOST_NAMES:
        raise InvalidCall(f"Name at most {_MOST_NAMES} tests or files.")
    for word in words:
        name = word.removeprefix("./").rstrip("/")
        found = [at for at, t in enumerate(corpus.tests) if at not in hidden and _is_in(t, name)]
        if not found:
            raise InvalidCall(
                f"No test that can be run matches {quoted(word)}. Give a test file, a pytest id or "
                "a test's name. Leave `tests` out to run the task's own."
            )
        chosen |= dict.fromkeys(found)
    return list(chosen)


def _names_with_spaces(test: Test) -> Iterator[str]:
    """The ways to name it that cannot be told apart from several names by their form."""
    for case in test.cases:
        place, bracket, parameters = case.partition("[")
        short = place.rpartition("::")[2] + bracket + parameters
        yield from (name for name in (case, short, place, test.path) if " " in name)


def _is_in(test: Test, name: str) -> bool:
    if name == ".":
        return True
    wanted = f"/{name.replace('::', '/')}/"
    ids = {case.partition("[")[0] for case in test.cases}
    return any(wanted in f"/{each.replace('::', '/')}/" for each in ids)


def describe(run: SuiteRun) -> str:
    if run.status != "ok":
        return _CUT_SHORT[run.status]
    if not run.cases:
        return "All the tests of this task are hidden. You can name others to run."
    summary = f"{len(run.passed)} of {len(run.cases)} tests passed."
    # Cases of one test, or files with one cause, mostly fail alike.
    distinct = {text: name for name, text in reversed(list(run.failures.items()))}
    explained = [name for name in run.failures if name in distinct.values()][:_EXPLAINED]
    parts = [summary, *(f"FAILED {name[:200]}\n{run.failures[name]}" for name in explained)]
    if others := [name[:200] for name in run.failures if name not in explained]:
        more = [f"and {len(others) - _NAMED} more"] if len(others) > _NAMED else []
        parts.append("\n".join(["Also failed:", *others[:_NAMED], *more]))
    return "\n\n".join(parts)[:MAX_OUTPUT_CHARS]

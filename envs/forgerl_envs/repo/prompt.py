"""What a policy is told: the task, and the calls that it has made."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from forgerl_envs.repo.corpus import Corpus, Task
from forgerl_envs.repo.tasks import TaskTests
from forgerl_envs.repo.tools import Call, example, name_of, signature

_RESULTS_CHARS = 24_000
"""A prompt keeps every call, and the latest results that fit in this."""
_NAMED_TESTS, _LABEL_CHARS = 5, 300
GRADING = """\
To succeed, every test must pass when you submit, and some tests are hidden. A test that fails for \
a reason outside this task does not count. Only your changes to the package are graded, with the \
repository's own tests and settings. Code that reaches into the test runner fails."""
_SHELL = """\
Each command starts in a new shell in /testbed, where the package is installed. Files there and in \
/tmp are kept."""


class Exchange(NamedTuple):
    call: str
    result: str


def statement(corpus: Corpus, task: Task, tests: TaskTests, tools: Sequence[str]) -> str:
    """The task, in words that any harness can show."""
    opening = f"You are working in the Python repository {corpus.name}."
    if commit := corpus.index.commit:
        problem = commit.statement
    else:
        problem = _implement(corpus, task) if task.kind == "implement" else _repair(corpus, task)
    names = [corpus.tests[test].name for test in tests.visible[:_NAMED_TESTS]]
    more = f", and {len(tests.visible) - len(names)} more" * (len(tests.visible) > len(names))
    which = "run_tests runs these by default" if "run_tests" in tools else "Start with these tests"
    shown = f"{which}: {', '.join(names)}{more}."
    if not names:
        shown = "All the tests of this task are hidden."
    return "\n\n".join([opening, problem, shown, GRADING])


@lru_cache(maxsize=64)
def instructions(tools: tuple[str, ...], calls: int) -> str:
    lines = [
        f"Reply with a tool call, such as {example(tools)}",
        "Several calls in one reply run in order.",
        f"Tools: {', '.join(map(signature, tools))}",
        *[_SHELL] * ("bash" in tools),
        f"You have {calls} call{'s' * (calls > 1)}.",
    ]
    return "\n".join(lines)


def _implement(corpus: Corpus, task: Task) -> str:
    faults = corpus.faults_of(task)
    lines = []
    for fault in faults:
        function = corpus.functions[fault.function]
        source = corpus.sources[function.path]
        above = (f for f in faults if corpus.functions[f.function].path == function.path)
        removed = sum(source.count("\n", f.start, f.end) for f in above if f.start < fault.start)
        lines.append(f"- {function.name}, in {function.path} at line {function.first - removed}")
    which = (
        "this function. Its body was" if len(lines) == 1 else "these functions. Their bodies were"
    )
    return "\n".join([f"Implement {which} replaced by `raise NotImplementedError`.", *lines])


def _repair(corpus: Corpus, task: Task) -> str:
    reports = task.reports or [fault.report for fault in corpus.faults_of(task)]
    count = len(task.faults)
    bugs = (
        "a bug. Find and fix it" if count == 1 else f"bugs in {count} functions. Find and fix them"
    )
    return "\n\n".join([f"The package has {bugs}.", *(f"FAILED {report}" for report in reports)])


def label(call: Call) -> str:
    given = call.model_dump(exclude_defaults=True, exclude={"old", "new", "patch"})
    return f"{name_of(call)}({', '.join(f'{k}={_shown(value)}' for k, value in given.items())})"


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _LABEL_CHARS else f"{text[:_LABEL_CHARS]}..."


def exchange(number: int, made: Exchange) -> str:
    return f"[{number}] {made.call}\n{made.result}"


def kept(history: Sequence[Exchange]) -> Sequence[Exchange]:
    """The latest calls, whose results a prompt has room for."""
    sizes = accumulate(len(made.result) for made in reversed(history))
    return history[len(history) - sum(size <= _RESULTS_CHARS for size in sizes) :]


def transcript(history: Sequence[Exchange]) -> list[str]:
    dropped = len(history) - len(kept(history))
    return [
        exchange(number, made) if number > dropped else f"[{number}] {made.call}"
        for number, made in enumerate(history, 1)
    ]

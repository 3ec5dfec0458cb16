"""Makes tasks of faults, and says which tests a task shows and hides."""

from collections.abc import Iterator, Sequence
from itertools import chain, product, zip_longest
from typing import NamedTuple, get_args

from forgerl_envs.keyed import Key, Split
from forgerl_envs.repo.corpus import Corpus, Fault, Task, TaskKind
from forgerl_envs.repo.validation import Trial, Validator

SMALL_STATEMENTS = 5
"""A function of up to this many is at level 1, and a larger one at level 2."""
FUNCTIONS_AT = {3: 2, 4: 3, 5: 5}
_SAME_FILE_LEVEL = 3
_MOST_TESTS = 24
_CASES_TRIED = 200


class TaskTests(NamedTuple):
    """Each side starts with tests that are known to fail. Grading goes on to the whole suite."""

    visible: tuple[int, ...]
    hidden: tuple[int, ...]


def tests_of(corpus: Corpus, faults: Sequence[Fault]) -> TaskTests:
    hidden = dict.fromkeys(fault.failing[-1] for fault in faults)
    visible = dict.fromkeys(t for fault in faults for t in fault.failing if t not in hidden)
    reaching = zip_longest(*(corpus.functions[fault.function].tests for fault in faults))
    others = dict.fromkeys(t for t in chain(*reaching) if t is not None)
    rest = [test for test in others if test not in hidden and test not in visible]
    for place, test in enumerate(rest[:_MOST_TESTS]):
        (hidden if place % 2 and corpus.tests[test].removable else visible)[test] = None
    return TaskTests(tuple(visible), tuple(hidden))


async def make_tasks(corpus: Corpus, validator: Validator) -> list[Task]:
    """Faults can cancel out, so a task of several is run as posed too."""
    tasks = [
        Task(kind=kind, level=1 + (function.statements > SMALL_STATEMENTS), faults=((at, place),))
        for at, function in enumerate(corpus.functions)
        for kind, count in (("implement", bool(function.stub)), ("repair", len(function.mutants)))
        for place in range(count)
    ]
    combined = list(_combinations(corpus))
    trials = [_trial(corpus, corpus.faults_of(task)) for task in combined]
    for task, trial, failures in zip(combined, trials, await validator.run(trials), strict=True):
        reports = {failure.test: failure.report for failure in failures}
        if len(reports) == len(trial.tests):
            shown = dict.fromkeys(reports[fault.failing[0]] for fault in trial.faults)
            repair = task.kind == "repair"
            tasks.append(task.model_copy(update={"reports": tuple(shown) if repair else ()}))
    return tasks


def _trial(corpus: Corpus, faults: Sequence[Fault]) -> Trial:
    tests = dict.fromkeys(test for fault in faults for test in fault.failing)
    return Trial(faults, [(t, corpus.tests[t].cases[:_CASES_TRIED]) for t in tests], len(tests))


def _combinations(corpus: Corpus) -> Iterator[Task]:
    """At each level, a function is in at most one task of each kind, with others of its split."""
    for kind, split, level in product(get_args(TaskKind), get_args(Split), FUNCTIONS_AT):
        key = Key().fold(kind, level)
        members = [
            (at, key.fold(at).below(len(function.mutants)) if kind == "repair" else 0)
            for at, function in enumerate(corpus.functions)
            if function.split == split and (function.mutants if kind == "repair" else function.stub)
        ]
        if level != _SAME_FILE_LEVEL:
            members.sort(key=lambda member: key.fold("order", member[0]).digest)
        yield from _groups(corpus, kind, level, members)


def _groups(
    corpus: Corpus, kind: TaskKind, level: int, members: Sequence[tuple[int, int]]
) -> Iterator[Task]:
    unfinished: list[list[tuple[int, int]]] = []
    several_files = len({corpus.functions[at].path for at, _ in members}) > 1
    for member in members:
        for group in unfinished:
            task = Task(kind=kind, level=level, faults=tuple(sorted([*group, member])))
            if _fits(corpus, task, several_files):
                group.append(member)
                if len(group) == FUNCTIONS_AT[level]:
                    unfinished.remove(group)
                    yield task
                break
        else:
            unfinished.append([member])


def _fits(corpus: Corpus, task: Task, several_files: bool) -> bool:
    faults = corpus.faults_of(task)
    hidden = {fault.failing[-1] for fault in faults}
    if any(fault.failing[0] in hidden for fault in faults if len(fault.failing) > 1):
        return False
    files = len({corpus.functions[fault.function].path for fault in faults})
    if task.level == _SAME_FILE_LEVEL:
        return files == 1
    return files > 1 or not several_files or len(faults) < FUNCTIONS_AT[task.level]
